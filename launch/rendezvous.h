/* How the agents of a job find their run folder and their aggregator.
 *
 * Each tries RUN, RUN-2, RUN-3 and so on, and takes the first that is free or already the job's.
 * The one that claims a free folder starts the aggregator, which publishes its addresses there. */
#ifndef GP_LAUNCH_RENDEZVOUS_H
#define GP_LAUNCH_RENDEZVOUS_H

#include <limits.h>

#include "agent/drainer.h"
#include "launch/shares.h"

/* The caller sets the first seven and zeroes the rest. */
struct gp_rendezvous {
    struct gp_launcher launcher;
    const char *output;           /* NULL for the launcher's name */
    const char *aggregator, *key; /* NULL, unless the user names aggregators */
    bool awaits_key;              /* that aggregator may start later, and make its key then */
    const char *metrics;          /* where the aggregator is to serve them, or NULL */
    int64_t aggregators;          /* how many are to share the job; 0 for as many as it needs */

    char claimed[PATH_MAX];  /* the folder, if this agent has claimed it */
    pid_t started;           /* the latest aggregator that it has started */
    struct gp_error failure; /* why the search is over with nothing found */

    char *base, *claim;
    struct gp_share share;
    unsigned passed_over, revivals;
    int64_t waiting_since_ns, pulse, revived_ns, share_awaited_ns, ignored_since_ns, asked_ns;
    uint64_t contact_hash;
};

/* Whether the user's options make sense together. */
GP_NODISCARD bool gp_rendezvous_check(const struct gp_rendezvous *rendezvous, struct gp_error *err);

/* A search function for the drainer; `state` is a struct gp_rendezvous. It does not wait. */
void gp_rendezvous_search(void *state, struct gp_search *result);

/* For when the aggregator of `run` does not answer. If it has died and it falls to this agent,
 * starts another. Gives the contact if that has changed. */
void gp_rendezvous_search_again(void *state, const char *run, struct gp_search *result);

#endif
