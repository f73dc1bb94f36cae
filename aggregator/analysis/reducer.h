/* Reduces one source to totals, a window of time after another. Reducers share nothing, so they
 * may read in parallel. */
#ifndef GP_ANALYSIS_REDUCER_H
#define GP_ANALYSIS_REDUCER_H

#include "aggregator/analysis/sweep.h"
#include "aggregator/timeline/cursor.h"

/* One GPU of a source; or its processor, if it has no GPU work. */
struct gp_worker {
    const struct gp_source *source;
    const struct gp_shape_totals *shapes; /* the source's, by id */
    bool is_gpu;
    uint32_t device;
    struct gp_sweep sweep;

    /* Over the matched collectives that it took part in. */
    int64_t meetings, times_last;
    int64_t wait_ns, transfer_ns, caused_wait_ns;
    int64_t certain_caused_wait_ns; /* less what is uncertain, excusable or counted already */
    int64_t fresh_wait_ns;          /* wait_ns, less what is counted already */
    int64_t last_met_ns;            /* the end of its latest wait, even one of no length */
};

struct gp_shape_totals {
    int64_t count, time_ns, shortest_ns, longest_ns, bytes;
};

/* A kernel or MPI call that carried out collectives or messages. */
struct gp_arrival {
    struct gp_worker *worker;
    int64_t start_ns, end_ns;
    bool in_breakdown;                       /* an MPI call beside GPU work is not */
    bool is_request;                         /* it may have ended before it was seen to */
    size_t first_operation, operation_count; /* in its reducer's operations */
};

struct gp_reducer {
    const struct gp_source *source;
    struct gp_cursor *cursor;
    GP_ARRAY(struct gp_worker) workers; /* at least one; they do not move */
    struct gp_shape_totals *shapes;

    /* Of the latest window. */
    GP_ARRAY(struct gp_arrival) arrivals;
    GP_ARRAY(struct gp_call) operations;
    size_t events;

    bool begun, finalised;
    int64_t outside_since_ns; /* the end of its MPI calls so far */
};

void gp_reducer_init(struct gp_reducer *reducer, const struct gp_source *source);

/* Takes in the events that start before until_ns. */
void gp_reducer_read(struct gp_reducer *reducer, int64_t until_ns);

/* Lets go of the cursor, and adds what it passed over to `omissions`. The totals stay. */
void gp_reducer_finish(struct gp_reducer *reducer, struct gp_omissions *omissions);
void gp_reducer_free(struct gp_reducer *reducer);

/* The terms of the breakdown, as docs/metrics.md defines them. */
struct gp_breakdown {
    int64_t span_ns, compute_ns, comm_ns, overlap_ns, exposed_comm_ns, exposed_memory_ns, idle_ns;
    int64_t transferring_ns, hidden_transfer_ns;
};
struct gp_breakdown gp_worker_breakdown(const struct gp_worker *worker);

#endif
