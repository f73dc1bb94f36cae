/* One GPU of a source; or its processor, if it has no GPU work. It sweeps all its intervals, and
 * keeps the time that is covered. */
#ifndef GP_ANALYSIS_WORKER_H
#define GP_ANALYSIS_WORKER_H

#include "aggregator/analysis/attendance.h"
#include "aggregator/analysis/company.h"
#include "aggregator/analysis/replay/track.h"
#include "aggregator/analysis/sweep.h"

/* How long a process runs on a GPU before the driver moves on to the next, on an H100 or H200. */
#define GP_TURN_NS (2300 * GP_US)

/* Running totals of what a worker has started. */
struct gp_history {
    int64_t unmatched_ns; /* communication in which nothing tells how long it waited */
    uint64_t signature;   /* the sum of its compute kernels' keys */
};

/* What lateness.c keeps for each worker. */
struct gp_lateness {
    /* The others' waits for it, less what is uncertain, excusable or counted already. */
    int64_t caused_ns, passed_on_ns;
    int64_t busy_ns;   /* of caused_ns: while it did more compute than they had */
    int64_t lone_ns;   /* of caused_ns: while all the others were there */
    int64_t slow_ns;   /* of busy_ns: with the same kernels as they ran */
    int64_t behind_ns; /* likewise, but after the median arrival, even where another was last */
    int64_t met_steps, late_steps;

    int64_t fresh_wait_ns;   /* its own waits, less what is counted already */
    int64_t exposed_wait_ns; /* and less what compute hid */

    int64_t last_met_ns; /* the end of its latest wait, even one of no length */
    int64_t delayed_ns;  /* by all its waits so far */
    struct gp_map partings;
    struct gp_parting *latest_parting;
    struct gp_interval step;
    int64_t in_step_ns;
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
    struct gp_interval extent; /* known once it has finished */
    gp_intervals cycles; /* if it has these, its span is theirs: its work in each imported cycle */
    const gp_intervals *all_steps;
    gp_intervals steps;                 /* borrowed: those that are broken down, */
    struct gp_step_totals *step_totals; /* and their totals */

    /* Over the matched collectives that it took part in. */
    int64_t meetings, times_last;
    int64_t wait_ns, transfer_ns, caused_wait_ns;
    struct gp_lateness lateness;
    GP_ARRAY(struct gp_attendance) attendances; /* of the latest window, in order of time */

    int64_t computed_ns, computing_until_ns; /* the union of its compute so far, and its end */
    int64_t swept_compute_ns;

    int64_t gaps_ns, stalls, longest_stall_ns;
    int64_t aside_ns; /* in MPI calls of other threads than the first to make one */
    struct gp_company company;
    struct gp_track track;
    struct gp_history history;
};

/* Adds its attendances to its sweep, track and lane, and fills in their computed_ns. */
void gp_worker_attend(struct gp_worker *worker);

void gp_worker_advance(struct gp_worker *worker, int64_t until_ns);

/* With `in_steps`, a GPU is idle in a step before its first work and after its last. */
void gp_worker_finish(struct gp_worker *worker, bool in_steps);

void gp_worker_free(struct gp_worker *worker);

struct gp_breakdown gp_worker_breakdown(const struct gp_worker *worker);

#endif
