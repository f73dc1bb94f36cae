/* The stretches of time in which a process is traced. */
#ifndef GP_AGENT_WINDOWS_H
#define GP_AGENT_WINDOWS_H

#include "agent/ring.h"
#include "proto/array.h"

/* All zeroes traces everything. */
struct gp_schedule {
    int64_t origin_ns; /* the run's start, which all its agents share */
    int64_t delay_ns;
    int64_t duration_ns; /* 0 for no end */
    int64_t every_ns;    /* 0 for one window */
};

bool gp_schedule_has_windows(const struct gp_schedule *schedule);

/* Whether a tracer should be at work now. It starts before a window, and stops a little after. */
bool gp_schedule_wants(const struct gp_schedule *schedule, int64_t now_ns);

/* Of one process. All zeroes to begin with. */
struct gp_windows {
    uint32_t count;
    bool open;
    int64_t start_ns, end_ns; /* of the latest; while it is open, its planned end */
    int64_t wanted_since_ns;
};

/* Adds the latest window to a packed Definitions message. */
void gp_windows_define(const struct gp_windows *windows, bool scheduled, gp_bytes *definitions);

/* Sets what the ring wants, and adds the windows that have opened or closed to `definitions`, a
 * packed Definitions message. Times are on the process's clock. Call it often. */
void gp_windows_follow(struct gp_windows *windows, const struct gp_schedule *schedule,
                       int64_t now_ns, struct gp_ring *ring, gp_bytes *definitions);

#endif
