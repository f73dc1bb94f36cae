#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/outbox.h"
#include "tests/unit/unit.h"

enum {
    FRAME_BYTES = 1 << 20,
    DISK_FRAMES = 10,
};

static bool add(struct gp_outbox *outbox, bool essential)
{
    static uint8_t data[FRAME_BYTES];
    memset(data, (int)gp_outbox_next_sequence(outbox), sizeof data);
    return gp_outbox_add(outbox, &(gp_bytes){.items = data, .count = sizeof data}, essential);
}

TEST(a_spool_that_cannot_grow_loses_no_essential_frame)
{
    char folder[] = "spool-XXXXXX";
    assert_non_null(mkdtemp(folder));
    signal(SIGXFSZ, SIG_IGN);
    const rlim_t room = (rlim_t)DISK_FRAMES * FRAME_BYTES + 100;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room}), 0);
    struct gp_spool spool = {.folder = folder, .limit_bytes = 1 << 30};
    struct gp_outbox *outbox = gp_outbox_new(1, &spool);

    while (add(outbox, false))
        continue;
    assert_true(add(outbox, true));
    assert_false(gp_outbox_spill(outbox));
    uint64_t count = gp_outbox_next_sequence(outbox);
    assert_in_range(count, DISK_FRAMES + 1, 2 * DISK_FRAMES);

    gp_bytes out = {0};
    for (uint64_t next = 0; next < count; gp_outbox_acknowledge(outbox, next)) {
        gp_outbox_take(outbox, (size_t)3 * FRAME_BYTES, true, &out);
        assert_true(out.count > 0);
        for (size_t at = 0; at < out.count; at += FRAME_BYTES, next++)
            assert_true(out.items[at] == next && out.items[at + FRAME_BYTES - 1] == next);
    }
    assert_int_equal(gp_outbox_waiting_bytes(outbox), 0);
    assert_int_not_equal(access(folder, F_OK), 0);
    free(out.items);
    gp_outbox_free(outbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spool_that_cannot_grow_loses_no_essential_frame)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
