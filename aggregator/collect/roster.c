#include "aggregator/collect/roster.h"

#include "proto/clock.h"

#define SILENCE_NS (60 * GP_SECOND)

/* Agents may be fewer than ranks: only some may be wrapped, or their hosts may not share a folder.
 * One that has not come this long after the first, and once all others have left, never will. */
#define LATECOMER_NS (5 * GP_SECOND)

struct agent {
    int64_t heard_ns;
    bool active;
};

static void set_active(struct gp_roster *roster, struct agent *agent, bool active)
{
    roster->active += (size_t)active - (size_t)agent->active;
    agent->active = active;
}

void gp_roster_hear(struct gp_roster *roster, uint64_t id, size_t expected, bool leaving,
                    int64_t now_ns)
{
    struct agent *agent = gp_map_get(&roster->agents, &id, sizeof id, sizeof *agent);
    set_active(roster, agent, !leaving);
    agent->heard_ns = now_ns;
    if (!roster->first_heard_ns)
        roster->first_heard_ns = now_ns;
    roster->expected = GP_MAX(roster->expected, expected);
}

bool gp_roster_knows(const struct gp_roster *roster, uint64_t agent)
{
    return gp_map_find(&roster->agents, &agent, sizeof agent) != NULL;
}

bool gp_roster_has_room(const struct gp_roster *roster, uint64_t agent, size_t most)
{
    return gp_map_count(&roster->agents) < most || gp_roster_knows(roster, agent);
}

void gp_roster_restart(struct gp_roster *roster)
{
    roster->earlier = gp_map_count(&roster->agents) - roster->active;
    roster->expected = 0;
    roster->first_heard_ns = 0;
}

void gp_roster_forgive(struct gp_roster *roster, int64_t stall_ns)
{
    roster->opened_ns += stall_ns;
    for (struct agent *agent = gp_map_first(&roster->agents); agent; agent = gp_map_next(agent))
        agent->heard_ns += stall_ns;
}

void gp_roster_expire(struct gp_roster *roster, int64_t now_ns)
{
    for (struct agent *agent = gp_map_first(&roster->agents); agent; agent = gp_map_next(agent))
        if (now_ns - agent->heard_ns > SILENCE_NS)
            set_active(roster, agent, false);
}

bool gp_roster_is_finished(const struct gp_roster *roster, int64_t now_ns)
{
    return roster->first_heard_ns && !roster->active &&
           (gp_map_count(&roster->agents) - roster->earlier >= roster->expected ||
            now_ns - roster->first_heard_ns > LATECOMER_NS);
}

bool gp_roster_is_deserted(const struct gp_roster *roster, int64_t now_ns)
{
    return !roster->first_heard_ns && now_ns - roster->opened_ns > SILENCE_NS;
}
