/* The part of a run that a report or an export covers. */
#ifndef GP_STEPS_COVER_H
#define GP_STEPS_COVER_H

#include "aggregator/steps/steps.h"

/* All zeroes asks for the steps after warm-up, or for everything if there are no steps. */
struct gp_cover_request {
    bool all;
    int64_t first_step, last_step; /* from 1; the last may be beyond the run's */
};

struct gp_cover {
    const struct gp_run *run;
    struct gp_steps steps;
    size_t first_step, step_count; /* those that are covered, from 0 */
    bool whole;                    /* all the time that was traced, between steps too */
    bool chosen;                   /* by the user, as steps */
    gp_intervals *by_source;
};

/* Adds to the run's warnings. The run must outlive the cover. Free the cover even on failure. */
GP_NODISCARD bool gp_cover_choose(struct gp_cover *cover, struct gp_run *run,
                                  struct gp_cover_request request, struct gp_error *err);
GP_NODISCARD bool gp_cover_require_steps(const struct gp_cover *cover, struct gp_error *err);
void gp_cover_free(struct gp_cover *cover);

static inline const gp_intervals *gp_cover_borrow(const struct gp_cover *cover,
                                                  const struct gp_source *source)
{
    return cover->whole ? &cover->run->traced
                        : &cover->by_source[source - cover->run->sources.items];
}

/* A source's steps, covered or not. */
static inline const gp_intervals *gp_cover_borrow_steps(const struct gp_cover *cover,
                                                        const struct gp_source *source)
{
    return &cover->steps.by_source[source - cover->run->sources.items].steps;
}

#endif
