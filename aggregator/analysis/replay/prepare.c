/* Readies a profile's tracks for replaying: their order, and what is measured of them. */
#include <math.h>

#include "aggregator/analysis/profile.h"
#include "aggregator/analysis/replay/replay.h"

static int compare_turns(const void *left, const void *right)
{
    const struct gp_replay_turn *a = left, *b = right;
    if (a->at_ns != b->at_ns)
        return GP_COMPARE(a->at_ns, b->at_ns);
    return a->worker != b->worker ? GP_COMPARE(a->worker, b->worker) : GP_COMPARE(a->node, b->node);
}

static void measure(const struct gp_replay *replay, struct gp_replay_worker *worker)
{
    size_t spans = 0;
    const struct gp_node *opened = worker->nodes;
    for (const struct gp_node *node = worker->nodes; node < worker->nodes + worker->count; node++) {
        if (node->kind == GP_NODE_OPEN)
            opened = node;
        if (node->kind != GP_NODE_CLOSE || !gp_replay_measures(replay, spans++))
            continue;
        worker->measured_ns += (double)(node->start_ns - opened->start_ns);
        for (size_t i = 0; i < GP_SPENDINGS; i++)
            worker->spent_ns[i] += node->mark.spent_ns[i] - opened->mark.spent_ns[i];
    }
}

bool gp_replay_is_staged(const struct gp_ledger *ledger, const struct gp_track *track)
{
    size_t messages = 0;
    GP_EACH (node, track->nodes)
        messages += node->meeting != GP_NO_NODE &&
                    ledger->replayed.items[node->meeting].op == GP_OP_SENDRECV;
    return messages && messages >= track->spans_done;
}

/* A stage is also late by design, so bringing it forward would take the pipeline's bubbles away. */
static void find_excess(struct gp_replay *replay, enum gp_spending spending)
{
    gp_numbers others_ns = {0};
    GP_EACH (worker, replay->workers)
        if (worker->is_peer && !worker->is_late)
            GP_PUSH(others_ns) = worker->spent_ns[spending];
    double usual_ns = gp_numbers_median(&others_ns);
    GP_EACH (worker, replay->workers) {
        double own_ns = (double)worker->spent_ns[spending];
        worker->is_stage &= replay->has_punctual;
        if (worker->is_stage && own_ns > fmax(usual_ns, 0))
            worker->excess[spending] = 1 - usual_ns / own_ns;
    }
    free(others_ns.items);
}

static void add_worker(struct gp_replay *replay, const struct gp_worker *worker, bool is_peer,
                       bool is_late)
{
    const struct gp_track *track = &worker->track;
    int32_t index = (int32_t)replay->workers.count;
    size_t first_value = replay->turns.count;
    GP_PUSH(replay->workers) = (struct gp_replay_worker){
        track->nodes.items,
        track->nodes.count,
        first_value,
        is_peer,
        is_late,
        .is_stage = is_late && gp_replay_is_staged(replay->ledger, track)};
    for (size_t i = 0; i < track->nodes.count; i++)
        GP_PUSH(replay->turns) =
            (struct gp_replay_turn){track->nodes.items[i].start_ns, index, (int32_t)i};
}

void gp_replay_prepare(struct gp_replay *replay, const struct gp_profile *profile)
{
    *replay = (struct gp_replay){.ledger = &profile->ledger, .spans = SIZE_MAX};
    size_t peer = 0;
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers) {
            bool is_peer = peer < profile->peers.count && profile->peers.items[peer] == worker;
            peer += is_peer;
            add_worker(replay, worker, is_peer, gp_blame_includes(&profile->blame, worker));
            if (is_peer)
                replay->spans = GP_MIN(replay->spans, worker->track.spans_done);
        }
    replay->lead_in = !profile->cover->whole && replay->spans >= GP_TRACK_LEAST_SPANS &&
                      replay->spans < profile->cover->step_count;
    replay->spans -= replay->lead_in;
    GP_EACH (worker, replay->workers) {
        replay->has_punctual |= worker->is_peer && !worker->is_late;
        if (worker->is_peer)
            measure(replay, worker);
        replay->measured_ns += worker->measured_ns / (double)profile->peers.count;
    }
    for (enum gp_spending spending = 0; spending < GP_SPENDINGS; spending++)
        find_excess(replay, spending);
    GP_SORT(replay->turns, compare_turns);
}

void gp_replay_free(struct gp_replay *replay)
{
    free(replay->workers.items);
    free(replay->turns.items);
}
