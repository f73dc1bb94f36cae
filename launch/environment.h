/* The variables that load the tracer into the program. */
#ifndef GP_LAUNCH_ENVIRONMENT_H
#define GP_LAUNCH_ENVIRONMENT_H

#include "proto/array.h"

enum {
    GP_ENVIRONMENT_RING_MIB = 24 /* unless the user says */
};

/* Plans the settings, each "NAME=value", without making them. `notices` gains anything of the
 * user's that they displace. If the tracer `waits`, it starts with tracing off. Fails if the
 * tracer is missing. */
GP_NODISCARD bool gp_environment_plan(const char *socket_name, int64_t ring_bytes, bool waits,
                                      gp_strings *settings, gp_strings *notices,
                                      struct gp_error *err);

#endif
