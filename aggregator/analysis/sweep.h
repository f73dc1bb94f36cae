/* Unites intervals of several layers, and measures how long each combination of layers lasted.
 * It holds only the intervals that it has not yet swept past. All zeroes is an empty sweep. */
#ifndef GP_ANALYSIS_SWEEP_H
#define GP_ANALYSIS_SWEEP_H

#include "proto/intervals.h"
#include "proto/record.h"

enum gp_layer {
    GP_LAYER_COMPUTE = 1,
    GP_LAYER_COMMUNICATION = 2,
    GP_LAYER_MEMORY = 4,
    GP_LAYER_TRANSFER = 8, /* the part of communication that is not waiting */
};

enum {
    GP_LAYER_COUNT = 4
};

/* How long each combination of layers lasted. */
struct gp_layer_times {
    int64_t ns[1 << GP_LAYER_COUNT];
};

struct gp_sweep {
    struct gp_sweep_layer {
        gp_intervals intervals;
        size_t passed; /* the first of them, which are yet to be removed */
        bool disordered;
    } layers[GP_LAYER_COUNT];
    struct gp_lane *lane; /* is told all that is swept; NULL unless a scene is wanted */
    bool used;
    int64_t first_ns, last_ns; /* of all intervals, if it is used */
};

/* Intervals may come in any order, but none may start before a time already swept past. */
static inline void gp_sweep_add(struct gp_sweep *sweep, enum gp_layer which, int64_t start_ns,
                                int64_t end_ns)
{
    struct gp_sweep_layer *layer = &sweep->layers[__builtin_ctz(which)];
    size_t count = layer->intervals.count;
    struct gp_interval *last = count > layer->passed ? &layer->intervals.items[count - 1] : NULL;
    sweep->first_ns = sweep->used ? GP_MIN(sweep->first_ns, start_ns) : start_ns;
    sweep->last_ns = sweep->used ? GP_MAX(sweep->last_ns, end_ns) : end_ns;
    sweep->used = true;
    if (end_ns <= start_ns)
        return;
    if (last && start_ns >= last->start_ns && start_ns <= last->end_ns) {
        last->end_ns = GP_MAX(last->end_ns, end_ns);
        return;
    }
    layer->disordered |= last && start_ns < last->start_ns;
    GP_PUSH(layer->intervals) = (struct gp_interval){start_ns, end_ns};
}

/* Kernels in order, none of which starts before the end of any compute so far. */
void gp_sweep_add_compute(struct gp_sweep *sweep, const struct gp_work *kernels, size_t count);

/* Gives the times since the sweep last advanced. */
struct gp_layer_times gp_sweep_advance(struct gp_sweep *sweep, int64_t until_ns);
void gp_sweep_free(struct gp_sweep *sweep);

/* Measures what is not yet swept of a layer whose intervals came in order. It lasts until that
 * layer changes. */
struct gp_sweep_gauge {
    const struct gp_sweep_layer *layer;
    size_t next;
    int64_t total_ns;
};

struct gp_sweep_gauge gp_sweep_gauge(const struct gp_sweep *sweep, enum gp_layer layer);
/* How much lies before this time. Times must not go back. */
int64_t gp_sweep_measure(struct gp_sweep_gauge *gauge, int64_t until_ns);

void gp_layer_times_add(struct gp_layer_times *into, const struct gp_layer_times *more);

/* The time with all the layers of `with`, which is not 0, and none of `without`. */
int64_t gp_layer_times_sum(const struct gp_layer_times *times, unsigned with, unsigned without);

/* The terms of the breakdown, as docs/metrics.md defines them. */
struct gp_breakdown {
    int64_t span_ns, compute_ns, comm_ns, overlap_ns, exposed_comm_ns, exposed_memory_ns, idle_ns;
    int64_t transferring_ns, hidden_transfer_ns;
    int64_t exposed_transfer_ns, exposed_wait_ns, exposed_unmatched_ns; /* these add up, */
    int64_t gaps_ns, stalls_ns;                                         /* and so do these */
};

/* Leaves the terms that need more than layers, from exposed_transfer_ns on, at 0. */
struct gp_breakdown gp_layer_times_break_down(const struct gp_layer_times *times, int64_t span_ns);

#endif
