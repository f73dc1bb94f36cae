/* Walks one source's records in order of their start, on the run's clock, with each collective
 * joined to the kernel that ran it. It holds only the frames that overlap the current time. */
#ifndef GP_TIMELINE_CURSOR_H
#define GP_TIMELINE_CURSOR_H

#include "aggregator/timeline/admit.h"
#include "proto/clock.h"

/* Its pointers last until the next call on the cursor. */
struct gp_event {
    int64_t start_ns, end_ns;
    int64_t launch_ns, thread;          /* a call is launched as it starts */
    const struct gp_known_shape *shape; /* GPU work has this, */
    const struct gp_call *call;         /* and an MPI call this */
    int64_t bytes;
    int64_t correlation; /* of GPU work; it rises with the order of launches */
    enum gp_activity activity;

    /* The collectives and messages that it carried out. Their ops and communicators are known. */
    const struct gp_call *operations;
    size_t operation_count;
};

/* What a cursor has passed over. */
struct gp_omissions {
    uint64_t invalid;           /* records with impossible times or unknown definitions */
    uint64_t crowded;           /* records that overlap too many others to be held */
    uint64_t orphan_operations; /* enqueued, but with no kernel */
    uint64_t anonymous_kernels; /* communication with no operation; these are not left out */
};

struct gp_cursor;

/* Collectives that lack a kernel or an operation are omissions only inside `traced`, which is
 * borrowed; with NULL, nowhere. */
struct gp_cursor *gp_cursor_new(const struct gp_source *source, const gp_intervals *traced);

/* A cursor over the source's ranges and marks, with outer ranges before inner ones. */
struct gp_cursor *gp_cursor_new_ranges(const struct gp_source *source);
struct gp_cursor *gp_cursor_new_memory(const struct gp_source *source);

/* Adds the cursor's omissions to `total`, unless that is NULL. They are whole only if it has
 * reached its end. */
void gp_cursor_free(struct gp_cursor *cursor, struct gp_omissions *total);

/* The start of the next event or range; INT64_MAX at the end. */
int64_t gp_cursor_peek(struct gp_cursor *cursor);
bool gp_cursor_next_before(struct gp_cursor *cursor, int64_t until_ns, struct gp_event *event);
static inline bool gp_cursor_next(struct gp_cursor *cursor, struct gp_event *event)
{
    return gp_cursor_next_before(cursor, INT64_MAX, event);
}

/* Most events are compute kernels that simply follow each other, and readers take those in bulk. In
 * a streak, each starts less than GP_STREAK_GAP_NS after the end of the one before, on the same
 * GPU, and ends before any other event starts. */
#define GP_STREAK_GAP_NS (500 * GP_US)
struct gp_streak {
    const struct gp_work *items;
    size_t count;
};

/* Takes up to `most` such kernels that follow the event just given, and end before `until_ns`. They
 * last until the next call. */
struct gp_streak gp_cursor_next_streak(struct gp_cursor *cursor, const struct gp_event *after,
                                       int64_t until_ns, size_t most);

bool gp_cursor_next_range(struct gp_cursor *cursor, struct gp_range *range);
bool gp_cursor_next_memory(struct gp_cursor *cursor, struct gp_memory *memory);

/* Whether it has left out a record so far. */
bool gp_cursor_has_omitted(const struct gp_cursor *cursor);

/* Adds a warning for each kind of omission that there was. */
void gp_omissions_warn(const struct gp_omissions *omissions, bool imported, gp_strings *warnings);

#endif
