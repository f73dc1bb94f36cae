#include "aggregator/analysis/meeting.h"

#include <inttypes.h>
#include <string.h>

#include "aggregator/analysis/lateness.h"
#include "proto/clock.h"
#include "proto/terms.h"

/* CUPTI publishes no bound for its mapping of GPU time to the host's; this much is let pass. */
#define GPU_CLOCK_TOLERANCE_NS (20 * GP_US)

enum {
    AHEAD = 32 /* members, that are fetched into the cache */
};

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
    return a == b || strcmp(a, b) == 0 ? a : "mixed";
}

void gp_method_merge(struct gp_method *into, struct gp_method other)
{
    into->type = merged(into->type, other.type);
    into->algorithm = merged(into->algorithm, other.algorithm);
    into->protocol = merged(into->protocol, other.protocol);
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
        (!meeting->kind.bytes && !meeting->kind.unsized && meeting->kind.op != GP_OP_BARRIER))
        return false;
    for (int64_t i = 0; i < meeting->kind.ranks; i++)
        if (last->start_ns - meeting->members[i].end_ns >
            last->clock_error_ns + meeting->members[i].clock_error_ns + GPU_CLOCK_TOLERANCE_NS)
            return true;
    return false;
}

static struct gp_account *account_of(struct gp_ledger *ledger,
                                     const struct gp_communicator *communicator)
{
    while (ledger->accounts.count <= communicator->index)
        GP_PUSH(ledger->accounts) = (struct gp_account){0};
    struct gp_account *account = &ledger->accounts.items[communicator->index];
    if (!account->witness.traced)
        account->witness = gp_witness_new(ledger->traced);
    return account;
}

static struct gp_meeting_totals *totals_of(struct gp_ledger *ledger,
                                           const struct gp_meeting_kind *kind)
{
    struct gp_meeting_totals **latest = &account_of(ledger, kind->communicator)->latest;
    if (!*latest || memcmp(&(*latest)->kind, kind, sizeof *kind) != 0)
        *latest = gp_map_get(&ledger->totals, kind, sizeof *kind, sizeof **latest);
    return *latest;
}

static void enter(struct gp_ledger *ledger, const struct gp_meeting *meeting,
                  const struct gp_arrival *last, int64_t waits_ns)
{
    struct gp_meeting_totals *totals = totals_of(ledger, &meeting->kind);
    GP_EACH_MEMBER (member, meeting)
        totals->has_requests |= member->is_request;
    ledger->acausal += is_acausal(meeting, last);

    totals->kind = meeting->kind;
    totals->lopsided |= meeting->lopsided;
    gp_method_merge(&totals->method, meeting->method);
    GP_PUSH(totals->transfers_ns) = last->end_ns - last->start_ns;
    totals->transfer_ns += last->end_ns - last->start_ns;
    totals->wait_ns += waits_ns / GP_MAX(meeting->kind.ranks, 1);
}

bool gp_ledger_is_loss(struct gp_ledger *ledger, const struct gp_communicator *communicator,
                       int64_t at_ns)
{
    return gp_witness_vouches(&account_of(ledger, communicator)->witness, at_ns);
}

/* Its number among those that are replayed, as it is if all its members' tracks have it. */
static int32_t link_tracks(struct gp_ledger *ledger, const struct gp_meeting *meeting)
{
    GP_EACH_MEMBER (member, meeting)
        if (member->node == GP_NO_NODE)
            return GP_NO_NODE;
    GP_PUSH(ledger->replayed) = meeting->kind;
    return (int32_t)ledger->replayed.count - 1;
}

static void tell_members(struct gp_ledger *ledger, const struct gp_meeting *meeting,
                         const struct gp_arrival *last, int64_t waits_ns)
{
    int32_t replayed = link_tracks(ledger, meeting);
    GP_EACH_MEMBER (member, meeting) {
        struct gp_arrival *kept = &GP_PUSH(ledger->members);
        *kept = *member;
        kept->attendance = (uint32_t)member->worker->attendances.count;
        GP_PUSH(member->worker->attendances) = (struct gp_attendance){
            .start_ns = member->start_ns,
            .end_ns = member->end_ns,
            .all_here_ns = last->start_ns,
            .caused_ns = member == last ? waits_ns / GP_MAX(meeting->kind.ranks - 1, 1) : 0,
            .node = replayed == GP_NO_NODE ? GP_NO_NODE : member->node,
            .meeting = replayed,
            .in_breakdown = member->in_breakdown,
            .counts = gp_ledger_counts(ledger, member),
            .covered = last->covered,
            .kept_waiting = member == last && waits_ns > 0,
        };
    }
}

void gp_ledger_settle(struct gp_ledger *ledger, const struct gp_meeting *meeting)
{
    const struct gp_arrival *last = last_to_arrive(meeting);
    size_t first = ledger->members.count;
    int64_t waits_ns = 0;
    GP_EACH_MEMBER (member, meeting)
        waits_ns += GP_MIN(member->end_ns, last->start_ns) - member->start_ns;
    if (last->covered)
        enter(ledger, meeting, last, waits_ns);
    GP_PUSH(ledger->open) =
        (struct gp_open_meeting){meeting->kind, first, first + (size_t)(last - meeting->members)};
    tell_members(ledger, meeting, last, waits_ns);
    gp_witness_note(&account_of(ledger, meeting->kind.communicator)->witness, last->start_ns);
}

void gp_ledger_close_window(struct gp_ledger *ledger)
{
    const struct gp_arrival *members = ledger->members.items;
    size_t fetched = 0;
    GP_EACH (open, ledger->open) {
        for (size_t due = open->first_member + (size_t)open->kind.ranks + AHEAD;
             fetched < GP_MIN(due, ledger->members.count); fetched++)
            gp_lateness_prefetch(&members[fetched], &members[fetched - GP_MIN(fetched, AHEAD / 2)]);
        gp_lateness_settle(
            ledger, &(struct gp_meeting){open->kind, .members = members + open->first_member},
            members + open->last_to_arrive);
    }
    ledger->open.count = ledger->members.count = 0;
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
    if (ledger->first_contradiction)
        gp_strings_add(warnings, "%s", ledger->first_contradiction);
}

void gp_ledger_free(struct gp_ledger *ledger)
{
    for (struct gp_meeting_totals *t = gp_map_first(&ledger->totals); t; t = gp_map_next(t))
        free(t->transfers_ns.items);
    gp_map_clear(&ledger->totals);
    GP_EACH (account, ledger->accounts)
        gp_witness_free(&account->witness);
    free(ledger->accounts.items);
    free(ledger->replayed.items);
    free(ledger->cleared.items);
    free(ledger->first_contradiction);
    free(ledger->arrivals_ns.items);
    free(ledger->open.items);
    free(ledger->members.items);
}
