#include "agent/standings.h"

#include "agent/intake.h"
#include "proto/frame.h"
#include "proto/gpuprof.pb-c.h"
#include "proto/stall.h"
#include "proto/terms.h"

enum {
    KEPT_FINISHED = 8,    /* a member that disagreed may have finished, and gone on */
    KEPT_IN_ALL = 2048,   /* more than a host can launch ahead of its GPU */
    MAX_BYTES = 96 << 10, /* of one status; the other lines wait for the next */
};

struct entry {
    int64_t place, op, sequence, bytes; /* bytes are -1 if members need not agree on them */
    int64_t since_ns, until_ns;
    int64_t correlation; /* 0 if no kernel will tell of its end */
    Gp__Entry__State state;
};

/* Operations that all members must start in one order: a communicator's collectives (with no op),
 * or NCCL's sends to, or receives from, one peer. */
struct line_key {
    int64_t communicator, op, peer;
};

struct line {
    GP_ARRAY(struct entry) entries; /* in order; those before `first` are forgotten */
    size_t first;
    int64_t entered, replays, moved_ns;
    struct entry opening; /* an NCCL call that is yet to launch, and may never; no op if none */
    int64_t opening_seen_ns;
    bool unsure; /* records were lost, so `entered` may be too low */
    bool suspected;
    enum {
        UNTOLD,
        TOLD_MOVING,
        TOLD_STILL,
        OUTDATED
    } told;
};

/* Lines keep their addresses. */
struct awaited {
    struct line *line;
    int64_t place;
};
typedef GP_ARRAY(struct awaited) awaited_list;

static void touch(struct line *line, int64_t now_ns)
{
    line->moved_ns = now_ns;
    line->suspected = false;
    line->told = line->told == TOLD_STILL ? OUTDATED : line->told;
}

static void stop_awaiting(struct gp_standings *standings, awaited_list *list)
{
    if (list) {
        free(list->items);
        gp_map_remove(&standings->kernels, list);
    }
}

static awaited_list *find_awaited(const struct gp_standings *standings, int64_t correlation)
{
    return gp_map_find(&standings->kernels, &correlation, sizeof correlation);
}

static void forget_old(struct gp_standings *standings, struct line *line)
{
    for (size_t kept; (kept = line->entries.count - line->first) > KEPT_FINISHED; line->first++) {
        const struct entry *oldest = &line->entries.items[line->first];
        if (kept <= KEPT_IN_ALL && !(oldest->until_ns && oldest[KEPT_FINISHED].until_ns))
            break;
        if (oldest->correlation)
            stop_awaiting(standings, find_awaited(standings, oldest->correlation));
    }
    if (line->first > line->entries.count / 2) {
        line->entries.count -= line->first;
        memmove(line->entries.items, line->entries.items + line->first,
                line->entries.count * sizeof(struct entry));
        line->first = 0;
    }
}

/* NULL if it is older than all that are kept. */
static struct entry *entry_at(struct line *line, int64_t place)
{
    size_t i = line->entries.count;
    while (i > line->first && line->entries.items[i - 1].place > place)
        i--;
    if (i > line->first && line->entries.items[i - 1].place == place)
        return &line->entries.items[i - 1];
    if (i == line->first && line->entries.count - i >= KEPT_FINISHED)
        return NULL;
    GP_RESERVE(line->entries, line->entries.count + 1);
    struct entry *entry = &line->entries.items[i];
    memmove(entry + 1, entry, (line->entries.count++ - i) * sizeof *entry);
    *entry = (struct entry){.place = place};
    return entry;
}

/* NULL if the operation is in no line. MPI's messages are in none, as a receive may rightly be
 * open for ever. */
static struct line *line_of(struct gp_standings *standings, const struct gp_call *call)
{
    bool message = gp_op_is_message(call->op);
    if (call->op <= 0 || call->op >= GP_OP_COUNT || (uint64_t)call->sequence > GP_MAX_PLACE ||
        (uint64_t)call->position > GP_MAX_PLACE ||
        (message && (call->role != GP_ROLE_ENQUEUE || call->correlation < 0)) ||
        (!message && call->flags & GP_CALL_REPLAYED && call->tag > 1))
        return NULL;
    struct line_key key = {call->communicator, message ? call->op : 0, message ? call->peer : 0};
    if (gp_map_count(&standings->lines) >= GP_MAX_LINES)
        return gp_map_find(&standings->lines, &key, sizeof key);
    return gp_map_get(&standings->lines, &key, sizeof key, sizeof(struct line));
}

static void await_kernel(struct gp_standings *standings, struct line *line, struct entry *entry,
                         int64_t correlation)
{
    awaited_list *list =
        gp_map_get(&standings->kernels, &correlation, sizeof correlation, sizeof *list);
    GP_PUSH(*list) = (struct awaited){line, entry->place};
    entry->correlation = correlation;
}

static struct entry entry_of(const struct gp_call *call, int64_t place, Gp__Entry__State state)
{
    bool free_size = call->flags & (GP_CALL_UNEVEN | GP_CALL_UNSIZED | GP_CALL_SHARE);
    return (struct entry){
        place,          call->op,
        call->sequence, free_size ? -1 : call->bytes,
        call->start_ns, state == GP__ENTRY__STATE__FINISHED ? GP_MAX(call->end_ns, 1) : 0,
        .state = state};
}

static void enter(struct gp_standings *standings, const struct gp_call *call,
                  Gp__Entry__State state, int64_t at_ns)
{
    struct line *line = line_of(standings, call);
    if (!line)
        return;
    bool message = gp_op_is_message(call->op), replayed = call->flags & GP_CALL_REPLAYED;
    if (replayed && !message)
        line->replays = call->sequence + 1;
    int64_t place = message ? call->sequence : call->position + line->replays - replayed;
    struct entry *entry = entry_at(line, place);
    if (!entry || (entry->op && (entry->state == state || entry->until_ns)))
        return;
    *entry = entry_of(call, place, state);
    if (state == GP__ENTRY__STATE__WAITING && call->role == GP_ROLE_ENQUEUE)
        await_kernel(standings, line, entry, call->correlation);
    if (place >= line->entered) {
        line->entered = place + 1;
        line->unsure = call->flags & GP_CALL_UNORDERED;
    }
    touch(line, GP_MAX(line->moved_ns, at_ns));
    forget_old(standings, line);
}

void gp_standings_add_call(struct gp_standings *standings, const struct gp_call *call)
{
    bool watched = call->correlation > 0 && !(call->flags & GP_RING_CALL_UNWANTED);
    if (call->role == GP_ROLE_WAIT)
        standings->polled_ns = standings->now_ns;
    else if (call->role != GP_ROLE_ENQUEUE)
        enter(standings, call, GP__ENTRY__STATE__FINISHED, standings->now_ns);
    else
        enter(standings, call, watched ? GP__ENTRY__STATE__WAITING : GP__ENTRY__STATE__UNWATCHED,
              standings->now_ns);
}

static void finish(struct entry *entry, int64_t now_ns)
{
    entry->until_ns = now_ns;
    entry->state = GP__ENTRY__STATE__FINISHED;
}

/* A line's kernels run in order, so an end also settles those whose records were missed. */
void gp_standings_add_work(struct gp_standings *standings, const struct gp_ring_work *work)
{
    awaited_list *list = work->end_ns && work->shape.kind == GP_WORK_KERNEL
                             ? find_awaited(standings, work->correlation)
                             : NULL;
    if (!list)
        return;
    GP_EACH (awaited, *list) {
        struct line *line = awaited->line;
        for (size_t i = line->first;
             i < line->entries.count && line->entries.items[i].place <= awaited->place; i++)
            if (!line->entries.items[i].until_ns)
                finish(&line->entries.items[i], standings->now_ns);
        touch(line, standings->now_ns);
    }
    stop_awaiting(standings, list);
}

/* NCCL is connecting, which may rightly take long if all have come: so the entry is unwatched. */
static void note_opening(struct gp_standings *standings, const struct gp_call *call)
{
    struct line *line = gp_op_is_message(call->op) ? NULL : line_of(standings, call);
    if (!line || call->position + line->replays != line->entered)
        return;
    if (!line->opening.op || line->opening.since_ns != call->start_ns)
        touch(line, GP_MAX(line->moved_ns, call->start_ns));
    line->opening = entry_of(call, line->entered, GP__ENTRY__STATE__UNWATCHED);
    line->opening_seen_ns = standings->now_ns;
}

/* Returns the call that a thread has been inside for longest; its start is 0 if there is none. */
static struct gp_call read_board(struct gp_standings *standings, struct gp_ring *ring)
{
    struct gp_call inside = {0}, call;
    bool waits = standings->now_ns - standings->polled_ns < GP_STILL_NS;
    for (size_t i = 0; i < GP_RING_NOTES; i++)
        if (gp_intake_read_note(&ring->board[i], &call) && call.role != GP_ROLE_REQUEST) {
            waits |= call.role == GP_ROLE_WAIT;
            inside = inside.start_ns && inside.start_ns < call.start_ns ? inside : call;
        }
    int64_t at_ns = standings->now_ns;
    if (inside.start_ns > at_ns - GP_STILL_NS && inside.start_ns < at_ns)
        at_ns = inside.start_ns;
    for (size_t i = 0; i < GP_RING_NOTES; i++) {
        if (!gp_intake_read_note(&ring->board[i], &call))
            continue;
        if (call.role == GP_ROLE_ENQUEUE && call.start_ns < standings->now_ns - GP_STILL_NS)
            note_opening(standings, &call);
        else if (call.role != GP_ROLE_ENQUEUE)
            enter(standings, &call,
                  waits || call.role != GP_ROLE_REQUEST ? GP__ENTRY__STATE__WAITING
                                                        : GP__ENTRY__STATE__POSTED,
                  at_ns);
    }
    return inside;
}

/* A kernel's end may have been missed if it was launched before this. */
static int64_t find_watched_since(struct gp_standings *standings, const struct gp_ring *ring)
{
    uint64_t dropped = ring->lanes[GP_LANE_WORK].dropped;
    int64_t since_ns = ring->gpu_since_ns;
    bool lost = dropped != standings->dropped[GP_LANE_WORK];
    standings->dropped[GP_LANE_WORK] = dropped;
    return lost || since_ns <= 0 || ring->wanted_until_ns != INT64_MAX ? INT64_MAX : since_ns;
}

static void review(struct gp_standings *standings, struct line *line, int64_t watched_since_ns)
{
    if (line->opening.op && line->opening_seen_ns != standings->now_ns) {
        line->opening.op = 0;
        touch(line, standings->now_ns);
    }
    bool waiting = false, unwatched = line->opening.op;
    for (size_t i = line->first; i < line->entries.count; i++) {
        struct entry *entry = &line->entries.items[i];
        if (entry->correlation && entry->state == GP__ENTRY__STATE__WAITING &&
            entry->since_ns < watched_since_ns) {
            entry->state = GP__ENTRY__STATE__UNWATCHED;
            line->told = line->told == TOLD_STILL ? OUTDATED : line->told;
        }
        waiting |= entry->state == GP__ENTRY__STATE__WAITING;
        unwatched |= entry->state == GP__ENTRY__STATE__UNWATCHED;
    }
    if (standings->now_ns - line->moved_ns < GP_STUCK_NS)
        return;
    standings->suspect |= waiting || (unwatched && !line->suspected);
    line->suspected = true;
}

static void pack_line(const struct line *line, bool still, gp_bytes *status)
{
    const struct line_key *key = gp_map_borrow_key(line);
    size_t kept = line->entries.count - line->first, count = still ? kept + !!line->opening.op : 0;
    int64_t entered = line->entered + !!line->opening.op;
    Gp__Entry *entries = gp_alloc(count, sizeof *entries);
    Gp__Standing standing = GP__STANDING__INIT;
    standing.communicator = (uint32_t)key->communicator;
    standing.op = (uint32_t)key->op;
    standing.peer = (uint32_t)key->peer;
    standing.entered = still ? (uint64_t)entered : 0;
    standing.still_since_ns = still ? line->moved_ns : 0;
    standing.entries = gp_alloc(count, sizeof(Gp__Entry *));
    for (; standing.n_entries < count; standing.n_entries++) {
        const struct entry *own = standing.n_entries < kept
                                      ? &line->entries.items[line->first + standing.n_entries]
                                      : &line->opening;
        Gp__Entry *entry = standing.entries[standing.n_entries] = &entries[standing.n_entries];
        gp__entry__init(entry);
        entry->back = (uint64_t)(entered - own->place);
        entry->op = (uint32_t)own->op;
        entry->sequence = (uint64_t)own->sequence;
        entry->bytes = own->bytes;
        entry->state = own->state;
        entry->lasted = own->until_ns && own->until_ns - GP_STUCK_NS >= own->since_ns;
    }
    Gp__Status message = GP__STATUS__INIT;
    message.n_standings = 1;
    message.standings = (Gp__Standing *[]){&standing};
    gp_message_append(status, &message.base);
    free(standing.entries);
    free(entries);
}

void gp_standings_pack(struct gp_standings *standings, struct gp_ring *ring, bool ended,
                       gp_bytes *status)
{
    struct gp_call inside = read_board(standings, ring);
    int64_t watched_since_ns = find_watched_since(standings, ring);
    uint64_t dropped = ring->lanes[GP_LANE_CALLS].dropped;
    size_t limit = status->count + MAX_BYTES;
    for (struct line *line = gp_map_first(&standings->lines); line; line = gp_map_next(line)) {
        line->unsure |= dropped != standings->dropped[GP_LANE_CALLS];
        review(standings, line, watched_since_ns);
        bool still = !line->unsure && (ended || standings->now_ns - line->moved_ns >= GP_STILL_NS);
        if (still && line->told == TOLD_STILL)
            continue;
        still &= status->count < limit;
        if (still || line->told != TOLD_MOVING)
            pack_line(line, still, status);
        line->told = still ? TOLD_STILL : TOLD_MOVING;
    }
    standings->dropped[GP_LANE_CALLS] = dropped;

    Gp__Status message = GP__STATUS__INIT;
    message.follows_lines = !ring->unpinned && gp_map_count(&standings->lines) < GP_MAX_LINES;
    if (inside.start_ns && inside.start_ns < standings->now_ns - GP_STILL_NS) {
        message.inside = (uint32_t)inside.name;
        message.inside_since_ns = inside.start_ns;
    }
    gp_message_append(status, &message.base);
}

void gp_standings_free(struct gp_standings *standings)
{
    for (struct line *line = gp_map_first(&standings->lines); line; line = gp_map_next(line))
        free(line->entries.items);
    gp_map_clear(&standings->lines);
    for (awaited_list *list; (list = gp_map_first(&standings->kernels));)
        stop_awaiting(standings, list);
}
