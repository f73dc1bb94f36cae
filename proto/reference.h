/* The names of clocks, by which a run says whose is its reference. */
#ifndef GP_PROTO_REFERENCE_H
#define GP_PROTO_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

/* Names this process's raw clock: the same until the machine restarts. Never 0. */
uint64_t gp_reference_name(void);

/* Whether the run's aggregator was started on this host, where its lock is sure to be seen. */
bool gp_reference_is_here(const char *run);

#endif
