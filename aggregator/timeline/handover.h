/* Puts a run on one clock when it had several aggregators, in turn or at once. See docs/clocks.md.
 */
#ifndef GP_TIMELINE_HANDOVER_H
#define GP_TIMELINE_HANDOVER_H

#include "aggregator/timeline/run.h"

/* Fits anew the clocks of the sources that have probes against more than the run's reference,
 * and takes out those that are relays. */
void gp_handover_join_clocks(struct gp_run *run, uint64_t reference);

#endif
