#include "aggregator/analysis/stalls.h"

#include "proto/stall.h"
#include "proto/terms.h"

/* One end of a line. */
struct side {
    const struct gp_source *source;
    const struct gp_standing *standing; /* NULL if it is silent */
};
typedef GP_ARRAY(struct side) sides;

/* Each source's id for each of its places in communicators. */
struct seat {
    const struct gp_communicator *communicator;
    int64_t rank;
};

struct search {
    struct gp_stalls *stalls;
    struct gp_map ids; /* by seat */
};

static const struct gp_standing never_entered;

/* False if the member moves on this line, or does not say. */
static bool add_side(const struct search *search, sides *all, struct seat seat, struct gp_line line)
{
    const struct gp_source *source = seat.communicator->members[seat.rank];
    const int64_t *id = gp_map_find(&search->ids, &seat, sizeof seat);
    if (!source || !id)
        return true;
    line.communicator = *id;
    const struct gp_standing *standing =
        gp_map_find(&source->whereabouts.standings, &line, sizeof line);
    bool silent = gp_source_is_silent(source, search->stalls->now_ns);
    GP_PUSH(*all) = (struct side){source, silent ? NULL : standing ? standing : &never_entered};
    return silent || (source->whereabouts.known && (!standing || standing->still_since_ns));
}

static bool disagree(const struct gp_line_entry *a, const struct gp_line_entry *b, bool messages)
{
    return a && b &&
           ((!messages && a->op != b->op) ||
            (a->bytes >= 0 && b->bytes >= 0 && a->bytes != b->bytes));
}

static const struct gp_line_entry *entry_of(const struct side *side, int64_t place)
{
    return side->standing ? gp_standing_borrow_entry(side->standing, place) : NULL;
}

/* The first place at which two members started different things; INT64_MAX if there is none. */
static int64_t find_mismatch(const sides *all, const struct gp_standing *open, bool messages)
{
    GP_EACH (entry, open->entries)
        GP_EACH (side, *all)
            if (entry->state != GP__ENTRY__STATE__FINISHED &&
                disagree(entry, entry_of(side, entry->place), messages))
                return entry->place;
    return INT64_MAX;
}

static int64_t first_open(const struct gp_standing *standing, Gp__Entry__State state)
{
    GP_EACH (entry, standing->entries)
        if (entry->state == state)
            return entry->place;
    return INT64_MAX;
}

/* The others may be through a small broadcast or reduction without the member that is missing. */
static int64_t first_awaited(const sides *all, int64_t from)
{
    int64_t first = INT64_MAX;
    GP_EACH (side, *all) {
        if (!side->standing)
            continue;
        GP_EACH (entry, side->standing->entries)
            if (entry->place >= from && (gp_line_entry_is_open(entry) || entry->lasted))
                first = GP_MIN(first, entry->place);
    }
    return first == INT64_MAX ? from : first;
}

/* Where the line is stuck, if it is: at a disagreement, else at the first that a member never
 * came to. If all came to all, the member that has finished the most tells best. */
static int64_t find_place(const sides *all, bool messages, struct gp_stall *stall)
{
    int64_t fewest = INT64_MAX, most = 0, open = -1;
    const struct gp_standing *earliest = NULL;
    GP_EACH (side, *all) {
        if (!side->standing)
            continue;
        int64_t own = first_open(side->standing, GP__ENTRY__STATE__WAITING);
        fewest = GP_MIN(fewest, side->standing->entered);
        most = GP_MAX(most, side->standing->entered);
        open = own == INT64_MAX ? open : GP_MAX(open, own);
        if (!earliest || own < first_open(earliest, GP__ENTRY__STATE__WAITING))
            earliest = side->standing;
    }
    int64_t mismatch = earliest ? find_mismatch(all, earliest, messages) : INT64_MAX;
    stall->mismatched = mismatch != INT64_MAX && mismatch <= fewest;
    if (stall->mismatched)
        return mismatch;
    if (fewest < most)
        return first_awaited(all, fewest);
    stall->or_later = stall->communicator->library == GP_LIBRARY_NCCL && open + 1 < most;
    return open;
}

/* For how long it has waited at this place, or -1. A watchdog ends the wait, and then the job. */
static int64_t waited_at(const struct side *side, const struct gp_line_entry *entry, bool all_came)
{
    int64_t still_ns = side->source->last_ns - side->standing->still_since_ns;
    if (entry->state == GP__ENTRY__STATE__FINISHED)
        return entry->lasted && side->source->ended && !all_came ? GP_STUCK_NS : -1;
    if (entry->state == GP__ENTRY__STATE__UNWATCHED)
        return all_came ? -1 : still_ns;
    return entry->state == GP__ENTRY__STATE__WAITING ? still_ns : -1;
}

/* By majority, if there is one. */
static const struct gp_line_entry *choose_entry(const struct gp_stall *stall)
{
    const struct gp_line_entry *chosen = NULL;
    size_t lead = 0;
    GP_EACH (party, stall->parties) {
        if (party->part != GP_PART_WAITING)
            continue;
        chosen = lead ? chosen : party->entry;
        lead = disagree(chosen, party->entry, false) ? lead - 1 : lead + 1;
    }
    return chosen;
}

/* Takes the stall over. A group of messages is one stall, however many pairs it has. */
static void keep(struct gp_stalls *stalls, struct gp_stall *stall, bool messages)
{
    struct gp_stall *last = stalls->all.count ? &stalls->all.items[stalls->all.count - 1] : NULL;
    if (!messages || !last || last->communicator != stall->communicator ||
        !gp_op_is_message(last->entry->op) || last->mismatched != stall->mismatched) {
        GP_PUSH(stalls->all) = *stall;
        return;
    }
    GP_EACH (party, stall->parties)
        GP_PUSH(last->parties) = *party;
    last->waited_ns = GP_MAX(last->waited_ns, stall->waited_ns);
    free(stall->parties.items);
}

static void judge(struct gp_stalls *stalls, const struct gp_communicator *communicator,
                  const sides *all, bool messages)
{
    struct gp_stall stall = {.communicator = communicator};
    int64_t place = find_place(all, messages, &stall);
    bool all_came = !stall.mismatched, any_silent = false;
    GP_EACH (side, *all) {
        all_came &= !side->standing || side->standing->entered > place;
        any_silent |= !side->standing;
    }
    /* A message's kernel may be held up by any other in its group. */
    if (place < 0 || (messages && all_came && !any_silent))
        return;
    GP_EACH (side, *all) {
        const struct gp_line_entry *entry = entry_of(side, place);
        int64_t waited_ns = entry ? waited_at(side, entry, all_came) : -1;
        enum gp_part part = waited_ns >= 0 ? GP_PART_WAITING : GP_PART_PASSED;
        if (!side->standing || side->standing->entered <= place)
            part = side->standing ? GP_PART_MISSING : GP_PART_SILENT;
        GP_PUSH(stall.parties) = (struct gp_party){
            side->source, entry, part, side->standing ? side->standing->still_since_ns : 0};
        stall.waited_ns = GP_MAX(stall.waited_ns, waited_ns);
    }
    stall.entry = choose_entry(&stall);
    if (stall.waited_ns >= GP_STUCK_NS)
        keep(stalls, &stall, messages);
    else
        free(stall.parties.items);
}

static void search_collectives(const struct search *search, const struct gp_communicator *c)
{
    sides all = {0};
    bool still = true;
    for (int64_t rank = 0; still && rank < c->size; rank++)
        still = add_side(search, &all, (struct seat){c, rank}, (struct gp_line){0});
    if (still)
        judge(search->stalls, c, &all, false);
    free(all.items);
}

/* Each pair is met from both ends, and judged from the one that is further on. */
static void search_messages(const struct search *search, struct seat seat)
{
    const struct gp_communicator *c = seat.communicator;
    const struct gp_source *source = c->members[seat.rank];
    const int64_t *id = gp_map_find(&search->ids, &seat, sizeof seat);
    for (const struct gp_standing *own = id ? gp_map_first(&source->whereabouts.standings) : NULL;
         own; own = gp_map_next(own)) {
        const struct gp_line *line = gp_map_borrow_key(own);
        if (line->communicator != *id || !line->op || line->peer >= c->size)
            continue;
        struct gp_line mirror = {0, line->op == GP_OP_SEND ? GP_OP_RECV : GP_OP_SEND, seat.rank};
        sides pair = {0};
        if (add_side(search, &pair, seat, *line) &&
            add_side(search, &pair, (struct seat){c, line->peer}, mirror) && pair.count == 2 &&
            (!pair.items[1].standing || pair.items[1].standing->entered <= own->entered))
            judge(search->stalls, c, &pair, true);
        free(pair.items);
    }
}

/* In a chain of messages each rank waits for the next, and only the last is missing. A ring has no
 * last, and is left as it is. */
static void excuse_chains(struct gp_stalls *stalls)
{
    const struct gp_source *first = stalls->run->sources.items;
    size_t *waits_in = gp_alloc(stalls->run->sources.count, sizeof *waits_in), number = 0;
    GP_EACH (stall, stalls->all) {
        bool has_last = false;
        number++;
        GP_EACH (party, stall->parties)
            if (party->part == GP_PART_WAITING)
                waits_in[party->source - first] = number;
        GP_EACH (party, stall->parties)
            has_last |=
                party->part == GP_PART_SILENT ||
                (party->part == GP_PART_MISSING && waits_in[party->source - first] != number);
        GP_EACH (party, stall->parties)
            if (has_last && party->part == GP_PART_MISSING &&
                waits_in[party->source - first] == number)
                party->part = GP_PART_PASSED;
    }
    free(waits_in);
}

/* One rank that stays away soon stalls every communicator, some of them before its own. */
static void mark_followers(struct gp_stalls *stalls)
{
    const struct gp_source *first = stalls->run->sources.items;
    bool *waits = gp_alloc(stalls->run->sources.count, sizeof *waits);
    GP_EACH (stall, stalls->all)
        GP_EACH (party, stall->parties)
            waits[party->source - first] |= party->part == GP_PART_WAITING;
    GP_EACH (stall, stalls->all) {
        size_t absent = 0, excused = 0;
        GP_EACH (party, stall->parties) {
            absent += party->part == GP_PART_MISSING || party->part == GP_PART_SILENT;
            excused += party->part == GP_PART_MISSING && waits[party->source - first];
        }
        stall->follows = absent && excused == absent && !stall->mismatched;
    }
    free(waits);
}

static int compare_stalls(const void *left, const void *right)
{
    const struct gp_stall *a = left, *b = right;
    if (a->follows != b->follows)
        return GP_COMPARE(a->follows, b->follows);
    return a->waited_ns != b->waited_ns ? GP_COMPARE(b->waited_ns, a->waited_ns)
                                        : GP_COMPARE(a->communicator->hash, b->communicator->hash);
}

void gp_stalls_find(struct gp_stalls *stalls, const struct gp_run *run)
{
    *stalls = (struct gp_stalls){
        .run = run, .known = run->sources.count, .now_ns = gp_run_find_latest(run)};
    struct search search = {.stalls = stalls};
    GP_EACH (source, run->sources) {
        stalls->known &= source->whereabouts.known;
        GP_EACH (membership, source->memberships) {
            struct seat seat = {membership->communicator, membership->rank};
            if (membership->defined)
                *(int64_t *)gp_map_get(&search.ids, &seat, sizeof seat, sizeof(int64_t)) =
                    membership - source->memberships.items;
        }
    }
    for (const struct gp_communicator *c = gp_map_first(&run->communicators); c;
         c = gp_map_next(c)) {
        if (c->ambiguous)
            continue;
        search_collectives(&search, c);
        for (int64_t rank = 0; c->library == GP_LIBRARY_NCCL && rank < c->size; rank++)
            search_messages(&search, (struct seat){c, rank});
    }
    gp_map_clear(&search.ids);
    excuse_chains(stalls);
    mark_followers(stalls);
    GP_SORT(stalls->all, compare_stalls);
}

void gp_stalls_free(struct gp_stalls *stalls)
{
    GP_EACH (stall, stalls->all)
        free(stall->parties.items);
    free(stalls->all.items);
}
