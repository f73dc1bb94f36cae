/* Which agents are at work, and so when a run is over. */
#ifndef GP_COLLECT_ROSTER_H
#define GP_COLLECT_ROSTER_H

#include "proto/gpuprof.pb-c.h"
#include "proto/map.h"

/* Set opened_ns and zero the rest. */
struct gp_roster {
    int64_t opened_ns;
    struct gp_map agents;
    size_t active;                     /* a further aggregator counts as one here, */
    size_t arrived, expected, earlier; /* and as its agents here */
    int64_t first_heard_ns;
};

void gp_roster_hear(struct gp_roster *roster, const Gp__Request *request, int64_t now_ns);

/* Whether the request tells of an agent that has not been heard of before. */
bool gp_roster_is_news(const struct gp_roster *roster, const Gp__Request *request);

/* Whether the agent is known already, or fewer than so many are. */
bool gp_roster_has_room(const struct gp_roster *roster, uint64_t agent, size_t most);

/* A new set of agents is coming, so those that have left no longer count towards the expected. */
void gp_roster_restart(struct gp_roster *roster);

/* The aggregator itself was not listening for so long, and that is no agent's silence. */
void gp_roster_forgive(struct gp_roster *roster, int64_t stall_ns);

/* Gives up on agents that have long been silent. */
void gp_roster_expire(struct gp_roster *roster, int64_t now_ns);

/* No agent is at work, and none is likely to come. */
bool gp_roster_is_finished(const struct gp_roster *roster, int64_t now_ns);

/* No agent has come, in more time than a job that started the aggregator would need. */
bool gp_roster_is_deserted(const struct gp_roster *roster, int64_t now_ns);

#endif
