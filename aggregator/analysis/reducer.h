/* Reduces one source to totals, a window of time after another. Reducers
 * may read in parallel. */
#ifndef GP_ANALYSIS_REDUCER_H
#define GP_ANALYSIS_REDUCER_H

#include "aggregator/analysis/pattern.h"
#include "aggregator/analysis/worker.h"
#include "aggregator/steps/cover.h"

/* A kernel or MPI call that carried out collectives or messages. */
struct gp_arrival {
    struct gp_worker *worker;
    int64_t start_ns, end_ns;
    int64_t computed_ns; /* by its worker before it */
    struct gp_history history;
    int64_t clock_error_ns, turns_ns; /* the second: a round of them on its GPU, if shared */
    int32_t node;                     /* of its worker's track */
    bool in_breakdown;                /* an MPI call beside GPU work is not */
    bool is_request;                  /* it may have ended before it was seen to */
    bool covered;
    uint32_t first_operation, operation_count; /* in its reducer's operations */
    uint32_t attendance;                       /* among its worker's, once its meeting is settled */
};

struct gp_reducer {
    const struct gp_source *source;
    struct gp_cursor *cursor;
    GP_ARRAY(struct gp_worker) workers; /* at least one; they do not move */
    struct gp_shape_totals *shapes;
    const struct gp_cover *cover;
    struct gp_pattern *pattern; /* for the source that leads the steps; else NULL */

    /* Of the latest window. */
    GP_ARRAY(struct gp_arrival) arrivals;
    GP_ARRAY(struct gp_call) operations;
    struct {
        size_t events, nodes; /* the second are all those of its tracks so far */
        int64_t next_ns;      /* the start of its next event */
        bool replayable;      /* its tracks have the least that a replay needs */
    } window;

    bool begun, finalised;
    int64_t first_thread;
    int64_t outside_since_ns; /* the end of its MPI calls so far */
};

/* `durations` maps kernels' names to the gp_durations that all reducers share. Only the source's
 * owner may go on to read it. */
void gp_reducer_init(struct gp_reducer *reducer, const struct gp_source *source,
                     const struct gp_cover *cover, struct gp_map *durations);

/* Takes in the events that start before until_ns. */
void gp_reducer_read(struct gp_reducer *reducer, int64_t until_ns);

/* Once its workers have their attendances: sweeps up to that time. */
void gp_reducer_sweep(struct gp_reducer *reducer, int64_t until_ns, bool ends_tracks);

/* Lets go of the cursor, and adds what it passed over to `omissions`. The totals stay. */
void gp_reducer_finish(struct gp_reducer *reducer, struct gp_omissions *omissions);
void gp_reducer_free(struct gp_reducer *reducer);

#endif
