#include "aggregator/analysis/collectives.h"

#include <inttypes.h>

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

/* What one member's kernel or call holds. */
struct contents {
    const struct gp_call *lead; /* its lowest collective, by which a fused kernel is matched */
    int64_t op, bytes, collectives;
    bool uneven, unsized;
    struct gp_method method;
};

/* The replayed collectives of one kernel share a sequence number. */
static bool precedes(const struct gp_call *a, const struct gp_call *b)
{
    if (a->op != b->op)
        return a->op < b->op;
    return a->sequence != b->sequence ? a->sequence < b->sequence : a->tag < b->tag;
}

static struct contents contents_of(const struct gp_arrival *arrival,
                                   const struct gp_call *operations)
{
    struct contents c = {.op = operations->op};
    for (const struct gp_call *one = operations; one < operations + arrival->operation_count;
         one++) {
        bool message = gp_op_is_message(one->op);
        c.op = one->op == c.op ? c.op : GP_OP_MIXED;
        c.bytes += one->bytes;
        c.unsized |= one->flags & GP_CALL_UNSIZED;
        c.uneven |= message || one->flags & GP_CALL_UNEVEN;
        gp_method_merge(&c.method, gp_method_of(arrival->worker->source, one));
        if (message)
            continue;
        c.collectives++;
        if (!c.lead || precedes(one, c.lead))
            c.lead = one;
    }
    return c;
}

/* Where no collective can be whole, one member counts them, and none is kept waiting. */
static bool is_first_present(const struct gp_communicator *communicator, uint32_t rank)
{
    for (uint32_t i = 0; i < rank && i < communicator->size; i++)
        if (communicator->members[i])
            return false;
    return true;
}

static void join(struct pending *pending, const struct gp_arrival *arrival, uint32_t rank,
                 const struct contents *contents)
{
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
                          const struct gp_source *source, const struct contents *contents)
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
                  gp_ops[contents->lead->op].name, contents->lead->sequence % GP_FIRST_OWN_SEQUENCE,
                  kind->communicator->label, other->worker->source->rank, kind->bytes, source->rank,
                  contents->bytes);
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

bool gp_collectives_add(struct gp_collectives *collectives, const struct gp_arrival *arrival,
                        const struct gp_call *operations)
{
    const struct gp_source *source = arrival->worker->source;
    struct contents contents = contents_of(arrival, operations);
    if (!contents.lead)
        return false;
    struct gp_match_key key;
    bool matchable = gp_match_key_of(source, contents.lead, &key);
    const struct gp_communicator *communicator = key.communicator;
    uint32_t rank = gp_source_borrow_membership(source, contents.lead->communicator)->rank;
    if (!matchable || communicator->present < communicator->size) {
        if (is_first_present(communicator, rank) &&
            gp_intervals_find(collectives->ledger->traced, arrival->start_ns))
            collectives->ledger->incomplete += contents.collectives;
        return true;
    }

    struct pending *pending = gp_map_get(&collectives->pending, &key, sizeof key, sizeof *pending);
    if (!pending->members) {
        pending->kind =
            (struct gp_meeting_kind){communicator,   contents.op,          communicator->size,
                                     contents.bytes, contents.collectives, contents.unsized};
        pending->members = gp_alloc(communicator->size, sizeof *pending->members);
    }
    name_mismatch(collectives->ledger, pending, source, &contents);
    join(pending, arrival, rank, &contents);
    if (pending->arrived < pending->kind.ranks)
        return true;
    note_stall(collectives->ledger, pending, key, arrival);
    if (pending->contradictory)
        collectives->ledger->contradictory += pending->kind.operations;
    else
        gp_ledger_settle(collectives->ledger,
                         &(struct gp_meeting){pending->kind, pending->method, pending->members,
                                              is_lopsided(pending)});
    free(pending->members);
    gp_map_remove(&collectives->pending, pending);
    return true;
}

void gp_collectives_finish(struct gp_collectives *collectives)
{
    for (struct pending *p = gp_map_first(&collectives->pending); p; p = gp_map_next(p)) {
        if (gp_ledger_is_loss(collectives->ledger, p->kind.communicator, p->latest_ns))
            collectives->ledger->incomplete += p->kind.operations;
        free(p->members);
    }
    gp_map_clear(&collectives->pending);
}
