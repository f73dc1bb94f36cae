/* The aggregator: takes frames from agents, stores them, and acknowledges what it has written.
 * It analyses nothing. */
#ifndef GP_COLLECT_COLLECTOR_H
#define GP_COLLECT_COLLECTOR_H

#include <signal.h>
#include <stdint.h>

#include "proto/error.h"

struct gp_collector_settings {
    const char *folder;
    const char *address;  /* HOST:PORT; NULL for any, or for the port of a killed one */
    bool local;           /* with no address: only this host's agents are to come */
    const char *key_file; /* made if missing; NULL for a key that lasts as long as the run */
    int64_t share;        /* 0 for a run's first aggregator; a further one joins that */
    bool claimed;         /* an agent has claimed the folder and started us; we then work quietly */
    int64_t max_processes; /* of sources, and of agents; each costs memory to the end */
    const char *notice;    /* for the user, once it has started; or NULL */
    const volatile sig_atomic_t *stop;
};

/* Makes a new run, or carries on with one whose aggregator was killed.
 * Returns when the agents have all left or timed out, or *stop is set. One that an agent
 * started stops only once no agent is at work. */
GP_NODISCARD bool gp_collector_run(const struct gp_collector_settings *settings,
                                   struct gp_error *err);

#endif
