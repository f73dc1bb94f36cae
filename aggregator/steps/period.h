/* Finds what recurs once in a step, in a stretch of beats. docs/steps.md gives the rules.
 * Distances are counted in beats, so a stall changes none. */
#ifndef GP_STEPS_PERIOD_H
#define GP_STEPS_PERIOD_H

#include "aggregator/steps/beats.h"
#include "aggregator/steps/own.h"

struct gp_beat_span {
    const struct gp_beat *items;
    size_t count;
    bool mid_run; /* it may begin or end anywhere in a step, and elsewhere on other ranks */
};

/* Such loops also come in prologues, so they are steps only where nothing likelier recurs. */
enum gp_period_doubt {
    GP_PERIOD_LIKELY,
    GP_PERIOD_HASTY, /* calls with no compute between them */
    GP_PERIOD_BROADCASTS,
};

struct gp_period {
    enum gp_step_basis basis; /* GP_STEPS_NONE if there is no period */
    int64_t beats;            /* in a usual step */
    bool reduces;
    enum gp_period_doubt doubt;

    /* The beat that ends a step. */
    uint32_t kind;
    enum gp_beat_sense sense;
    bool at_run_end;
    int64_t least_gap; /* of several that are closer than this, only the last */
};

/* From the optimizer's kernels. */
struct gp_period gp_period_of_updates(struct gp_beat_span span);

/* From whatever recurs evenly. */
struct gp_period gp_period_of_pattern(struct gp_beat_span span);

/* The indexes of the beats that end steps. The caller frees them. */
gp_numbers gp_period_cut(const struct gp_period *period, struct gp_beat_span span);

/* How many times one whole step repeats its passes before the update. */
int64_t gp_period_count_passes(struct gp_beat_span step);

#endif
