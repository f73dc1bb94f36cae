/* Notices where the collectives in a step change for good. What differs for a step or two, as
 * logging does, is no change. */
#ifndef GP_ANALYSIS_PATTERN_H
#define GP_ANALYSIS_PATTERN_H

#include "aggregator/timeline/cursor.h"

/* One rank's collectives and messages in one step. */
struct gp_step_contents {
    uint64_t signature;
    int64_t collectives, bytes;
};

struct gp_pattern_change {
    size_t step; /* the first of the new pattern, from 0 */
    struct gp_step_contents before, after;
};

/* Set the steps; zero the rest. */
struct gp_pattern {
    const gp_intervals *steps;
    GP_ARRAY(struct gp_pattern_change) changes;

    size_t step, repeats;
    struct gp_step_contents current, latest, settled;
    bool has_settled;
};

/* Events must come in order of their start. */
void gp_pattern_add(struct gp_pattern *pattern, const struct gp_event *event);
void gp_pattern_finish(struct gp_pattern *pattern);

#endif
