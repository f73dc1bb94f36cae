/* Puts a run on one clock when its aggregator was started again on another. See docs/clocks.md. */
#ifndef GP_TIMELINE_HANDOVER_H
#define GP_TIMELINE_HANDOVER_H

#include "aggregator/timeline/run.h"

/* Fits anew the clocks of the sources that have probes against more than the run's reference. */
void gp_handover_join_clocks(struct gp_run *run, uint64_t reference);

#endif
