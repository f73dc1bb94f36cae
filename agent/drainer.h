/* The agent's working half. It runs in a detached process, so that neither its own faults nor the
 * launcher's SIGKILL take the other along, and it outlives the job for as long as it has work. */
#ifndef GP_AGENT_DRAINER_H
#define GP_AGENT_DRAINER_H

#include "agent/vault.h"
#include "proto/clock.h"
#include "proto/connection.h"

/* After the program's end, what is unacknowledged goes to the spool by this time. */
#define GP_DRAINER_PATIENCE_NS (1500 * GP_MS)

/* The drainer's messages to the wrapper: one of these bytes, then text. */
enum gp_drainer_news {
    GP_NEWS_NOTICE = 'N', /* to show the user */
    GP_NEWS_RUN = 'R',    /* the run's folder */
    GP_NEWS_LAST = 'L',   /* the run is complete, and no other agent is left to say so */
    GP_NEWS_DONE = 'D',   /* there is nothing more to wait for */
};

/* One look for the aggregator. */
struct gp_search {
    bool over;                 /* found, or never will be */
    struct gp_contact contact; /* has addresses if found */
    char *run;                 /* the folder, if that is known */
    gp_strings notices;
};

struct gp_drainer_settings {
    int listener; /* from gp_guests_listen() */
    int wrapper;  /* a SOCK_SEQPACKET socket, which the wrapper shuts when the program has ended */
    struct gp_vault vault;
    uint64_t agent;     /* the same for each of an agent's drainers */
    uint32_t handovers; /* how many of them have died */
    struct gp_job job;
    struct gp_sampler_settings sampling;
    uint32_t expected_agents;
    const char *spool_parent;
    size_t spool_limit_bytes;
    /* Called until it says that the search is over. The drainer owns what it fills in. */
    void (*search)(void *state, struct gp_search *result);
    /* Called while an aggregator that was found does not answer. Fills in a new contact, if any. */
    void (*search_again)(void *state, const char *run, struct gp_search *result);
    void *search_state;
};

/* Where the drainer that follows so many deaths puts its spool. The caller frees it. */
char *gp_drainer_name_spool(const struct gp_drainer_settings *settings, uint32_t handovers);

/* Returns when every guest has ended, and its frames are delivered or in the spool. */
void gp_drainer_run(const struct gp_drainer_settings *settings);

#endif
