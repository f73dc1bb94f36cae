/* Hands a format the records that an export holds, one source after another. */
#ifndef GP_OUTPUT_WALK_H
#define GP_OUTPUT_WALK_H

#include "aggregator/output/counters.h"
#include "aggregator/output/export.h"
#include "aggregator/timeline/scopes.h"

/* Where the walk is. It is the first argument of each of a visitor's functions. */
struct gp_walk {
    void *context;
    struct gp_export *what;
    int64_t origin_ns; /* time 0, which is the same whichever part of the run is chosen */
    bool failed;       /* a visitor sets this to end the walk */

    const struct gp_source *source;
    struct gp_labels labels;
    const gp_intervals *steps; /* all of the source's, shown or not */
};

/* For each source they are called in this order. `scope` and `end` may be NULL. */
struct gp_visitor {
    void (*begin)(struct gp_walk *);
    /* `range` is the innermost one that launched the work, or NULL. */
    void (*event)(struct gp_walk *, const struct gp_event *, const char *range);
    gp_scope_listener *scope; /* among the events */
    void (*range)(struct gp_walk *, const struct gp_range *, const char *name);
    void (*gap)(struct gp_walk *, struct gp_interval); /* time that some rank did not trace */
    void (*step)(struct gp_walk *, size_t index);
    void (*point)(struct gp_walk *, const struct gp_point *); /* of a sensor or of memory */
    void (*end)(struct gp_walk *);
};

void gp_export_walk(struct gp_export *what, const struct gp_visitor *visitor, void *context);

/* The start of the run's first record, or the launch of its first work if that is earlier. */
int64_t gp_export_origin(const struct gp_run *run);

#endif
