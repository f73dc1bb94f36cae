/* Where a source last said that it stood on each line: see Standing in gpuprof.proto. */
#ifndef GP_TIMELINE_STANDING_H
#define GP_TIMELINE_STANDING_H

#include "proto/gpuprof.pb-c.h"
#include "proto/map.h"

struct gp_line {
    int64_t communicator, op, peer;
};

struct gp_line_entry {
    int64_t place, op, sequence, bytes;
    Gp__Entry__State state;
    bool lasted;
};

static inline bool gp_line_entry_is_open(const struct gp_line_entry *entry)
{
    return entry->state == GP__ENTRY__STATE__WAITING || entry->state == GP__ENTRY__STATE__UNWATCHED;
}

struct gp_standing {
    int64_t entered;
    int64_t still_since_ns; /* raw clock; 0 while it moves, when the rest is unknown */
    GP_ARRAY(struct gp_line_entry) entries;
};

/* All zeroes is that of a source that says nothing of it. */
struct gp_whereabouts {
    struct gp_map standings; /* by gp_line */
    bool known;              /* so a line without a standing was never entered */
    int64_t inside, inside_since_ns;
};

void gp_whereabouts_update(struct gp_whereabouts *whereabouts, const Gp__Status *status);
void gp_whereabouts_free(struct gp_whereabouts *whereabouts);

/* NULL if it is not kept. */
const struct gp_line_entry *gp_standing_borrow_entry(const struct gp_standing *standing,
                                                     int64_t place);

#endif
