/* The times of the latest steps, gathered from stretches of a run that overlap. */
#ifndef GP_LIVE_TREND_H
#define GP_LIVE_TREND_H

#include "aggregator/steps/cover.h"

struct gp_trend_step {
    int64_t end_ns, time_ns;
};

/* All zeroes is an empty trend; free(steps.items) releases one. */
struct gp_trend {
    GP_ARRAY(struct gp_trend_step) steps; /* of at most five minutes */
    size_t recent;                        /* how many the last stretch had */
    int64_t run_start_ns;
};

/* Adds the covered steps that are new. It starts over if the job has. */
void gp_trend_add(struct gp_trend *trend, const struct gp_cover *cover);

/* The mean time of the steps from `first` up to `past`. */
double gp_trend_mean(const struct gp_trend *trend, size_t first, size_t past);

/* How much longer the newest steps took than those before, in percent; NaN if there are too few. */
double gp_trend_change(const struct gp_trend *trend);

#endif
