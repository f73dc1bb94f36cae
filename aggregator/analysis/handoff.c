#include "aggregator/analysis/handoff.h"

void gp_handoff_window(struct gp_parcel *parcel, struct gp_reducer *reducer)
{
    GP_CARRY(parcel, reducer->window);
    GP_CARRY_ARRAY(parcel, reducer->arrivals);
    GP_CARRY_ARRAY(parcel, reducer->operations);
    GP_EACH (arrival, reducer->arrivals) {
        uint32_t worker =
            parcel->arrived ? 0 : (uint32_t)(arrival->worker - reducer->workers.items);
        GP_CARRY(parcel, worker);
        arrival->worker = &reducer->workers.items[worker];
    }
}

/* The leader has its lateness. */
static void carry_worker(struct gp_parcel *parcel, struct gp_worker *worker)
{
    GP_CARRY(parcel, worker->sweep.used);
    GP_CARRY(parcel, worker->sweep.first_ns);
    GP_CARRY(parcel, worker->sweep.last_ns);
    GP_CARRY(parcel, worker->times);
    GP_CARRY(parcel, worker->extent);
    GP_CARRY_ARRAY(parcel, worker->cycles);
    GP_CARRY(parcel, worker->meetings);
    GP_CARRY(parcel, worker->times_last);
    GP_CARRY(parcel, worker->wait_ns);
    GP_CARRY(parcel, worker->transfer_ns);
    GP_CARRY(parcel, worker->caused_wait_ns);
    GP_CARRY(parcel, worker->gaps_ns);
    GP_CARRY(parcel, worker->stalls);
    GP_CARRY(parcel, worker->longest_stall_ns);
    GP_CARRY(parcel, worker->aside_ns);
    GP_CARRY(parcel, worker->company.tails);
    GP_CARRY(parcel, worker->company.tails_ns);
    GP_CARRY_ARRAY(parcel, worker->track.nodes);
    GP_CARRY(parcel, worker->track.spans_done);
    GP_CARRY(parcel, worker->history);
    if (worker->sweep.lane)
        gp_lane_carry(parcel, worker->sweep.lane);
}

static void carry_reducer(struct gp_parcel *parcel, struct gp_reducer *reducer)
{
    for (size_t id = 0; id < reducer->source->shapes.count; id++) {
        struct gp_durations *durations = reducer->shapes[id].durations;
        GP_CARRY(parcel, reducer->shapes[id]);
        reducer->shapes[id].durations = durations;
    }
    GP_EACH (worker, reducer->workers)
        carry_worker(parcel, worker);
    if (reducer->pattern)
        GP_CARRY_ARRAY(parcel, reducer->pattern->changes);
}

void gp_handoff_totals(void *context, size_t member, struct gp_parcel *parcel)
{
    struct gp_profile *profile = context;
    GP_EACH (reducer, profile->reducers)
        if (reducer->source->owner == member)
            carry_reducer(parcel, reducer);
    for (struct gp_durations *d = gp_map_first(&profile->durations); d; d = gp_map_next(d))
        gp_durations_carry(parcel, d);
    gp_parcel_carry_sums(parcel, &profile->omissions, sizeof profile->omissions);
    gp_parcel_carry_sums(parcel, profile->step_totals,
                         profile->listed_count * sizeof *profile->step_totals);
}
