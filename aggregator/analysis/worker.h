/* One GPU of a source; or its processor, if it has no GPU work. It sweeps all its intervals, and
 * keeps the time that is covered. */
#ifndef GP_ANALYSIS_WORKER_H
#define GP_ANALYSIS_WORKER_H

#include "aggregator/analysis/sweep.h"
#include "aggregator/timeline/source.h"

struct gp_shape_totals {
    int64_t count, time_ns, shortest_ns, longest_ns, bytes;
};

/* The terms of the breakdown, as docs/metrics.md defines them. */
struct gp_breakdown {
    int64_t span_ns, compute_ns, comm_ns, overlap_ns, exposed_comm_ns, exposed_memory_ns, idle_ns;
    int64_t transferring_ns, hidden_transfer_ns;
};

/* One step, summed over the workers that lived in it. They add to it from several threads. */
struct gp_step_totals {
    _Atomic int64_t workers, span_ns, compute_ns, comm_ns, exposed_comm_ns, exposed_memory_ns;
};

struct gp_worker {
    const struct gp_source *source;
    const struct gp_shape_totals *shapes; /* the source's, by id */
    bool is_gpu;
    uint32_t device;
    struct gp_sweep sweep;
    int64_t swept_ns;

    const gp_intervals *covered;
    struct gp_layer_times times;
    struct gp_interval extent;          /* known once it has finished */
    gp_intervals steps;                 /* borrowed: those that are broken down, */
    struct gp_step_totals *step_totals; /* and their totals */

    /* Over the matched collectives that it took part in. */
    int64_t meetings, times_last;
    int64_t wait_ns, transfer_ns, caused_wait_ns;
    int64_t certain_caused_wait_ns; /* less what is uncertain, excusable or counted already */
    int64_t fresh_wait_ns;          /* wait_ns, less what is counted already */
    int64_t last_met_ns;            /* the end of its latest wait, even one of no length */
};

void gp_worker_advance(struct gp_worker *worker, int64_t until_ns);

/* With `in_steps`, a GPU is idle in a step before its first work and after its last. */
void gp_worker_finish(struct gp_worker *worker, bool in_steps);

struct gp_breakdown gp_worker_breakdown(const struct gp_worker *worker);

#endif
