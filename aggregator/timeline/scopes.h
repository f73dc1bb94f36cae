/* Tells which NVTX ranges were open when a piece of work was launched. It follows the launches
 * through a source, and holds only the latest ranges of each thread. */
#ifndef GP_TIMELINE_SCOPES_H
#define GP_TIMELINE_SCOPES_H

#include "aggregator/timeline/cursor.h"
#include "aggregator/timeline/labels.h"

/* The work that was launched in a range. */
struct gp_launched {
    int64_t count;
    int64_t first_ns, last_ns;      /* when it ran, if there was any */
    int64_t time_ns[GP_MEMORY + 1]; /* by activity; work that ran at once is summed */
};

void gp_launched_add(struct gp_launched *into, const struct gp_launched *more);

static inline int64_t gp_launched_time(const struct gp_launched *work)
{
    return work->time_ns[GP_COMPUTE] + work->time_ns[GP_COMMUNICATION] + work->time_ns[GP_MEMORY];
}

struct gp_scope {
    struct gp_range range;
    /* The innermost range that holds all of it. For a thread that works for the lead thread, as
     * PyTorch's backward pass does, the outermost range's parent is the lead thread's. */
    struct gp_scope *parent;
    struct gp_launched own, all; /* without its inner ranges, and with them */
    bool has_uncounted;
    size_t holders, depth;
};

/* Hears of each range once all its work is known: after its inner ranges, and while its outer ones
 * still exist. Marks are passed over. */
typedef void gp_scope_listener(void *context, const struct gp_scope *scope);

struct gp_scopes;

struct gp_scopes *gp_scopes_new(const struct gp_labels *labels, gp_scope_listener *listener,
                                void *context);

/* Gives the event to the innermost range around its launch, and returns that, or NULL. The range
 * lasts until the next call. */
const struct gp_scope *gp_scopes_attribute(struct gp_scopes *scopes, const struct gp_event *event,
                                           bool counts);

/* Tells the listener of the ranges that are left, and frees everything. */
void gp_scopes_finish(struct gp_scopes *scopes);

#endif
