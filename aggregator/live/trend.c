#include "aggregator/live/trend.h"

#include <math.h>

#include "proto/clock.h"

#define KEPT_NS (300 * GP_SECOND)

enum {
    MOST_KEPT = 1 << 16,
    FEWEST_KEPT = 64,
    FEWEST_COMPARED = 8,
};

static void forget(struct gp_trend *trend)
{
    struct gp_trend_step *steps = trend->steps.items;
    size_t count = trend->steps.count, old = count - GP_MIN(count, MOST_KEPT);
    while (count - old > FEWEST_KEPT && steps[count - 1].end_ns - steps[old].end_ns > KEPT_NS)
        old++;
    trend->steps.count -= old;
    if (old)
        memmove(steps, steps + old, trend->steps.count * sizeof *steps);
}

void gp_trend_add(struct gp_trend *trend, const struct gp_cover *cover)
{
    const struct gp_steps *found = &cover->steps;
    /* The start moves a little with each fit of the clocks. */
    if (cover->run->sources.count) {
        if (fabs((double)cover->run->start_ns - (double)trend->run_start_ns) > GP_SECOND)
            trend->steps.count = 0;
        trend->run_start_ns = cover->run->start_ns;
    }
    for (size_t i = cover->first_step; i < cover->first_step + cover->step_count; i++) {
        int64_t end_ns = found->by_source[found->leader].steps.items[i].end_ns;
        size_t count = trend->steps.count;
        if (!count || end_ns - found->times_ns[i] / 2 > trend->steps.items[count - 1].end_ns)
            GP_PUSH(trend->steps) = (struct gp_trend_step){end_ns, found->times_ns[i]};
    }
    trend->recent = cover->step_count;
    forget(trend);
}

double gp_trend_mean(const struct gp_trend *trend, size_t first, size_t past)
{
    double total_ns = 0;
    for (size_t i = first; i < past; i++)
        total_ns += (double)trend->steps.items[i].time_ns;
    return total_ns / (double)(past - first);
}

double gp_trend_change(const struct gp_trend *trend)
{
    size_t count = trend->steps.count, split = count - GP_MIN(trend->recent, count / 2);
    if (count < FEWEST_COMPARED || split == count)
        return NAN;
    return 100 * (gp_trend_mean(trend, split, count) / gp_trend_mean(trend, 0, split) - 1);
}
