/* What ties this host's raw clock to its wall clock: see WallSample in gpuprof.proto. */
#ifndef GP_AGENT_SAMPLES_H
#define GP_AGENT_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gp_wall_sample {
    int64_t raw_ns, ahead_ns;
};

/* All zeroes to begin with. */
struct gp_wall_watch {
    struct gp_wall_sample latest;
    int64_t kept_ns;
};

/* Looks at the wall clock, and gives the samples worth keeping: one now and then or if forced,
 * and one from each side of a step. Call it often, since a step is placed between two calls. */
size_t gp_wall_watch(struct gp_wall_watch *watch, bool force, struct gp_wall_sample out[2]);

#endif
