#include "aggregator/analysis/replay/replay.h"

#include <math.h>

/* Times count from the first node, so that doubles hold them to a fraction of a nanosecond. */
struct player {
    const struct gp_replay_worker *worker;
    double *values;   /* by node: a fork's start; how far a join moved the main line */
    double pulled_ns; /* by which it has been made earlier, to be on time */
    double *pulls;    /* by fork: that, once its members had come */
    double opened_ns, total_ns;
    size_t spans;
};

struct member {
    struct player *player;
    int32_t node;
};

struct gathering {
    size_t first_member, arrived;
    double all_here_ns;
    bool all_late;
};

struct play {
    const struct gp_replay *replay;
    const struct gp_scenario *scenario;
    int64_t origin_ns;
    struct gathering *gatherings; /* by meeting */
    struct member *members;
};

static double place(const struct play *play, const struct player *player,
                    const struct gp_mark *mark)
{
    double at_ns = (double)(mark->at_ns - play->origin_ns) - player->pulled_ns;
    for (size_t i = 0; i < GP_SPENDINGS; i++) {
        double saving = play->scenario->savings[i];
        if (play->scenario->without_stragglers)
            saving += (1 - saving) * player->worker->excess[i];
        at_ns -= saving * (double)mark->spent_ns[i];
    }
    return mark->join == GP_NO_NODE ? at_ns : at_ns + player->values[mark->join];
}

static const struct gp_meeting_kind *kind_of(const struct play *play, int32_t meeting)
{
    return &play->replay->ledger->replayed.items[meeting];
}

/* No punctual rank sets the time of what stragglers do among themselves, so it moves with them. */
static bool is_carried(const struct play *play, const struct player *player, int32_t index)
{
    if (index == GP_NO_NODE || !player->worker->is_late || !play->replay->has_punctual)
        return false;
    int32_t meeting = player->worker->nodes[index].meeting;
    return meeting == GP_NO_NODE || play->gatherings[meeting].all_late;
}

/* Communication that was not matched, or did not wait for the last rank, is all transfer. */
static double end_of(const struct play *play, const struct player *player, int32_t index)
{
    const struct gp_scenario *scenario = play->scenario;
    const struct gp_node *fork = &player->worker->nodes[index];
    double from_ns = player->values[index], time_ns = (double)(fork->end_ns - fork->start_ns);
    if (fork->meeting != GP_NO_NODE) {
        const struct gp_meeting_kind *kind = kind_of(play, fork->meeting);
        const struct gathering *gathering = &play->gatherings[fork->meeting];
        if (fork->transfer_ns >= 0) {
            /* The last may come at the very moment of this one's end, and not have played yet. */
            bool all_here = gathering->arrived == (size_t)kind->ranks;
            from_ns =
                all_here ? gathering->all_here_ns : from_ns + time_ns - (double)fork->transfer_ns;
            time_ns = (double)fork->transfer_ns;
        }
        if (scenario->latency_saved_ns)
            time_ns = fmax(0, time_ns - scenario->latency_saved_ns(scenario->context, kind));
    }
    if (is_carried(play, player, index))
        from_ns -= player->pulled_ns - player->pulls[index];
    return from_ns + time_ns * (1 - scenario->transfer_saving);
}

/* It started this long after the later of the two things that it needed. */
static double slack_of(const struct player *player, const struct gp_node *fork)
{
    int64_t free_ns =
        fork->before == GP_NO_NODE ? INT64_MIN : player->worker->nodes[fork->before].end_ns;
    return (double)(fork->start_ns - GP_MAX(fork->mark.at_ns, free_ns));
}

static double stream_free(const struct play *play, const struct player *player,
                          const struct gp_node *fork)
{
    return fork->before == GP_NO_NODE ? -INFINITY : end_of(play, player, fork->before);
}

static double arrival_of(const struct member *member)
{
    return member->player->values[member->node];
}

/* When it would arrive if its stream were free. */
static double readiness_of(const struct play *play, const struct member *member)
{
    const struct gp_node *fork = &member->player->worker->nodes[member->node];
    return place(play, member->player, &fork->mark) + slack_of(member->player, fork);
}

/* Its main line is shifted from here on. Its stream may still hold it back. */
static void move(const struct play *play, const struct member *member, double ready_ns)
{
    struct player *player = member->player;
    const struct gp_node *fork = &player->worker->nodes[member->node];
    player->pulled_ns += readiness_of(play, member) - ready_ns;
    player->values[member->node] =
        fmax(ready_ns, stream_free(play, player, fork) + slack_of(player, fork));
}

static void bring_forward(const struct play *play, const struct member *member, double punctual_ns)
{
    const struct gp_node *fork = &member->player->worker->nodes[member->node];
    double ready_ns = readiness_of(play, member);
    double due_ns = is_carried(play, member->player, fork->before) ? arrival_of(member) : ready_ns;
    move(play, member, ready_ns - fmax(0, due_ns - punctual_ns));
}

/* Stragglers come with the last of the rest; where there is no rest, with the last but one. */
static double find_punctual(const struct member *members, size_t count)
{
    double rest_ns = -INFINITY, last_ns = -INFINITY, second_ns = -INFINITY;
    for (const struct member *member = members; member < members + count; member++) {
        double at_ns = arrival_of(member);
        rest_ns = member->player->worker->is_late ? rest_ns : fmax(rest_ns, at_ns);
        second_ns = fmax(second_ns, fmin(last_ns, at_ns));
        last_ns = fmax(last_ns, at_ns);
    }
    return isfinite(rest_ns) ? rest_ns : count > 1 ? second_ns : last_ns;
}

/* With the work shared out evenly, the early ones lose what the late ones gain. */
static void gather(const struct play *play, struct gathering *gathering)
{
    const struct member *members = &play->members[gathering->first_member];
    size_t count = gathering->arrived;
    double punctual_ns = find_punctual(members, count), mean_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct gp_replay_worker *worker = members[i].player->worker;
        if (play->scenario->without_stragglers && worker->is_late && !worker->is_stage)
            bring_forward(play, &members[i], punctual_ns);
        mean_ns += readiness_of(play, &members[i]) / (double)count;
    }
    gathering->all_here_ns = -INFINITY;
    gathering->all_late = true;
    for (size_t i = 0; i < count; i++) {
        if (play->scenario->evenly)
            move(play, &members[i], mean_ns);
        gathering->all_here_ns = fmax(gathering->all_here_ns, arrival_of(&members[i]));
        gathering->all_late &= members[i].player->worker->is_late;
        members[i].player->pulls[members[i].node] = members[i].player->pulled_ns;
    }
}

static void play_fork(const struct play *play, struct player *player, int32_t index)
{
    const struct gp_node *fork = &player->worker->nodes[index];
    player->values[index] =
        fmax(place(play, player, &fork->mark), stream_free(play, player, fork)) +
        slack_of(player, fork);
    player->pulls[index] = player->pulled_ns;
    if (fork->meeting == GP_NO_NODE)
        return;
    struct gathering *gathering = &play->gatherings[fork->meeting];
    play->members[gathering->first_member + gathering->arrived] = (struct member){player, index};
    if (++gathering->arrived == (size_t)kind_of(play, fork->meeting)->ranks)
        gather(play, gathering);
}

static void play_join(const struct play *play, struct player *player, int32_t index)
{
    const struct gp_node *nodes = player->worker->nodes;
    struct gp_mark resumed = nodes[index].mark;
    double at_ns = place(play, player, &resumed);
    for (int32_t fork = nodes[index].before; fork != GP_NO_NODE; fork = nodes[fork].next_joined)
        at_ns = fmax(at_ns, end_of(play, player, fork));
    resumed.at_ns = nodes[index].end_ns;
    resumed.join = GP_NO_NODE;
    player->values[index] = at_ns - place(play, player, &resumed);
}

static void play_turn(const struct play *play, struct player *player, int32_t index)
{
    const struct gp_node *node = &player->worker->nodes[index];
    if (node->kind == GP_NODE_FORK)
        play_fork(play, player, index);
    else if (node->kind == GP_NODE_JOIN)
        play_join(play, player, index);
    else if (node->kind == GP_NODE_OPEN)
        player->opened_ns = place(play, player, &node->mark);
    else if (gp_replay_measures(play->replay, player->spans++))
        player->total_ns += place(play, player, &node->mark) - player->opened_ns;
}

/* One that was late before its first span opened has been pulled by time that it did not spend in
 * them. Being on time cannot make it faster than all who were. */
static double mean_total(const struct gp_replay *replay, const struct player *players)
{
    const struct player *end = players + replay->workers.count;
    double punctual_ns = INFINITY, total_ns = 0, peers = 0;
    for (const struct player *player = players; player < end; player++)
        if (player->worker->is_peer && !player->worker->is_late)
            punctual_ns = fmin(punctual_ns, player->total_ns);
    for (const struct player *player = players; player < end; player++) {
        if (!player->worker->is_peer)
            continue;
        bool pulled = player->worker->is_late && player->pulled_ns > 0 && replay->has_punctual;
        double least_ns = pulled ? fmin(punctual_ns, player->worker->measured_ns) : 0;
        total_ns += fmax(player->total_ns, fmax(least_ns, 0));
        peers++;
    }
    return total_ns / peers;
}

double gp_replay_run(const struct gp_replay *replay, const struct gp_scenario *scenario)
{
    if (!(replay->measured_ns > 0))
        return NAN;
    size_t meetings = replay->ledger->replayed.count, members = 0;
    struct play play = {replay, scenario, replay->turns.items->at_ns,
                        gp_alloc(meetings, sizeof *play.gatherings), NULL};
    for (size_t i = 0; i < meetings; i++) {
        play.gatherings[i].first_member = members;
        members += (size_t)kind_of(&play, (int32_t)i)->ranks;
    }
    play.members = gp_alloc(members, sizeof *play.members);
    double *values = gp_alloc(2 * replay->turns.count, sizeof *values);
    struct player *players = gp_alloc(replay->workers.count, sizeof *players);
    for (size_t i = 0; i < replay->workers.count; i++) {
        double *own = values + replay->workers.items[i].first_value;
        players[i] = (struct player){&replay->workers.items[i], .values = own,
                                     .pulls = own + replay->turns.count};
    }
    GP_EACH (turn, replay->turns)
        play_turn(&play, &players[turn->worker], turn->node);
    double total_ns = mean_total(replay, players);
    free(players);
    free(values);
    free(play.members);
    free(play.gatherings);
    return total_ns / replay->measured_ns;
}
