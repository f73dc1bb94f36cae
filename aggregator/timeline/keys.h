/* What an operation is matched by. Every member of one collective, and both ends of one message,
 * get the same key. */
#ifndef GP_TIMELINE_KEYS_H
#define GP_TIMELINE_KEYS_H

#include "aggregator/timeline/run.h"

struct gp_match_key {
    const struct gp_communicator *communicator;
    int64_t op; /* GP_OP_SEND for either end of a message */
    int64_t sequence;
    int64_t sender, receiver, tag; /* 0 for a collective, but for the tag of a replayed one */
};

/* False if the operation, which a cursor gave, cannot be matched. */
bool gp_match_key_of(const struct gp_source *source, const struct gp_call *operation,
                     struct gp_match_key *key);

#endif
