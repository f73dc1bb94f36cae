#include "aggregator/analysis/pass.h"

#include "aggregator/analysis/handoff.h"
#include "aggregator/analysis/joiner.h"
#include "proto/progress.h"

/* A window's length follows the run's density, so that it holds about this many events. Each source
 * needs enough of them to be worth bringing its state into the cache. */
#define LEAST_WINDOW_EVENTS 200000
#define MOST_WINDOW_EVENTS 4000000
#define WINDOW_EVENTS_OF_A_SOURCE 2500
#define SHORTEST_WINDOW_NS GP_MS
#define LONGEST_WINDOW_NS (500 * GP_MS)

/* What the leader decides once a window is read. */
struct orders {
    int64_t next_until_ns; /* INT64_MAX if nothing is left */
    bool ends_tracks;
    bool is_busy; /* the window is worth several threads */
};

struct pass {
    struct gp_profile *profile;
    struct gp_joiner joiner;
    size_t most_nodes; /* SIZE_MAX once the tracks are ended */
    int64_t length_ns;
    struct orders orders;
};

static void carry_windows(void *context, size_t member, struct gp_parcel *parcel)
{
    const struct pass *pass = context;
    GP_EACH (reducer, pass->profile->reducers)
        if (reducer->source->owner == member)
            gp_handoff_window(parcel, reducer);
}

static void carry_attendances(void *context, size_t member, struct gp_parcel *parcel)
{
    struct pass *pass = context;
    GP_CARRY(parcel, pass->orders);
    GP_EACH (reducer, pass->profile->reducers)
        if (reducer->source->owner == member)
            GP_EACH (worker, reducer->workers)
                GP_CARRY_ARRAY(parcel, worker->attendances);
}

static void decide(struct pass *pass)
{
    size_t events = 0, nodes = 0;
    bool replayable = true;
    int64_t next_ns = INT64_MAX;
    GP_EACH (reducer, pass->profile->reducers) {
        events += reducer->window.events;
        nodes += reducer->window.nodes;
        replayable &= reducer->window.replayable;
        next_ns = GP_MIN(next_ns, reducer->window.next_ns);
    }
    size_t wanted = WINDOW_EVENTS_OF_A_SOURCE * pass->profile->reducers.count;
    wanted = GP_MAX(LEAST_WINDOW_EVENTS, GP_MIN(wanted, MOST_WINDOW_EVENTS));
    int64_t quarters = events > wanted ? 2 : events > wanted / 2 ? 4 : events ? 6 : 5;
    pass->length_ns =
        GP_MAX(SHORTEST_WINDOW_NS, GP_MIN(pass->length_ns * quarters / 4, LONGEST_WINDOW_NS));
    pass->orders = (struct orders){next_ns == INT64_MAX ? INT64_MAX : next_ns + pass->length_ns,
                                   .ends_tracks = replayable && nodes > pass->most_nodes,
                                   .is_busy = events > LEAST_WINDOW_EVENTS / 100};
    pass->most_nodes = pass->orders.ends_tracks ? SIZE_MAX : pass->most_nodes;
}

static void take_window(struct pass *pass, int64_t until_ns)
{
    const struct gp_run *run = pass->profile->run;
    struct gp_reducer *reducers = pass->profile->reducers.items;
    size_t count = pass->profile->reducers.count;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++)
        if (gp_run_owns(run, reducers[i].source))
            gp_reducer_read(&reducers[i], until_ns);
    gp_team_gather(run->team, carry_windows, pass);
    if (gp_team_leads(run->team)) {
        gp_joiner_join(&pass->joiner, reducers, count);
        decide(pass);
    }
    gp_team_scatter(run->team, carry_attendances, pass);
#pragma omp parallel for schedule(dynamic) if (pass->orders.is_busy)
    for (size_t i = 0; i < count; i++)
        if (gp_run_owns(run, reducers[i].source))
            gp_reducer_sweep(&reducers[i], until_ns, pass->orders.ends_tracks);
    gp_team_gather(run->team, carry_attendances, pass);
    gp_ledger_close_window(&pass->profile->ledger);
    GP_EACH (reducer, pass->profile->reducers)
        GP_EACH (worker, reducer->workers)
            worker->attendances.count = 0;
}

void gp_pass_make(struct gp_profile *profile, size_t replayed_nodes)
{
    struct pass pass = {profile, gp_joiner_new(&profile->ledger, profile->run),
                        .most_nodes = replayed_nodes, .orders.next_until_ns = INT64_MIN};
    gp_run_begin_progress(profile->run, "analysing");
    while (pass.orders.next_until_ns != INT64_MAX)
        take_window(&pass, pass.orders.next_until_ns);
    gp_progress_end();
    gp_joiner_finish(&pass.joiner);
    GP_EACH (reducer, profile->reducers)
        if (gp_run_owns(profile->run, reducer->source))
            gp_reducer_finish(reducer, &profile->omissions);
    gp_team_gather(profile->run->team, gp_handoff_totals, profile);
}
