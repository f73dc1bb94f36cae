/* Unites intervals of several layers, and measures how long each combination of layers lasted.
 * It holds only the intervals that it has not yet swept past. All zeroes is an empty sweep. */
#ifndef GP_ANALYSIS_SWEEP_H
#define GP_ANALYSIS_SWEEP_H

#include "proto/intervals.h"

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
void gp_sweep_add(struct gp_sweep *sweep, enum gp_layer layer, int64_t start_ns, int64_t end_ns);
/* Gives the times since the sweep last advanced. */
struct gp_layer_times gp_sweep_advance(struct gp_sweep *sweep, int64_t until_ns);
/* How much of this time, which has not been swept, is in a layer whose intervals came in order. */
int64_t gp_sweep_measure(const struct gp_sweep *sweep, enum gp_layer layer, int64_t start_ns,
                         int64_t end_ns);
void gp_sweep_free(struct gp_sweep *sweep);

void gp_layer_times_add(struct gp_layer_times *into, const struct gp_layer_times *more);

/* The time with all the layers of `with`, which is not 0, and none of `without`. */
int64_t gp_layer_times_sum(const struct gp_layer_times *times, unsigned with, unsigned without);

#endif
