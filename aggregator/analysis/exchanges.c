#include "aggregator/analysis/exchanges.h"

#include "aggregator/timeline/keys.h"

/* One kernel or call. The first party of an exchange speaks for it. */
struct party {
    struct gp_arrival arrival;
    const struct gp_communicator *communicator;
    struct gp_method method;
    uint32_t rank;
    int64_t sent_bytes, received_bytes;
    int64_t sends, receives; /* with other ranks */
    bool sends_to_itself, sized;
    struct party *first, *next;

    int64_t parties, loose_ends;
    bool broken;
};

struct loose_end {
    struct party *party;
    int64_t op;
};

/* Returns the first party of the two exchanges, which are now one. */
static struct party *merge(struct party *a, struct party *b)
{
    if (a == b)
        return a;
    struct party *larger = a->parties >= b->parties ? a : b, *smaller = larger == a ? b : a;
    struct party *last = smaller;
    for (smaller->first = larger; last->next; last = last->next)
        last->next->first = larger;
    last->next = larger->next;
    larger->next = smaller;
    larger->parties += smaller->parties;
    larger->loose_ends += smaller->loose_ends;
    larger->broken |= smaller->broken;
    return larger;
}

static void attach(struct gp_exchanges *exchanges, struct party *party,
                   const struct gp_call *message)
{
    struct gp_match_key key;
    bool matchable = gp_match_key_of(party->arrival.worker->source, message, &key);
    if (!matchable || !key.communicator->members[message->peer]) {
        party->first->broken = true;
        return;
    }
    struct loose_end *end = gp_map_get(&exchanges->loose_ends, &key, sizeof key, sizeof *end);
    if (!end->party) {
        *end = (struct loose_end){party, message->op};
        party->first->loose_ends++;
        return;
    }
    struct party *first = merge(party->first, end->party->first);
    first->loose_ends--;
    first->broken |= end->op == message->op;
    gp_map_remove(&exchanges->loose_ends, end);
}

static void tally(struct party *party, const struct gp_call *message)
{
    bool sending = message->op == GP_OP_SEND, itself = message->peer == party->rank;
    *(sending ? &party->sent_bytes : &party->received_bytes) += message->bytes;
    *(sending ? &party->sends : &party->receives) += !itself;
    party->sends_to_itself |= itself;
    party->sized |= !(message->flags & GP_CALL_UNSIZED);
    gp_method_merge(&party->method, gp_method_of(party->arrival.worker->source, message));
}

/* Between two ranks, only a message to oneself tells a collective from a plain send. */
static enum gp_op pattern_of(const struct party *first)
{
    int64_t others = first->parties - 1, messages = 0, most_sends = 0, most_receives = 0;
    bool to_itself = false;
    for (const struct party *p = first; p; p = p->next) {
        messages += p->sends;
        most_sends = GP_MAX(most_sends, p->sends);
        most_receives = GP_MAX(most_receives, p->receives);
        to_itself |= p->sends_to_itself;
    }
    if (first->parties != first->communicator->size || others < 1 || (others == 1 && !to_itself))
        return GP_OP_SENDRECV;
    if (messages == first->parties * others && most_sends == others && most_receives == others)
        return GP_OP_ALLTOALL;
    if (messages != others)
        return GP_OP_SENDRECV;
    for (const struct party *p = first; p; p = p->next)
        if (others > 1 || p->sends_to_itself) {
            if (p->receives == others)
                return GP_OP_GATHER;
            if (p->sends == others)
                return GP_OP_SCATTER;
        }
    return GP_OP_SENDRECV;
}

/* A rank that comes twice has split the exchange over two kernels, and waits mean nothing then. */
static bool repeats_a_rank(const struct party *first)
{
    if (first->parties <= 2)
        return false; /* a rank's message to itself has two calls, and is sound */
    bool *seen = gp_alloc(first->communicator->size, sizeof *seen), repeats = false;
    for (const struct party *p = first; p && !repeats; p = p->next) {
        repeats = p->communicator != first->communicator || seen[p->rank];
        seen[repeats ? first->rank : p->rank] = true;
    }
    free(seen);
    return repeats;
}

static void settle(struct gp_exchanges *exchanges, const struct party *first)
{
    struct gp_meeting meeting = {.kind = {first->communicator, pattern_of(first), first->parties,
                                          .operations = 1, .unsized = true}};
    exchanges->members.count = 0;
    for (const struct party *p = first; p; p = p->next) {
        GP_PUSH(exchanges->members) = p->arrival;
        meeting.kind.bytes = GP_MAX(meeting.kind.bytes, GP_MAX(p->sent_bytes, p->received_bytes));
        meeting.kind.unsized &= !p->sized;
        gp_method_merge(&meeting.method, p->method);
    }
    meeting.members = exchanges->members.items;
    gp_ledger_settle(exchanges->ledger, &meeting);
}

/* An end that is still loose when the run is over may have been cut off by a window's edge. */
static bool is_loss(const struct gp_exchanges *exchanges, const struct party *party)
{
    int64_t at_ns = party->arrival.start_ns;
    return exchanges->finishing ? gp_ledger_is_loss(exchanges->ledger, party->communicator, at_ns)
                                : gp_intervals_find(exchanges->ledger->traced, at_ns) != NULL;
}

static void close_if_whole(struct gp_exchanges *exchanges, struct party *first)
{
    if (first->loose_ends)
        return;
    bool sound = !first->broken && !repeats_a_rank(first);
    if (sound)
        settle(exchanges, first);
    for (struct party *p = first, *next; p; p = next) {
        next = p->next;
        if (!sound && is_loss(exchanges, p))
            exchanges->ledger->unpaired_messages += (int64_t)p->arrival.operation_count;
        free(p);
    }
}

void gp_exchanges_add(struct gp_exchanges *exchanges, const struct gp_arrival *arrival,
                      const struct gp_call *operations)
{
    const struct gp_membership *own =
        gp_source_borrow_membership(arrival->worker->source, operations->communicator);
    struct party *party = gp_alloc(1, sizeof *party);
    *party = (struct party){.arrival = *arrival,
                            .communicator = own->communicator,
                            .rank = own->rank,
                            .first = party,
                            .parties = 1};
    for (size_t i = 0; i < arrival->operation_count; i++) {
        tally(party, &operations[i]);
        attach(exchanges, party, &operations[i]);
    }
    close_if_whole(exchanges, party->first);
}

void gp_exchanges_finish(struct gp_exchanges *exchanges)
{
    exchanges->finishing = true;
    for (struct loose_end *end = gp_map_first(&exchanges->loose_ends); end;
         end = gp_map_next(end)) {
        struct party *first = end->party->first;
        first->broken = true;
        first->loose_ends--;
        close_if_whole(exchanges, first);
    }
    gp_map_clear(&exchanges->loose_ends);
    free(exchanges->members.items);
}
