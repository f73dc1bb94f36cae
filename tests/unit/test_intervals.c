/* Random sets of times, against a model that has a bit for each nanosecond. */
#include "tests/unit/unit.h"

#include "proto/intervals.h"

enum {
    ROUNDS = 5000,
    SPAN = 63,
};

static int64_t origin_ns; /* the time of bit 0 */

static uint64_t bits_of(struct gp_interval interval)
{
    uint64_t bits = 0;
    for (int64_t at_ns = interval.start_ns; at_ns < interval.end_ns; at_ns++)
        bits |= UINT64_C(1) << (at_ns - origin_ns);
    return bits;
}

/* Some are empty, and some reversed. */
static struct gp_interval draw_interval(void)
{
    int64_t start = draw(SPAN + 1), end = start - 1 + draw(draw(4) ? 8 : SPAN);
    return (struct gp_interval){origin_ns + start, origin_ns + GP_MAX(0, GP_MIN(end, SPAN))};
}

static gp_intervals draw_set(uint64_t *bits)
{
    gp_intervals set = {0};
    *bits = 0;
    for (int64_t left = draw(12); left; left--) {
        struct gp_interval one = draw_interval();
        GP_PUSH(set) = one;
        *bits |= bits_of(one);
    }
    gp_intervals_unite(&set);
    return set;
}

static void draw_origin(void)
{
    const int64_t origins[] = {0, -SPAN / 2, INT64_MIN, INT64_MAX - SPAN};
    origin_ns = origins[draw(GP_COUNT(origins))];
}

/* A set has one spelling: in order, with nothing empty and nothing that touches. */
static void check_and_free(gp_intervals set, uint64_t expected)
{
    uint64_t bits = 0;
    GP_EACH (one, set) {
        assert_true(one->start_ns < one->end_ns);
        assert_true(one == set.items || one[-1].end_ns < one->start_ns);
        bits |= bits_of(*one);
    }
    assert_int_equal(bits, expected);
    free(set.items);
}

TEST(uniting_and_subtracting)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t bits, hole_bits;
        draw_origin();
        gp_intervals set = draw_set(&bits), holes = draw_set(&hole_bits);
        gp_intervals_subtract(&set, &holes);
        check_and_free(set, bits & ~hole_bits);
        check_and_free(holes, hole_bits);
    }
}

TEST(measuring_and_finding)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t bits;
        draw_origin();
        gp_intervals set = draw_set(&bits);
        struct gp_interval asked = draw_interval();
        uint64_t wanted = bits_of(asked), from_start = bits >> (asked.start_ns - origin_ns);
        assert_int_equal(gp_intervals_measure(&set, asked.start_ns, asked.end_ns),
                         __builtin_popcountll(bits & wanted));
        assert_int_equal(gp_intervals_measure(&set, INT64_MIN, INT64_MAX),
                         __builtin_popcountll(bits));
        assert_int_equal(gp_intervals_hold(&set, asked.start_ns, asked.end_ns),
                         (from_start & 1) && !(wanted & ~bits));
        const struct gp_interval *found = gp_intervals_find(&set, asked.start_ns);
        assert_int_equal(found != NULL, from_start & 1);
        assert_true(!found ||
                    (found->start_ns <= asked.start_ns && asked.start_ns < found->end_ns));
        /* An interval ends where a 0 follows a 1. */
        assert_int_equal(set.count - gp_intervals_seek(&set, asked.start_ns),
                         __builtin_popcountll(from_start & ~(from_start >> 1)));
        free(set.items);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(uniting_and_subtracting),
                                       cmocka_unit_test(measuring_and_finding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
