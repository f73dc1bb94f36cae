/* Who is who: world ranks, and the members of each communicator. */
#ifndef GP_TIMELINE_MEMBERS_H
#define GP_TIMELINE_MEMBERS_H

#include "aggregator/timeline/run.h"

/* Gives every source a rank, sorts them by it, and fills in the run's communicators, world size
 * and host count. */
void gp_members_settle(struct gp_run *run);

#endif
