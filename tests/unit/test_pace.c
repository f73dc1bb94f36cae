#include "tests/unit/unit.h"

#include "agent/tracer/cuda/pace.h"
#include "proto/clock.h"

enum {
    RECORD_BYTES = 216
};

struct stream {
    struct gp_pace pace;
    int64_t now_ns;
    size_t size;
};

/* Runs kernels back to back, and then flushes. */
static void run(struct stream *s, int64_t kernels, int64_t each_ns)
{
    while (kernels) {
        struct gp_pace_span span = {0};
        size_t filled = 0;
        s->size = gp_pace_choose_size(&s->pace, s->now_ns);
        for (; kernels && filled + RECORD_BYTES <= s->size; kernels--, filled += RECORD_BYTES) {
            gp_pace_add_work(&span, s->now_ns, s->now_ns + each_ns / 2);
            s->now_ns += each_ns;
        }
        gp_pace_add_buffer(&s->pace, &span, filled);
    }
}

static int64_t held_ns(const struct stream *s, int64_t each_ns)
{
    return (int64_t)(s->size / RECORD_BYTES) * each_ns;
}

TEST(a_steady_stream_fills_a_buffer_in_a_moment)
{
    for (int64_t each_ns = 30000; each_ns < 10 * GP_MS; each_ns += each_ns / 3) {
        struct stream s = {.now_ns = GP_SECOND};
        run(&s, 5 * GP_SECOND / each_ns, each_ns);
        assert_in_range(held_ns(&s, each_ns), 80 * GP_MS, 250 * GP_MS);
    }
}

TEST(a_stream_that_slows_down_gets_small_buffers)
{
    struct stream s = {.now_ns = GP_SECOND};
    run(&s, 1000000, 5000);
    assert_int_equal(s.size, GP_PACE_MOST_BYTES);
    run(&s, 10000, 6 * GP_MS);
    assert_in_range(held_ns(&s, 6 * GP_MS), 80 * GP_MS, 250 * GP_MS);
}

static size_t size_after_bursts(int64_t kernels)
{
    struct stream s = {.now_ns = GP_SECOND};
    for (int i = 0; i < 5; i++, s.now_ns += 3 * GP_SECOND)
        run(&s, kernels, 5000);
    return s.size;
}

TEST(pauses_do_not_shrink_the_buffers_of_long_bursts)
{
    assert_int_equal(size_after_bursts(20000), GP_PACE_MOST_BYTES);
}

TEST(short_bursts_do_not_swell_them)
{
    assert_int_equal(size_after_bursts(200), GP_PACE_LEAST_BYTES);
}

TEST(nor_does_a_set_up_of_a_few_dozen_records)
{
    struct stream s = {.now_ns = GP_SECOND};
    run(&s, 50, 5000);
    s.now_ns += GP_SECOND;
    run(&s, 1, 81 * GP_MS);
    assert_int_equal(s.size, GP_PACE_LEAST_BYTES);
}

TEST(nor_does_a_full_queue_of_slow_kernels)
{
    struct gp_pace pace = {0};
    for (size_t queued = 0; queued < 1024; queued += GP_PACE_LEAST_BYTES / RECORD_BYTES)
        assert_int_equal(gp_pace_choose_size(&pace, GP_SECOND), GP_PACE_LEAST_BYTES);
}

TEST(a_flood_gets_large_buffers_before_any_comes_back)
{
    struct gp_pace pace = {0};
    int takes = 1;
    while (gp_pace_choose_size(&pace, GP_SECOND) < GP_PACE_MOST_BYTES)
        assert_in_range(++takes, 0, 600);
}

TEST(a_pause_inside_a_buffer_is_not_work)
{
    struct gp_pace_span span = {0};
    gp_pace_add_work(&span, 1, 11);
    gp_pace_add_work(&span, 0, 0);
    gp_pace_add_work(&span, GP_SECOND, GP_SECOND + 10);
    assert_int_equal(span.last_ns - span.first_ns - span.paused_ns, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_stream_fills_a_buffer_in_a_moment),
        cmocka_unit_test(a_stream_that_slows_down_gets_small_buffers),
        cmocka_unit_test(pauses_do_not_shrink_the_buffers_of_long_bursts),
        cmocka_unit_test(short_bursts_do_not_swell_them),
        cmocka_unit_test(nor_does_a_set_up_of_a_few_dozen_records),
        cmocka_unit_test(nor_does_a_full_queue_of_slow_kernels),
        cmocka_unit_test(a_flood_gets_large_buffers_before_any_comes_back),
        cmocka_unit_test(a_pause_inside_a_buffer_is_not_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
