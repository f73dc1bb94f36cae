/* The tracer's own push and pin, from several threads, against the agent's intake. Both use one
 * mapping of the ring, since TSan goes by addresses. */
#include "tests/unit/unit.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "agent/intake.h"
#include "agent/tracer/tracer.h"
#include "proto/array.h"

#define LANE_BYTES "4096" /* so that lanes fill, and wrap */

enum {
    THREADS = 4,
    ROUNDS = 10000,
    MAX_TEXT_BYTES = 400, /* all definitions together lap their lane */
};

static struct gp_bookmark bookmark;
static struct gp_intake intake;
static atomic_int running;
static atomic_uint_fast64_t defined, notes_seen;

/* Every field of a record follows from its first, so a torn one shows. */
static void stamp(void *record, size_t size, int64_t first)
{
    for (size_t i = 0; i < size / sizeof first; i++)
        memcpy((char *)record + i * sizeof first, &(int64_t){first + (int64_t)i}, sizeof first);
}

static void *push_all(void *argument)
{
    for (int64_t round = 0; round < ROUNDS; round++) {
        int64_t first = round * THREADS + *(int64_t *)argument;
        struct gp_ring_work work;
        struct gp_call call;
        struct gp_range range;
        char text[MAX_TEXT_BYTES];
        stamp(&work, sizeof work, first);
        stamp(&call, sizeof call, first);
        stamp(&range, sizeof range, first);
        memset(text, (char)first, sizeof text);
        gp_tracer_work(&work);
        gp_tracer_call(&call);
        gp_tracer_range(&range);
        defined += gp_tracer_define(GP_DEFINE_NAME, (uint32_t)first, text, first % MAX_TEXT_BYTES);
        if (round % 8 == 0)
            sched_yield();
    }
    running--;
    return NULL;
}

static void *pin_all(void *argument)
{
    for (int64_t round = 0; round < ROUNDS || notes_seen < 100; round++) {
        struct gp_call call;
        stamp(&call, sizeof call, round * THREADS + *(int64_t *)argument);
        struct gp_note *note = gp_tracer_pin(&call, (enum gp_role)call.role);
        if (round % 64 == 0)
            sched_yield();
        gp_tracer_unpin(note);
    }
    running--;
    return NULL;
}

/* Reads until the writers have ended, and then once more. */
static void race(void *(*writer)(void *), void (*reader)(void))
{
    pthread_t threads[THREADS];
    int64_t numbers[THREADS];
    running = THREADS;
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, writer, &numbers[i]), 0);
    }
    for (; running; sched_yield())
        reader();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    reader();
}

static int64_t check_stamp(const void *record, size_t size)
{
    int64_t first, expected[32];
    memcpy(&first, record, sizeof first);
    stamp(expected, size, first);
    assert_memory_equal(record, expected, size);
    return first;
}

static int64_t least_next[GP_LANE_COUNT][THREADS];
static uint64_t taken[GP_LANE_COUNT];

static void check_order(enum gp_lane_id id, int64_t first)
{
    assert_true(first >= least_next[id][first % THREADS]);
    least_next[id][first % THREADS] = first + THREADS;
    taken[id]++;
}

static void read_lanes(void)
{
    const size_t sizes[] = {sizeof(struct gp_ring_work), sizeof(struct gp_call),
                            sizeof(struct gp_range)};
    static union gp_intake_payload payload;
    gp_intake_inspect(&intake);
    for (enum gp_lane_id id = 0; id < GP_LANE_DEFINITIONS; id++)
        for (int64_t record[32]; gp_intake_take(&intake, id, record);)
            check_order(id, check_stamp(record, sizes[id]));
    for (struct gp_ring_definition head; gp_intake_take_definition(&intake, &head, &payload);) {
        char expected[MAX_TEXT_BYTES];
        assert_int_equal(head.payload_bytes, head.id % MAX_TEXT_BYTES);
        assert_memory_equal(payload.text, memset(expected, (char)head.id, sizeof expected),
                            head.payload_bytes);
        check_order(GP_LANE_DEFINITIONS, head.id);
    }
}

static void read_board(void)
{
    struct gp_call call;
    for (size_t i = 0; i < 2 * THREADS; i++)
        if (gp_intake_read_note(&intake.ring->board[i], &call)) {
            check_stamp(&call, sizeof call);
            notes_seen++;
        }
}

TEST(each_record_arrives_whole_and_in_order_or_is_counted)
{
    race(push_all, read_lanes);
    for (enum gp_lane_id id = 0; id < GP_LANE_DEFINITIONS; id++) {
        assert_true(taken[id] > 0);
        assert_int_equal(taken[id] + bookmark.dropped[id], THREADS * ROUNDS);
    }
    assert_int_equal(taken[GP_LANE_DEFINITIONS], defined);
    assert_false(bookmark.overwritten);
}

TEST(a_note_is_never_read_half_written)
{
    race(pin_all, read_board);
    for (size_t i = 0; i < GP_RING_NOTES; i++)
        assert_int_equal(intake.ring->board[i].turn % GP_NOTE_PHASES, GP_NOTE_FREE);
    assert_int_equal(intake.ring->unpinned, 0);
}

/* The tracer's greeting may lie unread in the socket's queue. */
static int attach(__attribute__((unused)) void **state)
{
    struct sockaddr_un address;
    struct gp_error err;
    char *name = gp_format("gpuprof-test-ring-%d", getpid());
    socklen_t size = gp_ring_address(&address, name);
    setenv(GP_RING_SOCKET_VARIABLE, name, 1);
    setenv(GP_RING_SIZE_VARIABLE, LANE_BYTES, 1);
    free(name);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 1) != 0 ||
        !gp_tracer_attach())
        return -1;
    struct gp_ring *ring = gp_tracer_borrow_ring();
    return gp_intake_open(&intake, ring, gp_ring_bytes(ring->lane_bytes), &bookmark, &err) ? 0 : -1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_record_arrives_whole_and_in_order_or_is_counted),
        cmocka_unit_test(a_note_is_never_read_half_written)};
    return cmocka_run_group_tests(tests, attach, NULL);
}
