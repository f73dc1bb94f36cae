/* How much memory a source has on each GPU, from its allocations and frees. */
#ifndef GP_TIMELINE_LEVELS_H
#define GP_TIMELINE_LEVELS_H

#include "aggregator/timeline/cursor.h"

/* Just after an allocation or a free. */
struct gp_level {
    int64_t at_ns, device;
    enum gp_memory_kind kind;
    int64_t change_bytes, bytes;
    int64_t driver_change_bytes; /* the part of the change that a call to the driver made */
    int64_t reserved_bytes;      /* by PyTorch's allocator; -1 if unknown */
    enum {
        GP_LEVEL_EXACT,
        GP_LEVEL_RELATIVE, /* it counts from what there was when the trace began */
        GP_LEVEL_UNKNOWN,  /* some allocations or frees are missing */
    } certainty;
};

/* Gives each in order of time. Adds what it leaves out to `omissions`, unless that is NULL. */
void gp_levels_visit(const struct gp_source *source,
                     void (*visit)(void *context, const struct gp_level *level), void *context,
                     struct gp_omissions *omissions);

#endif
