/* Sorts a file's events into piles, one for each process that it shows. They come in any order,
 * so nothing is joined yet. */
#ifndef GP_IMPORT_HARVEST_H
#define GP_IMPORT_HARVEST_H

#include "aggregator/import/part.h"

struct gp_pile_work {
    int64_t start_ns, end_ns, bytes;
    int64_t correlation, external_id; /* -1 if it has none */
    int64_t launch_ns, thread;        /* found later */
    struct gp_trace_shape shape;
    int64_t operation; /* 1 more than its index among the pile's; 0 if it says of none */
};

struct gp_pile_launch {
    int64_t correlation, start_ns, thread, bytes;
};

struct gp_pile_range {
    int64_t start_ns, end_ns, thread, number, external_id;
    uint32_t name;
    bool is_operator, is_step;
};

struct gp_pile {
    int64_t pid;
    int64_t rank; /* as a merged file gives it; else -1 */
    GP_ARRAY(struct gp_pile_work) work;
    GP_ARRAY(struct gp_pile_launch) launches;
    GP_ARRAY(struct gp_pile_range) ranges;
    GP_ARRAY(struct gp_memory) memory;
    GP_ARRAY(struct gp_trace_operation) operations; /* as kernels describe them */
    GP_ARRAY(struct gp_trace_operation) requests;   /* as the host does, with its times */
};

/* Set the file; zero the rest. */
struct gp_harvest {
    struct gp_trace_file *file;
    struct gp_map piles;
    struct gp_map labelled_ranks; /* by pid */
    bool has_annotations;         /* older traces call them operators */
    bool has_foreign_events;
    gp_bytes scratch;
};

bool gp_harvest_add_event(void *harvest, const struct gp_fields *event, struct gp_error *err);
void gp_harvest_add_listed(void *harvest, const struct gp_fields *item);
void gp_harvest_free(struct gp_harvest *harvest);

/* Empties `from` into `into`. */
void gp_pile_merge(struct gp_pile *into, struct gp_pile *from);
void gp_pile_free(struct gp_pile *pile);

#endif
