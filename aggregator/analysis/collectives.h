/* Finds the members of each collective, by communicator, operation and sequence number. */
#ifndef GP_ANALYSIS_COLLECTIVES_H
#define GP_ANALYSIS_COLLECTIVES_H

#include "aggregator/analysis/meeting.h"

/* What one member's kernel or call holds, with all that matching needs to know of its source. */
struct gp_contents {
    struct gp_match_key key; /* of its lowest collective, by which a fused kernel is matched */
    struct gp_method method;
    int64_t bytes;
    uint32_t op, rank, collectives; /* the last is 0 if its operations are all messages */
    bool matchable, uneven, unsized;
};

struct gp_collectives {
    struct gp_ledger *ledger;
    struct gp_venue *venues; /* by communicator */
    size_t venue_count;
    struct gp_map pending; /* those that found their venue taken */
};

struct gp_collectives gp_collectives_new(struct gp_ledger *ledger, const struct gp_run *run);

void gp_contents_find(struct gp_contents *out, const struct gp_arrival *arrival,
                      const struct gp_call *operations);

/* Settles the collective if this is its last member. */
void gp_collectives_add(struct gp_collectives *collectives, const struct gp_arrival *arrival,
                        const struct gp_contents *contents);

/* Counts those that still lack a member, and frees everything. */
void gp_collectives_finish(struct gp_collectives *collectives);

#endif
