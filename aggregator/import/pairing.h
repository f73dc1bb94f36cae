/* Finds which of one rank's operations in a group are which of another's. docs/import.md gives
 * the rules. */
#ifndef GP_IMPORT_PAIRING_H
#define GP_IMPORT_PAIRING_H

#include "aggregator/import/part.h"
#include "proto/clock.h"

/* Kineto's mapping of GPU time to the host's is no better than this. */
#define GP_PAIRING_TOLERANCE_NS (20 * GP_US)

typedef GP_ARRAY(struct gp_trace_operation *) gp_operation_list;

struct gp_pairing {
    int64_t
        *partners;    /* for each of the rank's, an index of the other's, or -1; the caller frees */
    size_t plausible; /* how many pairs time does not speak against */
    double gap_ns;    /* the median between their ends */
};

struct gp_pairing gp_pairing_find(const gp_operation_list *own, const gp_operation_list *other);

#endif
