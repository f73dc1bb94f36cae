/* Plays recordings in real time. Each rank has the agent's own sender and prober, and so its own
 * connection, and its own thread for clock probes. */
#ifndef GP_LOAD_SEND_H
#define GP_LOAD_SEND_H

#include "proto/key.h"
#include "tests/load/frames.h"

struct delivery {
    int64_t origin_ns;  /* the job's start, on this machine's raw clock */
    int64_t longest_ns; /* for which a frame that was due went unacknowledged */
};

/* The aggregators get equal shares of the ranks. Fails if they do not take everything. */
GP_NODISCARD bool send_recordings(const struct job *job, struct recording *all,
                                  const gp_strings *aggregators, const struct gp_key *key,
                                  struct delivery *out, struct gp_error *err);

#endif
