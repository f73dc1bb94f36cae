#include "aggregator/analysis/collectives.h"

#include <inttypes.h>
#include <string.h>

#include "proto/stall.h"
#include "proto/terms.h"

struct pending {
    struct gp_meeting_kind kind;
    struct gp_method method;
    struct gp_arrival *members; /* by rank in the communicator */
    int64_t arrived, latest_ns;
    int64_t least_bytes;
    bool contradictory;
};

/* A communicator mostly has one collective pending at a time, which then needs no look-up. */
struct gp_venue {
    struct gp_match_key key;
    struct pending pending; /* it is free while none has arrived */
    size_t elsewhere;
};

struct gp_collectives gp_collectives_new(struct gp_ledger *ledger, const struct gp_run *run)
{
    size_t count = gp_map_count(&run->communicators);
    return (struct gp_collectives){ledger, gp_alloc(count, sizeof(struct gp_venue)),
                                   .venue_count = count};
}

/* The replayed collectives of one kernel share a sequence number. */
static bool precedes(const struct gp_call *a, const struct gp_call *b)
{
    if (a->op != b->op)
        return a->op < b->op;
    return a->sequence != b->sequence ? a->sequence < b->sequence : a->tag < b->tag;
}

void gp_contents_find(struct gp_contents *c, const struct gp_arrival *arrival,
                      const struct gp_call *operations)
{
    const struct gp_source *source = arrival->worker->source;
    const struct gp_call *lead = NULL;
    *c = (struct gp_contents){.op = (uint32_t)operations->op};
    for (const struct gp_call *one = operations; one < operations + arrival->operation_count;
         one++) {
        bool message = gp_op_is_message(one->op);
        c->op = one->op == c->op ? c->op : GP_OP_MIXED;
        c->bytes += one->bytes;
        c->unsized |= one->flags & GP_CALL_UNSIZED;
        c->uneven |= message || one->flags & GP_CALL_UNEVEN;
        gp_method_merge(&c->method, gp_method_of(source, one));
        if (message)
            continue;
        c->collectives++;
        if (!lead || precedes(one, lead))
            lead = one;
    }
    if (!lead)
        return;
    c->matchable = gp_match_key_of(source, lead, &c->key);
    c->rank = gp_source_borrow_membership(source, lead->communicator)->rank;
}

/* Where no collective can be whole, one member counts them, and none is kept waiting. */
static bool is_first_present(const struct gp_communicator *communicator, uint32_t rank)
{
    for (uint32_t i = 0; i < rank && i < communicator->size; i++)
        if (communicator->members[i])
            return false;
    return true;
}

static void join(struct pending *pending, const struct gp_arrival *arrival,
                 const struct gp_contents *contents)
{
    uint32_t rank = contents->rank;
    struct gp_meeting_kind *kind = &pending->kind;
    pending->contradictory |=
        pending->members[rank].worker || contents->collectives != kind->operations ||
        (!contents->uneven && !kind->unsized && contents->bytes != kind->bytes);
    kind->unsized &= contents->unsized;
    kind->op = contents->op == kind->op ? kind->op : GP_OP_MIXED;
    kind->bytes = GP_MAX(kind->bytes, contents->bytes);
    pending->least_bytes =
        pending->arrived ? GP_MIN(pending->least_bytes, contents->bytes) : contents->bytes;
    gp_method_merge(&pending->method, contents->method);
    pending->arrived += !pending->members[rank].worker;
    pending->members[rank] = *arrival;
    pending->latest_ns = arrival->start_ns;
}

/* The root of an MPI_Gatherv or MPI_Scatterv gives the whole size, and the others their shares. */
static bool is_lopsided(const struct pending *pending)
{
    const struct gp_meeting_kind *kind = &pending->kind;
    return (kind->op == GP_OP_GATHER || kind->op == GP_OP_SCATTER) &&
           pending->least_bytes < kind->bytes / kind->ranks / 2;
}

/* Call it before the member joins the others. */
static void name_mismatch(struct gp_ledger *ledger, const struct pending *pending,
                          const struct gp_worker *worker, const struct gp_contents *contents)
{
    const struct gp_meeting_kind *kind = &pending->kind;
    const struct gp_arrival *other = pending->members;
    if (ledger->first_contradiction || !pending->arrived || contents->uneven || kind->unsized ||
        contents->bytes == kind->bytes)
        return;
    while (!other->worker)
        other++;
    ledger->first_contradiction =
        gp_format("The first mismatch is %s %" PRId64 " on %s: rank %" PRId64 " gave %" PRId64
                  " bytes, and rank %" PRId64 " gave %" PRId64,
                  gp_ops[contents->key.op].name, contents->key.sequence % GP_FIRST_OWN_SEQUENCE,
                  kind->communicator->label, other->worker->source->rank, kind->bytes,
                  worker->source->rank, contents->bytes);
}

static void note_stall(struct gp_ledger *ledger, const struct pending *pending,
                       struct gp_match_key key, const struct gp_arrival *last)
{
    int64_t waited_ns = 0;
    for (const struct gp_arrival *one = pending->members;
         one < pending->members + pending->kind.ranks; one++)
        waited_ns = GP_MAX(waited_ns, GP_MIN(one->end_ns, last->start_ns) - one->start_ns);
    if (waited_ns >= GP_STUCK_NS)
        GP_PUSH(ledger->cleared) =
            (struct gp_cleared_stall){key, waited_ns, last->worker->source->rank};
}

static struct pending *find_pending(struct gp_collectives *collectives, struct gp_venue *venue,
                                    const struct gp_contents *contents)
{
    const struct gp_match_key *key = &contents->key;
    struct pending *pending = &venue->pending;
    if (pending->arrived && memcmp(&venue->key, key, sizeof *key) == 0)
        return pending;
    struct pending *other =
        venue->elsewhere ? gp_map_find(&collectives->pending, key, sizeof *key) : NULL;
    if (other)
        return other;
    if (pending->arrived) {
        pending = gp_map_get(&collectives->pending, key, sizeof *key, sizeof *pending);
        venue->elsewhere++;
    } else {
        venue->key = *key;
    }
    const struct gp_communicator *c = key->communicator;
    *pending = (struct pending){
        {c, contents->op, c->size, contents->bytes, contents->collectives, contents->unsized},
        .members =
            pending->members ? pending->members : gp_alloc(c->size, sizeof *pending->members)};
    return pending;
}

static void vacate(struct gp_collectives *collectives, struct gp_venue *venue,
                   struct pending *pending)
{
    if (pending == &venue->pending) {
        while (pending->arrived)
            pending->members[--pending->arrived].worker = NULL;
        return;
    }
    free(pending->members);
    gp_map_remove(&collectives->pending, pending);
    venue->elsewhere--;
}

void gp_collectives_add(struct gp_collectives *collectives, const struct gp_arrival *arrival,
                        const struct gp_contents *contents)
{
    struct gp_ledger *ledger = collectives->ledger;
    const struct gp_communicator *communicator = contents->key.communicator;
    if (!contents->matchable || communicator->present < communicator->size) {
        if (is_first_present(communicator, contents->rank) &&
            gp_intervals_find(ledger->traced, arrival->start_ns))
            ledger->incomplete += contents->collectives;
        return;
    }
    struct gp_venue *venue = &collectives->venues[communicator->index];
    struct pending *pending = find_pending(collectives, venue, contents);
    name_mismatch(ledger, pending, arrival->worker, contents);
    join(pending, arrival, contents);
    if (pending->arrived < pending->kind.ranks)
        return;
    note_stall(ledger, pending, contents->key, arrival);
    if (pending->contradictory)
        ledger->contradictory += pending->kind.operations;
    else
        gp_ledger_settle(ledger, &(struct gp_meeting){pending->kind, pending->method,
                                                      pending->members, is_lopsided(pending)});
    vacate(collectives, venue, pending);
}

static void abandon(struct gp_ledger *ledger, struct pending *pending)
{
    if (pending->arrived &&
        gp_ledger_is_loss(ledger, pending->kind.communicator, pending->latest_ns))
        ledger->incomplete += pending->kind.operations;
    free(pending->members);
}

void gp_collectives_finish(struct gp_collectives *collectives)
{
    for (size_t i = 0; i < collectives->venue_count; i++)
        abandon(collectives->ledger, &collectives->venues[i].pending);
    for (struct pending *p = gp_map_first(&collectives->pending); p; p = gp_map_next(p))
        abandon(collectives->ledger, p);
    gp_map_clear(&collectives->pending);
    free(collectives->venues);
}
