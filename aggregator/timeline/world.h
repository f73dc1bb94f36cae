/* Which process is which rank of the job, where the launcher does not say or says wrong. */
#ifndef GP_TIMELINE_WORLD_H
#define GP_TIMELINE_WORLD_H

#include "aggregator/timeline/run.h"

/* Leaves out the processes that are no rank, gives the others their ranks, sorts them, and sets
 * the run's world size. Each membership must already have its communicator, with a size. */
void gp_world_settle(struct gp_run *run);

#endif
