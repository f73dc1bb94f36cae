/* Simulated clocks and probes. */
#include "tests/unit/unit.h"

#include <math.h>

#include "aggregator/timeline/clock_fit.h"
#include "proto/clock.h"

#define START_NS (1000 * GP_SECOND)

struct truth {
    double offset_ns, ppm;
    double wander_ppm;       /* the rate swings by this much, every ten minutes */
    int64_t out_ns, back_ns; /* the fastest trips */
    int64_t length_ns;
};

static int64_t true_offset(const struct truth *t, int64_t at_ns)
{
    double elapsed = (double)(at_ns - START_NS), radian_ns = 600e9 / (2 * M_PI);
    return llround(t->offset_ns + 1e-6 * t->ppm * elapsed +
                   1e-6 * t->wander_ppm * radian_ns * sin(elapsed / radian_ns));
}

/* Also checks that the truth is within the bound at all times. */
static struct gp_clock_fit fit(struct truth t, int64_t *worst_ns)
{
    gp_offsets lows = {0}, highs = {0};
    for (int64_t at = START_NS; at <= START_NS + t.length_ns; at += 100 * GP_MS) {
        int64_t noise_ns = draw(10) ? 3 * GP_US : 5 * GP_MS, offset_ns = true_offset(&t, at);
        GP_PUSH(lows) = (struct gp_offset){at, offset_ns - t.out_ns - draw(noise_ns)};
        GP_PUSH(highs) = (struct gp_offset){at, offset_ns + t.back_ns + draw(noise_ns)};
    }
    struct gp_clock_fit result = gp_clock_fit(&lows, &highs, START_NS, START_NS + t.length_ns);
    *worst_ns = 0;
    for (int64_t at = START_NS; at <= START_NS + t.length_ns; at += 37 * GP_MS)
        *worst_ns =
            GP_MAX(*worst_ns, llabs(gp_clock_fit_offset(&result, at) - true_offset(&t, at)));
    assert_in_range(*worst_ns, 0, result.error_ns);
    free(result.knots.items);
    free(lows.items);
    free(highs.items);
    return result;
}

TEST(finds_drift)
{
    int64_t worst_ns;
    struct gp_clock_fit result =
        fit((struct truth){-1e12, 50, 0, 4000, 4000, 5 * GP_SECOND}, &worst_ns);
    assert_true(fabs(result.drift_ppm - 50) < 1);
    assert_in_range(worst_ns, 0, 2000);
}

TEST(invents_no_drift_in_a_short_run)
{
    int64_t worst_ns;
    for (int i = 0; i < 100; i++)
        assert_true(fit((struct truth){5e9, 0, 0, 4000, 4000, GP_SECOND}, &worst_ns).drift_ppm ==
                    0);
}

TEST(the_bound_covers_a_lopsided_path)
{
    int64_t worst_ns;
    fit((struct truth){3e5, 30, 0, 1000, 80000, 60 * GP_SECOND}, &worst_ns);
    assert_in_range(worst_ns, 35000, 45000);
}

TEST(follows_a_wandering_crystal_for_an_hour)
{
    int64_t worst_ns;
    struct gp_clock_fit result =
        fit((struct truth){0, 20, 2, 4000, 4000, 3600 * GP_SECOND}, &worst_ns);
    assert_in_range(result.error_ns, 0, 10000);
}

TEST(the_bound_holds_for_any_steady_clock)
{
    for (int round = 0; round < 200; round++) {
        struct truth t = {.offset_ns = (double)(draw(INT64_C(1) << 50) - (INT64_C(1) << 49)),
                          .ppm = (double)(draw(800001) - 400000) / 1000,
                          .out_ns = 1 + draw(INT64_C(1) << draw(24)),
                          .back_ns = 1 + draw(INT64_C(1) << draw(24)),
                          .length_ns = (1 + draw(draw(8) ? 50 : 700)) * 100 * GP_MS};
        int64_t worst_ns;
        fit(t, &worst_ns);
    }
}

/* How far from the fit, at this time, a line can be that passes between all lows and highs. The
 * farthest is a corner of the set of such lines, and so goes through two of the points. */
static double farthest_line(const struct gp_offset *points, size_t count, int64_t at_ns,
                            int64_t fitted_ns)
{
    double farthest = 0;
    for (const struct gp_offset *a = points; a < points + 2 * count; a++)
        for (const struct gp_offset *b = points; b < a; b++) {
            if (a->at_ns == b->at_ns)
                continue;
            double slope = (double)(b->offset_ns - a->offset_ns) / (double)(b->at_ns - a->at_ns);
            bool fits = true;
            for (size_t i = 0; i < 2 * count; i++) {
                double above = (double)(a->offset_ns - points[i].offset_ns) +
                               slope * (double)(points[i].at_ns - a->at_ns);
                fits &= i < count ? above > -1e-3 : above < 1e-3;
            }
            double apart = (double)(a->offset_ns - fitted_ns) + slope * (double)(at_ns - a->at_ns);
            farthest = fits ? fmax(farthest, fabs(apart)) : farthest;
        }
    return farthest;
}

TEST(the_bound_is_that_of_a_search_of_all_lines)
{
    for (int round = 0; round < 500; round++) {
        struct gp_offset points[2 * 12]; /* the lows, and then the highs */
        size_t count = 2 + (size_t)draw(11);
        struct truth t = {.offset_ns = (double)draw(INT64_C(1) << 40),
                          .ppm = (double)(draw(201) - 100)};
        int64_t at_ns = START_NS;
        for (size_t i = 0; i < count; i++) {
            at_ns += 500 * GP_MS + draw(GP_SECOND);
            points[i] = (struct gp_offset){at_ns, true_offset(&t, at_ns) - 10 - draw(20000)};
            points[count + i] =
                (struct gp_offset){at_ns, true_offset(&t, at_ns) + 10 + draw(20000)};
        }
        const int64_t ends_ns[] = {START_NS, at_ns + 1 + draw(GP_SECOND)};
        struct gp_clock_fit result =
            gp_clock_fit(&(gp_offsets){points, count, count},
                         &(gp_offsets){points + count, count, count}, ends_ns[0], ends_ns[1]);
        double expected = 0;
        for (size_t i = 0; i < GP_COUNT(ends_ns); i++)
            expected = fmax(expected, farthest_line(points, count, ends_ns[i],
                                                    gp_clock_fit_offset(&result, ends_ns[i])));
        assert_true(fabs((double)result.error_ns - expected) <= 2);
        free(result.knots.items);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_drift),
                                       cmocka_unit_test(the_bound_holds_for_any_steady_clock),
                                       cmocka_unit_test(the_bound_is_that_of_a_search_of_all_lines),
                                       cmocka_unit_test(invents_no_drift_in_a_short_run),
                                       cmocka_unit_test(the_bound_covers_a_lopsided_path),
                                       cmocka_unit_test(follows_a_wandering_crystal_for_an_hour)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
