/* How far a process has got on each communicator, so that a reader can tell who waits for whom.
 * A line's standing is sent only once it has stood still, so a healthy job sends next to none.
 * All zeroes has seen nothing. Times are on the process's raw clock. */
#ifndef GP_AGENT_STANDINGS_H
#define GP_AGENT_STANDINGS_H

#include "agent/ring.h"
#include "proto/map.h"

struct gp_standings {
    struct gp_map lines;
    struct gp_map kernels; /* by correlation: the operations whose kernel is still to end */
    int64_t now_ns;        /* the caller keeps this up to date */
    int64_t polled_ns;     /* when an MPI request was last waited for or polled */
    uint64_t dropped[GP_LANE_COUNT];
    bool suspect; /* something may be stalled; the caller clears this */
};

void gp_standings_add_call(struct gp_standings *standings, const struct gp_call *call);
void gp_standings_add_work(struct gp_standings *standings, const struct gp_ring_work *work);

/* Reads the ring's board, and appends what is due to a packed Status message. */
void gp_standings_pack(struct gp_standings *standings, struct gp_ring *ring, bool ended,
                       gp_bytes *status);

void gp_standings_free(struct gp_standings *standings);

#endif
