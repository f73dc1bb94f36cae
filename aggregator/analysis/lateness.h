/* Who made whom wait. A rank that is late because it waited elsewhere only passes a delay on, and
 * the rank that it waited for has been charged with that already. */
#ifndef GP_ANALYSIS_LATENESS_H
#define GP_ANALYSIS_LATENESS_H

#include "aggregator/analysis/meeting.h"

#define GP_STRAGGLER_SHARE 0.05 /* of the time covered */

/* Follows every meeting, and charges for those that are covered. */
void gp_lateness_settle(struct gp_ledger *ledger, const struct gp_meeting *meeting,
                        const struct gp_arrival *last);

/* Brings what that needs into the cache. `sooner` has been given as `later` a while before. */
void gp_lateness_prefetch(const struct gp_arrival *later, const struct gp_arrival *sooner);

#endif
