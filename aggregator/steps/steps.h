/* The steps of a run. One source leads: the others' steps are lined up with its steps, so that a
 * number means the same step on every rank. */
#ifndef GP_STEPS_STEPS_H
#define GP_STEPS_STEPS_H

#include "aggregator/steps/own.h"
#include "aggregator/timeline/run.h"

struct gp_steps {
    size_t count;                   /* 0 if none were found; then nothing below holds */
    size_t source_count, leader;    /* an index of the run's sources */
    struct gp_own_steps *by_source; /* each has `count` steps; all else is the leader's to say */
    int64_t *times_ns;              /* of each step, as a mean over the sources */
    int64_t usual_ns, tolerance_ns;
    size_t warm_up; /* the first so many */
};

void gp_steps_find(struct gp_steps *steps, const struct gp_run *run, gp_strings *warnings);
void gp_steps_free(struct gp_steps *steps);

/* Whether the step took much longer than is usual. */
static inline bool gp_steps_is_outlier(const struct gp_steps *steps, size_t index)
{
    return steps->times_ns[index] - steps->usual_ns > steps->tolerance_ns;
}

#endif
