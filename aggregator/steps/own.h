/* The steps of one source, by its own evidence. A step ends with its last work, and the next begins
 * there, so the wait for a step's data is part of that step. */
#ifndef GP_STEPS_OWN_H
#define GP_STEPS_OWN_H

#include "aggregator/timeline/source.h"

/* The later, the surer. */
enum gp_step_basis {
    GP_STEPS_NONE,
    GP_STEPS_KERNELS,
    GP_STEPS_COLLECTIVES,
    GP_STEPS_OPTIMIZER,
    GP_STEPS_RANGES,
};

struct gp_own_steps {
    enum gp_step_basis basis;
    gp_intervals steps; /* each is inside one stretch of traced time */
    int64_t passes;     /* in a step; 0 if unknown */
    int64_t range;      /* the name id of the ranges that gave them */
    gp_numbers numbers; /* for each step, that of its range, as in gp_range */
    bool confirmed;     /* by as many ranges around the optimizer's update */
    int64_t overruled;  /* the name id of ranges that were called steps and are not; or 0 */
};

/* From its ranges, unless it has none or its optimizer overrules them; else from its rhythm. */
struct gp_own_steps gp_own_steps_find(const struct gp_source *source, const gp_intervals *traced);
void gp_own_steps_carry(struct gp_parcel *parcel, struct gp_own_steps *own);
void gp_own_steps_free(struct gp_own_steps *own);

/* marked.c */
struct gp_own_steps gp_steps_from_ranges(const struct gp_source *source,
                                         const gp_intervals *traced);

/* rhythm.c */
struct gp_own_steps gp_steps_from_rhythm(const struct gp_source *source,
                                         const gp_intervals *traced);

/* Adds the step, unless it has no length or part of it was not traced. */
static inline bool gp_own_steps_add(struct gp_own_steps *own, const gp_intervals *traced,
                                    struct gp_interval step)
{
    bool whole =
        step.start_ns < step.end_ns && gp_intervals_hold(traced, step.start_ns, step.end_ns);
    if (whole)
        GP_PUSH(own->steps) = step;
    return whole;
}

#endif
