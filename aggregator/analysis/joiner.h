/* Takes the arrivals of all sources in order of time, and settles each meeting that they make. */
#ifndef GP_ANALYSIS_JOINER_H
#define GP_ANALYSIS_JOINER_H

#include "aggregator/analysis/collectives.h"
#include "aggregator/analysis/exchanges.h"

/* An arrival, with what is needed to join it. Each is of another rank than the one before, and
 * looking into that rank's source would miss the cache many times over. */
struct gp_candidate {
    struct gp_arrival arrival;
    struct gp_contents contents;
    const struct gp_call *operations;
};

struct gp_joiner_entry {
    uint32_t after_ns; /* the window's first arrival */
    uint32_t candidate;
};

struct gp_joiner {
    struct gp_collectives collectives;
    struct gp_exchanges exchanges;
    GP_ARRAY(struct gp_candidate) candidates;
    GP_ARRAY(struct gp_joiner_entry) entries, spare;
};

struct gp_joiner gp_joiner_new(struct gp_ledger *ledger, const struct gp_run *run);

/* Those of their latest window, which is under a second long. */
void gp_joiner_join(struct gp_joiner *joiner, const struct gp_reducer *reducers, size_t count);

/* Counts what is left unmatched, and frees everything. */
void gp_joiner_finish(struct gp_joiner *joiner);

#endif
