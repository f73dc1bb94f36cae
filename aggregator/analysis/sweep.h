/* Unites intervals of several layers, and measures how long each combination of layers lasted.
 * It holds only the intervals that it has not yet swept past. All zeroes is an empty sweep. */
#ifndef GP_ANALYSIS_SWEEP_H
#define GP_ANALYSIS_SWEEP_H

#include "proto/array.h"

enum gp_layer {
    GP_LAYER_COMPUTE = 1,
    GP_LAYER_COMMUNICATION = 2,
    GP_LAYER_MEMORY = 4,
    GP_LAYER_TRANSFER = 8, /* the part of communication that is not waiting */
};

enum {
    GP_LAYER_COUNT = 4
};

struct gp_interval {
    int64_t start_ns, end_ns;
};

struct gp_sweep {
    struct gp_sweep_layer {
        GP_ARRAY(struct gp_interval) intervals;
        bool disordered;
    } layers[GP_LAYER_COUNT];
    bool used;
    int64_t first_ns, last_ns; /* of all intervals, if it is used */
    int64_t time_ns[1 << GP_LAYER_COUNT];
};

/* Intervals may come in any order, but none may start before a time already swept past. */
void gp_sweep_add(struct gp_sweep *sweep, enum gp_layer layer, int64_t start_ns, int64_t end_ns);
void gp_sweep_advance(struct gp_sweep *sweep, int64_t until_ns);
void gp_sweep_free(struct gp_sweep *sweep);

/* The time swept with all the layers of `with`, which is not 0, and none of `without`. */
int64_t gp_sweep_time(const struct gp_sweep *sweep, unsigned with, unsigned without);

#endif
