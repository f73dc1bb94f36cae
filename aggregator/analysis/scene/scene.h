/* The detail that pictures need and the report's tables lack. The report's pass fills it in. */
#ifndef GP_SCENE_SCENE_H
#define GP_SCENE_SCENE_H

#include "aggregator/analysis/scene/lane.h"
#include "aggregator/steps/cover.h"

struct gp_profile;

/* All zeroes asks for a page's heat map and timeline, whose size does not grow with the run. */
struct gp_scene {
    /* By source. If this is set, those sources share one row with a cell for every step, warm-up
     * included unless steps were chosen, and there is no timeline. */
    const bool *pooled;

    GP_ARRAY(struct gp_lane) lanes; /* in order of rank */
    size_t stride;                  /* of the workers, one in so many has a lane */
    struct gp_lane nowhere;         /* for the others */

    size_t first_step, step_count, steps_per_cell, columns;
    struct gp_step_cell *cells;
    gp_strips strips;
    struct gp_bin *bins;
};

/* Gives a lane to each worker of a pass that is about to begin. */
void gp_scene_attend(struct gp_scene *scene, struct gp_profile *profile);
void gp_scene_free(struct gp_scene *scene);

/* strips.c: chooses what the timeline shows, in at most so many bins. */
gp_strips gp_strips_plan(const struct gp_cover *cover, size_t bins);

#endif
