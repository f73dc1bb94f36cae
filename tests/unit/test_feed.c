/* What the agent makes of a ring that was written over, or that passes a limit. */
#include "tests/unit/unit.h"

#include <unistd.h>

#include "proto/clock.h"
#include "tests/unit/guest.h"

enum {
    LANE_BYTES = 1 << 20
};

static void push_calls(struct guest *guest, int count)
{
    const struct gp_call call = {.start_ns = 1, .end_ns = 2, .role = GP_ROLE_WAIT};
    while (count--)
        guest_push(guest, GP_LANE_CALLS, &call, sizeof call);
}

static bool has_notice(const struct gp_source *source, const char *phrase)
{
    bool found = false;
    GP_EACH (notice, source->notices)
        found |= strstr(*notice, phrase) != NULL;
    return found;
}

TEST(a_changed_count_is_told_and_the_lane_goes_on)
{
    const uint64_t changes[] = {1, -(uint64_t)sizeof(struct gp_call), UINT64_C(1) << 50};
    for (size_t i = 0; i < 3 * GP_COUNT(changes); i++) {
        struct guest guest = {0};
        guest_open(&guest, LANE_BYTES);
        struct gp_lane *lane = &guest.ring->lanes[GP_LANE_CALLS];
        _Atomic uint64_t *counts[] = {&lane->written, &lane->read, &lane->dropped};
        lane->dropped = 2;
        push_calls(&guest, 10);
        gp_feed_drain(guest.feed);
        *counts[i % 3] += i == 2 ? UINT64_MAX : changes[i / 3]; /* drops may rise, but not fall */
        gp_feed_drain(guest.feed);
        push_calls(&guest, 5);
        struct gp_source source = guest_close(&guest);
        assert_true(source.overwritten && has_notice(&source, "wrote over"));
        assert_int_equal(source.stored, 15);
        assert_int_equal(source.produced, 17);
        gp_source_free(&source);
    }
}

TEST(a_new_drainer_goes_by_the_ledger_and_not_the_ring)
{
    struct guest guest = {0};
    guest_open(&guest, LANE_BYTES);
    push_calls(&guest, 10);
    gp_feed_drain(guest.feed);
    guest.ring->lanes[GP_LANE_CALLS].read = 0;
    guest.ring->lanes[GP_LANE_WORK].read = UINT64_C(1) << 40;
    guest_hand_over(&guest);
    push_calls(&guest, 5);
    struct gp_source source = guest_close(&guest);
    assert_int_equal(source.stored, 15);
    assert_int_equal(source.produced, 15);
    gp_source_free(&source);
}

TEST(a_definition_of_the_wrong_size_or_kind_is_not_passed_on)
{
    const struct gp_ring_definition heads[] = {{GP_DEFINE_DEVICE, 0, 4}, {99, 1, 4}};
    for (size_t i = 0; i < GP_COUNT(heads); i++) {
        struct guest guest = {0};
        guest_open(&guest, LANE_BYTES);
        guest_define(&guest, heads[i], "text");
        gp_feed_drain(guest.feed);
        guest_define(&guest, (struct gp_ring_definition){GP_DEFINE_NAME, 1, 4}, "next");
        struct gp_source source = guest_close(&guest);
        assert_true(source.overwritten && !source.devices.count);
        assert_string_equal(gp_source_borrow_name(&source, 1), "next");
        gp_source_free(&source);
    }
}

TEST(a_ring_can_neither_shrink_nor_lie_about_its_size)
{
    struct guest guest = {0};
    guest_open(&guest, LANE_BYTES);
    assert_int_not_equal(ftruncate(guest.file, 0), 0);
    guest.ring->lane_bytes *= 2;
    guest_hand_over(&guest);
    assert_null(guest.feed);
    struct gp_source source = guest_close(&guest);
    gp_source_free(&source);
}

TEST(notices_and_definitions_have_an_end)
{
    struct guest guest = {0};
    guest_open(&guest, LANE_BYTES);
    for (int i = 0; i < 1000; i++) {
        char text[8];
        uint32_t size = (uint32_t)snprintf(text, sizeof text, "%d", i);
        guest_define(&guest, (struct gp_ring_definition){GP_DEFINE_NOTICE, 0, size}, text);
    }
    gp_feed_drain(guest.feed);
    struct gp_lane *lane = &guest.ring->lanes[GP_LANE_DEFINITIONS];
    lane->written = lane->read = guest.ledger.bookmark.read[GP_LANE_DEFINITIONS] = 1 << 30;
    for (uint32_t id = 1; id <= 2; id++)
        guest_define(&guest, (struct gp_ring_definition){GP_DEFINE_NAME, id, 4}, "name");
    struct gp_source source = guest_close(&guest);
    assert_int_equal(source.notices.count, 256 + 2);
    assert_true(has_notice(&source, "further notices") && has_notice(&source, "too many names"));
    assert_null(gp_source_borrow_name(&source, 2));
    gp_source_free(&source);
}

/* More than one frame can hold. */
TEST(tallies_have_an_end)
{
    const int64_t most = 1 << 18;
    struct guest guest = {.job.schedule.delay_ns = GP_SECOND};
    guest_open(&guest, 64 * LANE_BYTES);
    for (int64_t i = 1; i <= most + 1; i++) {
        struct gp_call call = {.role = GP_ROLE_WAIT,
                               .op = GP_OP_ALLREDUCE,
                               .communicator = i,
                               .bytes = draw(1 << 30),
                               .flags = GP_RING_CALL_UNWANTED};
        guest_push(&guest, GP_LANE_CALLS, &call, sizeof call);
    }
    struct gp_source source = guest_close(&guest);
    assert_int_equal(gp_map_count(&source.tallies), most);
    assert_true(source.exited && has_notice(&source, "too many communicators"));
    gp_source_free(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changed_count_is_told_and_the_lane_goes_on),
        cmocka_unit_test(a_new_drainer_goes_by_the_ledger_and_not_the_ring),
        cmocka_unit_test(a_definition_of_the_wrong_size_or_kind_is_not_passed_on),
        cmocka_unit_test(a_ring_can_neither_shrink_nor_lie_about_its_size),
        cmocka_unit_test(notices_and_definitions_have_an_end),
        cmocka_unit_test(tallies_have_an_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
