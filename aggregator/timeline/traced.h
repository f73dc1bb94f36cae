/* Finds the time in which every source was traced: inside the windows, and away from steps of a
 * wall clock. */
#ifndef GP_TIMELINE_TRACED_H
#define GP_TIMELINE_TRACED_H

#include "aggregator/timeline/run.h"

/* Sets the run's `traced` and what follows it, once its sources have their clocks. */
void gp_traced_find(struct gp_run *run);

/* When its last stored work ended, on the run's clock; INT64_MIN if it has none. */
int64_t gp_traced_newest(const struct gp_source *source);

#endif
