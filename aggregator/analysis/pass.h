/* The pass over a run's records. It moves through windows of time, and in each:
 *
 * 1. the owners of the sources read them, in parallel, and send their arrivals to the leader;
 * 2. the leader joins the arrivals into meetings, and tells each worker of those that it attended;
 * 3. the owners sweep their intervals, and send back how much each had computed by those meetings;
 * 4. the leader works out who was late.
 *
 * A meeting is whole in the window of its last arrival, which is where its transfers begin, so
 * nothing is added behind the sweep. */
#ifndef GP_ANALYSIS_PASS_H
#define GP_ANALYSIS_PASS_H

#include "aggregator/analysis/profile.h"

/* Takes the reducers from their start to their finish. The leader then has the totals of all. */
void gp_pass_make(struct gp_profile *profile, size_t replayed_nodes);

#endif
