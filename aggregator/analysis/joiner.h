/* Takes the arrivals of all sources in order of time, and settles each meeting that they make. */
#ifndef GP_ANALYSIS_JOINER_H
#define GP_ANALYSIS_JOINER_H

#include "aggregator/analysis/collectives.h"
#include "aggregator/analysis/exchanges.h"

struct gp_joiner_entry {
    uint32_t after_ns; /* the window's first arrival */
    uint32_t reducer, arrival;
};

struct gp_joiner {
    struct gp_collectives collectives;
    struct gp_exchanges exchanges;
    GP_ARRAY(struct gp_joiner_entry) entries, spare;
};

struct gp_joiner gp_joiner_new(struct gp_ledger *ledger);

/* Those of their latest window, which is under a second long. */
void gp_joiner_join(struct gp_joiner *joiner, const struct gp_reducer *reducers, size_t count);

/* Counts what is left unmatched, and frees everything. */
void gp_joiner_finish(struct gp_joiner *joiner);

#endif
