/* Reads the sources of a run folder. In a team, each file is read by its owner alone, who gives the
 * others its index, so all see the same snapshot even of a run that grows. */
#ifndef GP_TIMELINE_LOADER_H
#define GP_TIMELINE_LOADER_H

#include "aggregator/timeline/run.h"

/* Gives a run that has only its team its sources, on one clock, and says whether it is live. */
GP_NODISCARD bool gp_loader_load(struct gp_run *run, const char *folder, bool at_once,
                                 struct gp_error *err);

#endif
