#include "aggregator/collect/roster.h"

#include "proto/clock.h"

#define SILENCE_NS (60 * GP_SECOND)

/* Agents may be fewer than ranks: only some may be wrapped, or their hosts may not share a folder.
 * One that has not come this long after the first, and once all others have left, never will. */
#define LATECOMER_NS (5 * GP_SECOND)

struct agent {
    int64_t heard_ns;
    size_t count;           /* of the agents that it stands for */
    int64_t short_since_ns; /* it has stood for fewer since then; or 0 */
    bool active;
};

static void set_active(struct gp_roster *roster, struct agent *agent, bool active)
{
    roster->active += (size_t)active - (size_t)agent->active;
    agent->active = active;
}

static size_t count_in(const Gp__Request *request)
{
    return request->from_aggregator ? request->agents_served : 1;
}

void gp_roster_hear(struct gp_roster *roster, const Gp__Request *request, int64_t now_ns)
{
    struct agent *agent =
        gp_map_get(&roster->agents, &request->agent, sizeof request->agent, sizeof *agent);
    /* An aggregator that was started again is idle only until its agents find it. */
    if (count_in(request) >= agent->count)
        agent->short_since_ns = 0;
    else if (!agent->short_since_ns)
        agent->short_since_ns = now_ns;
    bool awaits_agents = agent->short_since_ns && now_ns - agent->short_since_ns < LATECOMER_NS;
    set_active(roster, agent, !request->leaving || awaits_agents);
    agent->heard_ns = now_ns;
    size_t more = count_in(request) - GP_MIN(count_in(request), agent->count);
    agent->count += more;
    roster->arrived += more;
    if (!roster->first_heard_ns && (more || agent->active))
        roster->first_heard_ns = now_ns;
    roster->expected = GP_MAX(roster->expected, request->expected_agents);
}

bool gp_roster_is_news(const struct gp_roster *roster, const Gp__Request *request)
{
    const struct agent *agent =
        gp_map_find(&roster->agents, &request->agent, sizeof request->agent);
    return count_in(request) > (agent ? agent->count : 0);
}

bool gp_roster_has_room(const struct gp_roster *roster, uint64_t agent, size_t most)
{
    return gp_map_count(&roster->agents) < most ||
           gp_map_find(&roster->agents, &agent, sizeof agent);
}

void gp_roster_restart(struct gp_roster *roster)
{
    roster->earlier = 0;
    for (struct agent *agent = gp_map_first(&roster->agents); agent; agent = gp_map_next(agent))
        roster->earlier += agent->active ? 0 : agent->count;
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
           (roster->arrived - roster->earlier >= roster->expected ||
            now_ns - roster->first_heard_ns > LATECOMER_NS);
}

bool gp_roster_is_deserted(const struct gp_roster *roster, int64_t now_ns)
{
    return !roster->first_heard_ns && now_ns - roster->opened_ns > SILENCE_NS;
}
