/* How a large job's agents are shared out among aggregators. Each takes a block of neighbours, and
 * is started by the first of them. The block of the agent that claimed the run has share 0, the
 * run's first aggregator. */
#ifndef GP_LAUNCH_SHARES_H
#define GP_LAUNCH_SHARES_H

#include "launch/launcher.h"
#include "proto/error.h"

struct gp_share {
    int64_t number;
    bool starts_it; /* never so for share 0 */
    bool optional;  /* the first aggregator could hold the whole job */
};

/* By the agent that has claimed the run. With 0 aggregators wanted, it chooses how many. */
void gp_shares_publish(const char *run, const struct gp_launcher *launcher, int64_t wanted);
struct gp_share gp_shares_find(const char *run, const struct gp_launcher *launcher);

/* Starts the aggregator of a share, and notes that this agent did. *pid is its process. */
GP_NODISCARD bool gp_shares_start(const char *run, const struct gp_launcher *launcher,
                                  int64_t share, const char *metrics, pid_t *pid,
                                  struct gp_error *err);

/* The share whose aggregator this agent has started; -1 if there is none. */
int64_t gp_shares_find_hosted(const char *run, const struct gp_launcher *launcher);

#endif
