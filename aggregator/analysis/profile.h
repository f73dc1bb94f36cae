/* The totals that every table is made from. One pass over the run leaves them: see pass.h. */
#ifndef GP_ANALYSIS_PROFILE_H
#define GP_ANALYSIS_PROFILE_H

#include "aggregator/analysis/attribution.h"
#include "aggregator/analysis/machine/survey.h"
#include "aggregator/analysis/meeting.h"
#include "aggregator/analysis/replay/replay.h"
#include "aggregator/analysis/scene/scene.h"
#include "aggregator/analysis/stragglers.h"

struct gp_profile {
    const struct gp_run *run;
    const struct gp_cover *cover;
    GP_ARRAY(struct gp_reducer) reducers;
    struct gp_ledger ledger;
    struct gp_omissions omissions;
    struct gp_map durations; /* by the name of a kernel */
    struct gp_blame blame;
    struct gp_replay replay;

    /* The workers that are compared with each other: those with any work, and of them only the
     * GPUs if there are some. */
    GP_ARRAY(const struct gp_worker *) peers;
    int64_t covered_ns; /* from their first start to their last end, less what is not covered */
    int64_t traced_ns;  /* likewise, less only what was not traced */

    size_t first_listed, listed_count; /* the steps that are broken down, from 0 */
    struct gp_step_totals *step_totals;
    struct gp_pattern pattern;
    struct gp_attribution attribution;
    struct gp_survey survey;
};

/* The cover must outlive the profile. The replay has the first steps that fit about so many nodes,
 * and at least two. The scene is filled in too, unless it is NULL. All of the run's team take part,
 * and only the leader's profile is whole. */
void gp_profile_take(struct gp_profile *profile, const struct gp_cover *cover,
                     size_t replayed_nodes, struct gp_scene *scene);

/* Adds the run's warnings, and those on what the pass left out. */
void gp_profile_warn(const struct gp_profile *profile, gp_strings *warnings);
void gp_profile_free(struct gp_profile *profile);

#endif
