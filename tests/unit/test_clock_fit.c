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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_drift),
                                       cmocka_unit_test(invents_no_drift_in_a_short_run),
                                       cmocka_unit_test(the_bound_covers_a_lopsided_path),
                                       cmocka_unit_test(follows_a_wandering_crystal_for_an_hour)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
