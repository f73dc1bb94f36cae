/* Follows YAJL through the layout of a trace. */
#ifndef GP_IMPORT_WALKER_H
#define GP_IMPORT_WALKER_H

#include <yajl/yajl_parse.h>

#include "aggregator/import/scanner.h"

enum {
    GP_WALKER_MAX_DEPTH = 64
};

/* Set `scan`, `err`, and `fields` to the header; zero the rest. A callback that stops YAJL has set
 * the error. */
struct gp_walker {
    struct gp_scan *scan;
    struct gp_error *err;
    struct gp_fields *fields; /* where values go */
    uint64_t tokens;
    bool looks_like_trace, has_events;
    bool finished; /* the outermost value has ended */

    struct gp_fields item;    /* the event or device at hand */
    const struct gp_key *key; /* the latest, if it matters */
    size_t depth;
    uint8_t places[GP_WALKER_MAX_DEPTH + 1];
    bool list_begun; /* the list that is being spelled has an item */
};

extern const yajl_callbacks gp_walker_callbacks;

#endif
