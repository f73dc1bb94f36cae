/* Pairs sends with receives. Kernels and calls that are linked by messages form one exchange,
 * which is named by its pattern: alltoall, gather, scatter, or else sendrecv. */
#ifndef GP_ANALYSIS_EXCHANGES_H
#define GP_ANALYSIS_EXCHANGES_H

#include "aggregator/analysis/meeting.h"

/* Set the ledger; zero the rest. */
struct gp_exchanges {
    struct gp_ledger *ledger;
    struct gp_map loose_ends;
    GP_ARRAY(struct gp_arrival) members;
    bool finishing;
};

/* The arrival's operations are all messages. Settles its exchange if that is now whole. */
void gp_exchanges_add(struct gp_exchanges *exchanges, const struct gp_arrival *arrival,
                      const struct gp_call *operations);

/* Counts the messages of exchanges that are not whole, and frees everything. */
void gp_exchanges_finish(struct gp_exchanges *exchanges);

#endif
