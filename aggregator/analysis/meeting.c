#include "aggregator/analysis/meeting.h"

#include <inttypes.h>
#include <string.h>

#include "aggregator/timeline/terms.h"
#include "proto/clock.h"

/* CUPTI publishes no bound for its mapping of GPU time to the host's; this much is let pass. */
#define GPU_CLOCK_TOLERANCE_NS (20 * GP_US)

/* How long a process runs on a GPU before the driver moves on to the next, on an H100 or H200. */
#define GPU_TURN_NS (2300 * GP_US)

struct gp_method gp_method_of(const struct gp_source *source, const struct gp_call *operation)
{
    return (struct gp_method){gp_source_borrow_name(source, operation->type),
                              gp_source_borrow_name(source, operation->algorithm),
                              gp_source_borrow_name(source, operation->protocol)};
}

static const char *merged(const char *a, const char *b)
{
    if (!a || !b)
        return a ? a : b;
    return strcmp(a, b) == 0 ? a : "mixed";
}

void gp_method_merge(struct gp_method *into, struct gp_method other)
{
    into->type = merged(into->type, other.type);
    into->algorithm = merged(into->algorithm, other.algorithm);
    into->protocol = merged(into->protocol, other.protocol);
}

static int64_t clock_error(const struct gp_arrival *member)
{
    return member->worker->source->clock.error_ns;
}

/* Turns on a shared GPU go in a fixed order, so the same rank can be last every time by chance. */
static int64_t excusable_delay(const struct gp_arrival *last)
{
    return last->worker->source->gpu_sharers * GPU_TURN_NS;
}

static const struct gp_arrival *last_to_arrive(const struct gp_meeting *meeting)
{
    const struct gp_arrival *last = meeting->members;
    for (int64_t i = 1; i < meeting->kind.ranks; i++)
        if (meeting->members[i].start_ns > last->start_ns)
            last = &meeting->members[i];
    return last;
}

static bool is_acausal(const struct gp_meeting *meeting, const struct gp_arrival *last)
{
    /* MPI returns at once from a collective of no bytes. */
    if (!gp_ops[meeting->kind.op].waits_for_all ||
        (!meeting->kind.bytes && meeting->kind.op != GP_OP_BARRIER))
        return false;
    for (int64_t i = 0; i < meeting->kind.ranks; i++)
        if (last->start_ns - meeting->members[i].end_ns >
            clock_error(last) + clock_error(&meeting->members[i]) + GPU_CLOCK_TOLERANCE_NS)
            return true;
    return false;
}

static bool counts(const struct gp_ledger *ledger, const struct gp_arrival *member)
{
    return member->in_breakdown || ledger->host_waits_count;
}

/* Returns the member's wait. */
static int64_t split(const struct gp_ledger *ledger, const struct gp_arrival *member,
                     int64_t all_here_ns)
{
    struct gp_worker *worker = member->worker;
    int64_t waited_until_ns = GP_MIN(member->end_ns, all_here_ns);
    if (counts(ledger, member)) {
        worker->meetings++;
        worker->wait_ns += waited_until_ns - member->start_ns;
        worker->transfer_ns += member->end_ns - waited_until_ns;
    }
    return waited_until_ns - member->start_ns;
}

/* A request can have held its rank up only since the rank's latest meeting: a receive may be posted
 * long before it is needed, and requests that are open together lose that time only once. */
static int64_t fresh_wait(const struct gp_arrival *member, int64_t wait_ns)
{
    int64_t before_ns = member->worker->last_met_ns, until_ns = member->start_ns + wait_ns;
    return member->is_request ? GP_MAX(0, until_ns - GP_MAX(member->start_ns, before_ns)) : wait_ns;
}

static void enter(struct gp_ledger *ledger, const struct gp_meeting *meeting,
                  const struct gp_arrival *last)
{
    struct gp_meeting_totals *totals =
        gp_map_get(&ledger->totals, &meeting->kind, sizeof meeting->kind, sizeof *totals);
    int64_t ranks = meeting->kind.ranks, waits_ns = 0, certain_ns = 0;
    for (const struct gp_arrival *member = meeting->members; member < meeting->members + ranks;
         member++) {
        int64_t wait_ns = split(ledger, member, last->start_ns);
        int64_t error_ns = clock_error(member) + clock_error(last);
        int64_t fresh_ns = fresh_wait(member, wait_ns);
        waits_ns += wait_ns;
        member->worker->fresh_wait_ns += counts(ledger, member) ? fresh_ns : 0;
        certain_ns += GP_MAX(0, fresh_ns - error_ns - excusable_delay(last));
        totals->has_requests |= member->is_request;
    }
    if (ranks > 1 && waits_ns > 0 && counts(ledger, last)) {
        last->worker->times_last++;
        last->worker->caused_wait_ns += waits_ns / (ranks - 1);
        last->worker->certain_caused_wait_ns += certain_ns / (ranks - 1);
    }
    ledger->acausal += is_acausal(meeting, last);

    totals->kind = meeting->kind;
    totals->lopsided |= meeting->lopsided;
    gp_method_merge(&totals->method, meeting->method);
    GP_PUSH(totals->transfers_ns) = last->end_ns - last->start_ns;
    totals->transfer_ns += last->end_ns - last->start_ns;
    totals->wait_ns += waits_ns / GP_MAX(ranks, 1);
}

static struct gp_witness *witness_of(struct gp_ledger *ledger,
                                     const struct gp_communicator *communicator)
{
    struct gp_witness *witness =
        gp_map_get(&ledger->witnesses, &communicator, sizeof communicator, sizeof *witness);
    if (!witness->traced)
        *witness = gp_witness_new(ledger->traced);
    return witness;
}

bool gp_ledger_is_loss(struct gp_ledger *ledger, const struct gp_communicator *communicator,
                       int64_t at_ns)
{
    return gp_witness_vouches(witness_of(ledger, communicator), at_ns);
}

void gp_ledger_settle(struct gp_ledger *ledger, const struct gp_meeting *meeting)
{
    const struct gp_arrival *last = last_to_arrive(meeting);
    if (gp_intervals_find(last->worker->covered, last->start_ns))
        enter(ledger, meeting, last);
    for (const struct gp_arrival *member = meeting->members;
         member < meeting->members + meeting->kind.ranks; member++) {
        struct gp_worker *worker = member->worker;
        int64_t waited_until_ns = GP_MIN(member->end_ns, last->start_ns);
        worker->last_met_ns = GP_MAX(worker->last_met_ns, waited_until_ns);
        if (member->in_breakdown)
            gp_sweep_add(&worker->sweep, GP_LAYER_TRANSFER, waited_until_ns, member->end_ns);
    }
    gp_witness_note(witness_of(ledger, meeting->kind.communicator), last->start_ns);
}

void gp_ledger_warn(const struct gp_ledger *ledger, gp_strings *warnings)
{
    const struct {
        int64_t count;
        const char *trouble;
    } all[] = {
        {ledger->incomplete, "Collectives left out because a member's record is missing"},
        {ledger->contradictory,
         "Collectives left out because their members disagree on the size or the grouping"},
        {ledger->unpaired_messages, "Sends and receives left out because they could not be paired"},
        {ledger->acausal, "Waits and bandwidths may be wrong, since the clocks are further apart "
                          "than their bounds say. Collectives that end on one rank before they "
                          "begin on another"},
    };
    for (size_t i = 0; i < GP_COUNT(all); i++)
        if (all[i].count)
            gp_strings_add(warnings, "%s: %" PRId64, all[i].trouble, all[i].count);
}

void gp_ledger_free(struct gp_ledger *ledger)
{
    for (struct gp_meeting_totals *t = gp_map_first(&ledger->totals); t; t = gp_map_next(t))
        free(t->transfers_ns.items);
    gp_map_clear(&ledger->totals);
    for (struct gp_witness *w = gp_map_first(&ledger->witnesses); w; w = gp_map_next(w))
        gp_witness_free(w);
    gp_map_clear(&ledger->witnesses);
}
