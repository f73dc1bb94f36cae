#include "tests/unit/unit.h"

#include "aggregator/analysis/sweep.h"

enum {
    LENGTH = 2000
};

static void advance(struct gp_sweep *sweep, int64_t until_ns, struct gp_layer_times *total)
{
    struct gp_layer_times times = gp_sweep_advance(sweep, until_ns);
    gp_layer_times_add(total, &times);
}

TEST(agrees_with_painting_every_nanosecond)
{
    for (int round = 0; round < 300; round++) {
        struct gp_sweep sweep = {0};
        struct gp_layer_times total = {0};
        unsigned char painted[2 * LENGTH] = {0};
        for (int64_t now = 0, window; now < LENGTH; now += window) {
            window = 1 + draw(200);
            for (int64_t left = draw(8); left > 0; left--) {
                enum gp_layer layer = 1U << draw(GP_LAYER_COUNT);
                int64_t start = now + draw(window), end = start + draw(round % 2 ? 20 : 400);
                gp_sweep_add(&sweep, layer, start - LENGTH, end - LENGTH);
                for (int64_t at = start; at < end; at++)
                    painted[at] |= layer;
            }
            advance(&sweep, now + window - LENGTH, &total);
        }
        advance(&sweep, sweep.last_ns, &total);

        int64_t expected[1 << GP_LAYER_COUNT] = {0};
        for (size_t at = 0; at < sizeof painted; at++)
            expected[painted[at]]++;
        for (unsigned layers = 1; layers < GP_COUNT(expected); layers++)
            assert_int_equal(gp_layer_times_sum(&total, layers, ~layers), expected[layers]);
        gp_sweep_free(&sweep);
    }
}

TEST(forgets_what_it_has_passed)
{
    struct gp_sweep sweep = {0};
    for (int64_t at = 0; at < 100000; at += 10) {
        gp_sweep_add(&sweep, GP_LAYER_COMPUTE, at, at + 4);
        gp_sweep_advance(&sweep, at + 1);
        assert_int_equal(sweep.layers[0].intervals.count, 1);
    }
    gp_sweep_free(&sweep);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_painting_every_nanosecond),
                                       cmocka_unit_test(forgets_what_it_has_passed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
