/* What one worker did, step by step and moment by moment, in cells that are laid out beforehand. */
#ifndef GP_SCENE_LANE_H
#define GP_SCENE_LANE_H

#include "aggregator/analysis/attendance.h"
#include "aggregator/analysis/sweep.h"
#include "aggregator/team/parcel.h"

struct gp_source;

enum gp_figure {
    GP_FIGURE_TIME,
    GP_FIGURE_COMPUTE,
    GP_FIGURE_COMM,
    GP_FIGURE_EXPOSED_COMM,
    GP_FIGURE_EXPOSED_MEMORY,
    GP_FIGURE_IDLE,
    GP_FIGURE_WAIT, /* from here, of matched collectives */
    GP_FIGURE_TRANSFER,
    GP_FIGURE_CAUSED_WAIT,
    GP_FIGURES,
};

/* Sums over some steps of some workers, which add to it from several threads. */
struct gp_step_cell {
    _Atomic int64_t steps, meetings, ns[GP_FIGURES];
};

/* For one worker in one step; NaN if it is unknown. */
double gp_step_cell_mean(const struct gp_step_cell *cell, enum gp_figure figure);

/* The first two exclude each other, and so do the last three. */
enum gp_state {
    GP_STATE_COMPUTE,
    GP_STATE_COPY,
    GP_STATE_TRANSFER,
    GP_STATE_WAIT,
    GP_STATE_UNMATCHED,
    GP_STATES,
};

struct gp_bin {
    int64_t ns[GP_STATES];
};

/* A stretch of the timeline, in bins of equal length. */
struct gp_strip {
    const char *purpose;           /* "all", "typical", "slowest" or "middle" */
    size_t first_step, step_count; /* from 0; the count is 0 if it is not of steps */
    int64_t start_ns, bin_ns;
    size_t first_bin, bin_count; /* in each lane's bins */
};

typedef GP_ARRAY(struct gp_strip) gp_strips;

/* It borrows what it points to. All zeroes is a lane that keeps nothing. */
struct gp_lane {
    const struct gp_source *source;
    bool is_gpu;
    uint32_t device;
    struct gp_interval lived; /* empty if it did no work */

    gp_intervals steps;
    size_t steps_per_cell;
    struct gp_step_cell *cells;
    size_t step; /* the one being swept, */
    struct gp_layer_times in_step;

    gp_strips strips;
    struct gp_bin *bins;
    /* Communication that is no transfer turns out to be waiting only when the last rank comes. */
    gp_intervals undecided, waits;
};

/* These layers lasted for this time. Calls come in order of time. */
void gp_lane_add(struct gp_lane *lane, unsigned layers, int64_t start_ns, int64_t end_ns);

void gp_lane_attend(struct gp_lane *lane, const struct gp_attendance *attendance);
void gp_lane_finish(struct gp_lane *lane, struct gp_interval lived);
void gp_lane_carry(struct gp_parcel *parcel, struct gp_lane *lane); /* one with its own cells */
void gp_lane_free(struct gp_lane *lane);

#endif
