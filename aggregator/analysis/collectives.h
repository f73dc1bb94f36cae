/* Finds the members of each collective, by communicator, operation and sequence number. */
#ifndef GP_ANALYSIS_COLLECTIVES_H
#define GP_ANALYSIS_COLLECTIVES_H

#include "aggregator/analysis/meeting.h"

/* Set the ledger; zero the rest. */
struct gp_collectives {
    struct gp_ledger *ledger;
    struct gp_map pending;
};

/* Settles the collective if this is its last member. False, with nothing done, if the arrival's
 * operations are all messages. */
bool gp_collectives_add(struct gp_collectives *collectives, const struct gp_arrival *arrival,
                        const struct gp_call *operations);

/* Counts those that still lack a member, and frees everything. */
void gp_collectives_finish(struct gp_collectives *collectives);

#endif
