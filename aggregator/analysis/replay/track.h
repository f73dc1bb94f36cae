/* The dependencies of one worker, as they were recorded. Its compute and copies form a main line,
 * from which each collective forks, and which some of them join again. Between those points the
 * line is only a sum, so a track grows with the collectives and not with the kernels.
 * docs/whatif.md gives the rules. */
#ifndef GP_REPLAY_TRACK_H
#define GP_REPLAY_TRACK_H

#include "aggregator/timeline/cursor.h"
#include "proto/clock.h"

/* An idle time this long is the host's stall; a shorter one is a gap between launches. */
#define GP_STALL_NS GP_MS

#define GP_NO_NODE (-1)

/* A delay may take a step to reach all ranks, so a replay of only the first would miss most of it.
 */
#define GP_TRACK_LEAST_SPANS 2

enum gp_spending {
    GP_SPENT_COMPUTING,
    GP_SPENT_COPYING,
    GP_SPENT_IN_GAPS,
    GP_SPENT_STALLED,
    GP_SPENDINGS,
};

/* A point on the main line. */
struct gp_mark {
    int64_t at_ns, spent_ns[GP_SPENDINGS];
    int32_t join; /* the latest before it */
};

enum gp_node_kind {
    GP_NODE_FORK,  /* communication, which was ready at its mark */
    GP_NODE_JOIN,  /* the main line waited at its mark */
    GP_NODE_OPEN,  /* a span that is to be measured begins at its mark, */
    GP_NODE_CLOSE, /* or ends */
};

struct gp_node {
    struct gp_mark mark;
    int64_t start_ns, end_ns; /* a join ends when the main line went on */
    int64_t transfer_ns; /* a fork's, after its meeting's last arrival; -1 if it did not wait */
    int32_t before;      /* a fork's predecessor on its stream; a join's first fork */
    int32_t next_joined; /* the next fork of its join */
    int32_t meeting;
    uint8_t kind;
};

struct gp_track_stream {
    uint32_t id;
    int32_t latest;
};

struct gp_track_launch {
    int64_t correlation;
    struct gp_mark ended;
};

struct gp_track {
    GP_ARRAY(struct gp_node) nodes; /* in order of their start */
    size_t spans_done;

    gp_intervals spans; /* borrowed */
    int64_t turn_ns;    /* for which a shared GPU may hold back a kernel that is ready */
    bool trims;         /* each span is cut to its work */
    bool begun, open, ended;
    int64_t forks_end_ns;  /* the latest so far */
    int64_t computed_ns;   /* likewise the end of compute; from there to `done` only copies run */
    int64_t cut_ns;        /* idling before this may have a cause that was not recorded */
    struct gp_mark done;   /* the end of the main line so far */
    struct gp_mark rested; /* where it was when the GPU last had no work left */
    int32_t joinable;      /* the first of the forks that have ended and are not joined */
    GP_ARRAY(int32_t) running;
    uint32_t compute_stream; /* of the latest compute */
    gp_intervals aside;      /* copies that are off the main line, until that has passed them */
    GP_ARRAY(struct gp_track_stream) streams;
    GP_ARRAY(struct gp_track_launch) launches; /* the latest that ran beside communication */
};

/* Nothing is known of the worker before `known_ns`. */
void gp_track_init(struct gp_track *track, gp_intervals spans, int64_t known_ns, int64_t turn_ns,
                   bool trims);

/* Events must come in order of their start. A processor's compute is an event with no shape. The
 * second returns its node. */
void gp_track_work(struct gp_track *track, const struct gp_event *event);
int32_t gp_track_communication(struct gp_track *track, const struct gp_event *event);

/* A call of the host, where what is measured runs from a GPU's first work to its last. Its work so
 * far ends at `worked_ns`. */
int32_t gp_track_host_call(struct gp_track *track, const struct gp_event *event, int64_t worked_ns);

/* Records no more. Spans that end by then are whole, and with `closing` an open one ends there. */
void gp_track_end(struct gp_track *track, int64_t at_ns, bool closing);

/* Makes all spans whole, for a worker of which nothing is known after this time. */
void gp_track_run_out(struct gp_track *track, int64_t known_ns);

void gp_track_free(struct gp_track *track);

#endif
