#include "aggregator/analysis/replay/track.h"

#include <string.h>

/* A kernel that starts within this of the one before it on its stream was queued behind that. */
#define QUEUED_NS (100 * GP_US)

/* Less communication than this, in a gap of the main line, may have ended there by chance. */
#define BLOCKING_NS (100 * GP_US)

enum {
    LAUNCHES_KEPT = 1024
};

void gp_track_init(struct gp_track *track, gp_intervals spans, int64_t known_ns, int64_t turn_ns,
                   bool trims)
{
    *track = (struct gp_track){.spans = spans,
                               .turn_ns = turn_ns,
                               .trims = trims,
                               .forks_end_ns = -GP_SANE_LIMIT,
                               .computed_ns = -GP_SANE_LIMIT,
                               .cut_ns = known_ns,
                               .joinable = GP_NO_NODE,
                               .rested.at_ns = INT64_MIN};
}

static int32_t add(struct gp_track *track, enum gp_node_kind kind, int64_t start_ns, int64_t end_ns)
{
    GP_PUSH(track->nodes) = (struct gp_node){track->done, start_ns,   end_ns,     -1,
                                             GP_NO_NODE,  GP_NO_NODE, GP_NO_NODE, kind};
    return (int32_t)track->nodes.count - 1;
}

/* Makes joinable the forks that have ended by then, and returns the last of them to end. */
static const struct gp_node *collect(struct gp_track *track, int64_t until_ns)
{
    const struct gp_node *last = NULL;
    size_t kept = 0;
    GP_EACH (index, track->running) {
        struct gp_node *fork = &track->nodes.items[*index];
        if (fork->end_ns > until_ns) {
            track->running.items[kept++] = *index;
            continue;
        }
        fork->next_joined = track->joinable;
        track->joinable = *index;
        last = !last || fork->end_ns > last->end_ns ? fork : last;
    }
    track->running.count = kept;
    return last;
}

/* Waits for events and for the GPU are not recorded, so idleness must tell. `next` is NULL at the
 * edge of a span. */
static bool was_awaited(const struct gp_track *track, const struct gp_node *fork, int64_t at_ns,
                        const struct gp_event *next)
{
    int64_t exposed_ns = fork->end_ns - track->done.at_ns;
    if (exposed_ns < 0)
        return false;
    if (!next || !next->shape || track->done.at_ns <= fork->start_ns)
        return true;
    bool queued = next->launch_ns != GP_LAUNCH_UNKNOWN && next->launch_ns < track->done.at_ns;
    return queued ||
           (exposed_ns >= BLOCKING_NS && exposed_ns >= GP_MIN(at_ns - fork->end_ns, GP_STALL_NS));
}

static void spend_idle(struct gp_track *track, int64_t until_ns)
{
    int64_t idle_ns = until_ns - GP_MAX(track->done.at_ns, track->cut_ns);
    if (idle_ns > 0)
        track->done.spent_ns[idle_ns < GP_STALL_NS ? GP_SPENT_IN_GAPS : GP_SPENT_STALLED] +=
            idle_ns;
    track->done.at_ns = GP_MAX(track->done.at_ns, until_ns);
}

/* What is left of those copies once the line has stopped waiting for communication holds it up. */
static void spend_aside(struct gp_track *track, int64_t until_ns)
{
    size_t kept = 0;
    GP_EACH (copy, track->aside) {
        int64_t end_ns = GP_MIN(copy->end_ns, until_ns);
        if (end_ns > GP_MAX(copy->start_ns, track->done.at_ns)) {
            spend_idle(track, copy->start_ns);
            track->done.spent_ns[GP_SPENT_COPYING] += end_ns - track->done.at_ns;
            track->done.at_ns = end_ns;
        }
        if (copy->end_ns > until_ns)
            track->aside.items[kept++] = *copy;
    }
    track->aside.count = kept;
}

/* Brings an idle main line up to this time. By a span's end, all that has ended was needed. */
static void idle_until(struct gp_track *track, int64_t at_ns, const struct gp_event *next)
{
    const struct gp_node *last = track->running.count ? collect(track, at_ns) : NULL;
    bool awaited = last && was_awaited(track, last, at_ns, next);
    if (awaited || (!next && track->joinable != GP_NO_NODE)) {
        int64_t resumed_ns = awaited ? last->end_ns : track->done.at_ns;
        int32_t join = add(track, GP_NODE_JOIN, at_ns, resumed_ns);
        track->nodes.items[join].before = track->joinable;
        track->joinable = GP_NO_NODE;
        track->done.join = join;
        track->done.at_ns = resumed_ns;
    }
    spend_aside(track, at_ns);
    spend_idle(track, at_ns);
}

/* The main line may be busy beyond this time. */
static struct gp_mark mark_at(const struct gp_track *track, int64_t at_ns)
{
    struct gp_mark mark = track->done;
    int64_t ahead_ns = GP_MAX(0, mark.at_ns - at_ns);
    int64_t computing_ns = GP_MIN(ahead_ns, GP_MAX(0, track->computed_ns - at_ns));
    mark.spent_ns[GP_SPENT_COMPUTING] -= computing_ns;
    mark.spent_ns[GP_SPENT_COPYING] -= ahead_ns - computing_ns;
    mark.at_ns -= ahead_ns;
    return mark;
}

static void pass_edge(struct gp_track *track, int64_t at_ns)
{
    if (!track->begun)
        track->done = (struct gp_mark){at_ns, .join = GP_NO_NODE};
    track->begun = true;
    bool rested = track->open && track->rested.at_ns == at_ns; /* only host calls came since */
    if (track->forks_end_ns > at_ns)
        track->cut_ns = GP_MAX(track->cut_ns, at_ns);
    if (!rested)
        idle_until(track, at_ns, NULL);
    int32_t edge = add(track, track->open ? GP_NODE_CLOSE : GP_NODE_OPEN, at_ns, at_ns);
    track->nodes.items[edge].mark = rested ? track->rested : mark_at(track, at_ns);
    track->spans_done += track->open;
    track->open = !track->open;
    track->ended = track->spans_done == track->spans.count;
}

/* Where a span begins or ends, given that an event at or after that edge has come. */
static int64_t place_edge(const struct gp_track *track, const struct gp_interval *span,
                          int64_t at_ns)
{
    int64_t worked_ns = GP_MAX(track->done.at_ns, track->forks_end_ns);
    if (track->aside.count)
        worked_ns = GP_MAX(worked_ns, track->aside.items[track->aside.count - 1].end_ns);
    if (track->open && track->trims)
        return GP_MIN(span->end_ns, worked_ns);
    if (track->open)
        return span->end_ns;
    return span->start_ns == INT64_MIN || (track->trims && at_ns < span->end_ns) ? at_ns
                                                                                 : span->start_ns;
}

/* Whether this time is to be recorded. */
static bool reach(struct gp_track *track, int64_t at_ns)
{
    while (!track->ended && track->spans_done < track->spans.count) {
        const struct gp_interval *span = &track->spans.items[track->spans_done];
        if ((track->open ? span->end_ns : span->start_ns) > at_ns)
            break;
        pass_edge(track, place_edge(track, span, at_ns));
    }
    return track->begun && !track->ended;
}

static bool admit(struct gp_track *track, const struct gp_event *event)
{
    bool recorded = reach(track, event->start_ns);
    if (!recorded)
        track->cut_ns = GP_MAX(track->cut_ns, event->end_ns);
    return recorded;
}

static void remember(struct gp_track *track, const struct gp_event *event)
{
    size_t count = track->launches.count;
    if (count && track->launches.items[count - 1].ended.at_ns <= event->start_ns &&
        event->start_ns - track->forks_end_ns > QUEUED_NS + track->turn_ns)
        track->launches.count = 0; /* nothing can any longer be queued behind a fork so far */
    if (track->launches.count == 2 * LAUNCHES_KEPT) {
        track->launches.count = LAUNCHES_KEPT;
        memcpy(track->launches.items, track->launches.items + LAUNCHES_KEPT,
               LAUNCHES_KEPT * sizeof *track->launches.items);
    }
    GP_PUSH(track->launches) = (struct gp_track_launch){event->correlation, track->done};
}

static void reassign(struct gp_mark *mark, int64_t from_ns, int64_t until_ns)
{
    int64_t hidden_ns = GP_MAX(0, GP_MIN(until_ns, mark->at_ns) - from_ns);
    mark->spent_ns[GP_SPENT_COPYING] -= hidden_ns;
    mark->spent_ns[GP_SPENT_COMPUTING] += hidden_ns;
}

/* A copy that began first has been given the time that this compute shares with it. */
static void hide_copies(struct gp_track *track, const struct gp_event *compute)
{
    int64_t from_ns = GP_MAX(compute->start_ns, track->computed_ns);
    track->computed_ns = GP_MAX(track->computed_ns, compute->end_ns);
    if (from_ns >= track->done.at_ns)
        return;
    reassign(&track->done, from_ns, compute->end_ns);
    for (size_t i = track->launches.count;
         i-- > 0 && track->launches.items[i].ended.at_ns > from_ns;)
        reassign(&track->launches.items[i].ended, from_ns, compute->end_ns);
}

/* On the line, a prefetch would end the wait for the collective that it runs beside. */
static bool goes_aside(const struct gp_track *track, const struct gp_event *copy)
{
    return track->forks_end_ns > copy->start_ns && track->done.at_ns <= copy->start_ns &&
           copy->shape->shape.stream != track->compute_stream;
}

void gp_track_work(struct gp_track *track, const struct gp_event *event)
{
    if (!admit(track, event))
        return;
    if (event->activity == GP_MEMORY && goes_aside(track, event)) {
        gp_intervals_append(&track->aside, (struct gp_interval){event->start_ns, event->end_ns});
        return;
    }
    idle_until(track, event->start_ns, event);
    if (event->activity != GP_MEMORY) {
        track->compute_stream = event->shape ? event->shape->shape.stream : 0;
        hide_copies(track, event);
    }
    if (event->end_ns <= track->done.at_ns)
        return;
    track->done.spent_ns[event->activity == GP_MEMORY ? GP_SPENT_COPYING : GP_SPENT_COMPUTING] +=
        event->end_ns - track->done.at_ns;
    track->done.at_ns = event->end_ns;
    if (event->shape)
        remember(track, event);
}

static int32_t *latest_on(struct gp_track *track, uint32_t stream)
{
    GP_EACH (one, track->streams)
        if (one->id == stream)
            return &one->latest;
    GP_PUSH(track->streams) = (struct gp_track_stream){stream, GP_NO_NODE};
    return &track->streams.items[track->streams.count - 1].latest;
}

static bool was_queued(const struct gp_track *track, const struct gp_node *before,
                       const struct gp_event *event)
{
    return event->start_ns - before->end_ns <= QUEUED_NS + track->turn_ns ||
           (event->launch_ns != GP_LAUNCH_UNKNOWN && event->launch_ns < before->end_ns &&
            track->done.at_ns <= before->end_ns);
}

/* A queued kernel was ready when the work that was launched before it had ended. */
static struct gp_mark find_ready(const struct gp_track *track, const struct gp_node *before,
                                 const struct gp_event *event)
{
    for (size_t i = track->launches.count; i-- > 0;) {
        const struct gp_track_launch *launch = &track->launches.items[i];
        if (launch->ended.at_ns <= before->mark.at_ns)
            break;
        if (launch->correlation <= event->correlation)
            return launch->ended.at_ns > event->start_ns ? mark_at(track, event->start_ns)
                                                         : launch->ended;
    }
    return before->mark;
}

int32_t gp_track_communication(struct gp_track *track, const struct gp_event *event)
{
    if (!admit(track, event))
        return GP_NO_NODE;
    int32_t *latest = event->shape ? latest_on(track, event->shape->shape.stream) : NULL;
    int32_t before = latest ? *latest : GP_NO_NODE;
    if (before != GP_NO_NODE && track->nodes.items[before].end_ns > event->start_ns)
        before = GP_NO_NODE;
    bool queued = before != GP_NO_NODE && was_queued(track, &track->nodes.items[before], event);
    if (!queued)
        idle_until(track, event->start_ns, event);
    struct gp_mark ready = queued ? find_ready(track, &track->nodes.items[before], event)
                                  : mark_at(track, event->start_ns);
    int32_t fork = add(track, GP_NODE_FORK, event->start_ns, event->end_ns);
    track->nodes.items[fork].mark = ready;
    track->nodes.items[fork].before = before;
    GP_PUSH(track->running) = fork;
    track->forks_end_ns = GP_MAX(track->forks_end_ns, event->end_ns);
    if (latest)
        *latest = fork;
    return fork;
}

int32_t gp_track_host_call(struct gp_track *track, const struct gp_event *event, int64_t worked_ns)
{
    if (track->ended || !track->open ||
        event->start_ns >= track->spans.items[track->spans_done].end_ns)
        return GP_NO_NODE; /* only work opens or closes a span */
    if (worked_ns <= event->start_ns && worked_ns >= track->done.at_ns) {
        idle_until(track, worked_ns, NULL);
        track->rested = track->done;
    }
    return gp_track_communication(track, event);
}

void gp_track_end(struct gp_track *track, int64_t at_ns, bool closing)
{
    if (reach(track, at_ns) && track->open && closing)
        pass_edge(track, at_ns);
    track->ended = true;
}

void gp_track_run_out(struct gp_track *track, int64_t known_ns)
{
    if (reach(track, known_ns))
        idle_until(track, known_ns, NULL);
    track->cut_ns = GP_SANE_LIMIT;
    gp_track_end(track, GP_SANE_LIMIT, false);
}

void gp_track_free(struct gp_track *track)
{
    free(track->nodes.items);
    free(track->running.items);
    free(track->aside.items);
    free(track->streams.items);
    free(track->launches.items);
}
