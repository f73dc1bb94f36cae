#include "aggregator/analysis/lateness.h"

#include "proto/hash.h"

/* A worker's running totals when it last left a meeting together with the same company. */
struct parting {
    int64_t delayed_ns, computed_ns;
    uint64_t signature;
};

/* Waits for one member. */
struct charge {
    int64_t own_ns, passed_on_ns, busy_ns, slow_ns;
    int64_t lead_ns; /* the shortest of them */
};

struct gp_parting {
    uint64_t company;
    struct parting totals;
};

static struct parting *parting_of(struct gp_worker *worker, uint64_t company)
{
    struct gp_parting **latest = &worker->lateness.latest_parting;
    if (!*latest || (*latest)->company != company) {
        *latest = gp_map_get(&worker->lateness.partings, &company, sizeof company, sizeof **latest);
        (*latest)->company = company;
    }
    return &(*latest)->totals;
}

/* By its worker, before all were there. */
static int64_t computed_by_then(const struct gp_arrival *member)
{
    return member->worker->attendances.items[member->attendance].computed_ns;
}

static struct parting totals_of(const struct gp_arrival *member, int64_t computed_ns)
{
    return (struct parting){member->worker->lateness.delayed_ns + member->history.unmatched_ns,
                            computed_ns, member->history.signature};
}

static struct parting since_parting(const struct gp_arrival *member, uint64_t company)
{
    const struct parting *then = parting_of(member->worker, company);
    struct parting now = totals_of(member, member->computed_ns);
    return (struct parting){now.delayed_ns - then->delayed_ns, now.computed_ns - then->computed_ns,
                            now.signature - then->signature};
}

static int64_t waited_until(const struct gp_arrival *member, const struct gp_arrival *last)
{
    return GP_MIN(member->end_ns, last->start_ns);
}

/* Waits that are open together lose their time only once. */
static int64_t new_wait(const struct gp_arrival *member, const struct gp_arrival *last)
{
    int64_t from_ns = GP_MAX(member->start_ns, member->worker->lateness.last_met_ns);
    return GP_MAX(0, waited_until(member, last) - from_ns);
}

/* A request can have held its rank up only since the rank's latest meeting: a receive may be posted
 * long before it is needed. */
static int64_t fresh_wait(const struct gp_arrival *member, const struct gp_arrival *last)
{
    return member->is_request ? new_wait(member, last)
                              : waited_until(member, last) - member->start_ns;
}

/* Turns on a shared GPU go in a fixed order, so the same rank can be last every time by chance. */
static int64_t certain_wait(const struct gp_arrival *member, const struct gp_arrival *last)
{
    return GP_MAX(0, fresh_wait(member, last) - member->clock_error_ns - last->clock_error_ns -
                         last->turns_ns);
}

static int64_t clamp(int64_t value, int64_t most)
{
    return GP_MAX(0, GP_MIN(value, most));
}

/* Since two members parted, the one was held up for so much longer, and computed so much more. */
static void add_wait(struct charge *charge, struct parting late, struct parting early,
                     int64_t wait_ns)
{
    int64_t own_ns = wait_ns - clamp(late.delayed_ns - early.delayed_ns, wait_ns);
    int64_t busy_ns = clamp(late.computed_ns - early.computed_ns, own_ns);
    charge->passed_on_ns += wait_ns - own_ns;
    charge->own_ns += own_ns;
    charge->busy_ns += busy_ns;
    charge->slow_ns += late.signature == early.signature ? busy_ns : 0;
    charge->lead_ns = GP_MIN(charge->lead_ns, own_ns);
}

/* Half the straggler's share, so that one just over it is not taken to come and go. */
static void charge_step(const struct gp_arrival *member, int64_t late_ns)
{
    struct gp_lateness *lateness = &member->worker->lateness;
    struct gp_interval *step = &lateness->step;
    if (member->start_ns < step->start_ns || member->start_ns >= step->end_ns) {
        const struct gp_interval *found =
            gp_intervals_find(member->worker->all_steps, member->start_ns);
        if (!found)
            return;
        *step = *found;
        lateness->in_step_ns = 0;
        lateness->met_steps++;
    }
    double enough_ns = GP_STRAGGLER_SHARE / 2 * (double)(step->end_ns - step->start_ns);
    lateness->late_steps += (double)lateness->in_step_ns <= enough_ns &&
                            (double)(lateness->in_step_ns + late_ns) > enough_ns;
    lateness->in_step_ns += late_ns;
}

/* Returns the mean wait that is its own fault. */
static int64_t charge_last(const struct gp_meeting *meeting, const struct gp_arrival *last,
                           uint64_t company)
{
    struct charge charge = {.lead_ns = INT64_MAX};
    struct parting late = since_parting(last, company);
    GP_EACH_MEMBER (member, meeting)
        if (member != last)
            add_wait(&charge, late, since_parting(member, company), certain_wait(member, last));
    struct gp_lateness *lateness = &last->worker->lateness;
    int64_t others = meeting->kind.ranks - 1;
    lateness->caused_ns += charge.own_ns / others;
    lateness->passed_on_ns += charge.passed_on_ns / others;
    lateness->busy_ns += charge.busy_ns / others;
    lateness->slow_ns += charge.slow_ns / others;
    lateness->lone_ns += charge.lead_ns;
    return charge.own_ns / others;
}

static const struct gp_arrival *find_median(const struct gp_meeting *meeting,
                                            gp_numbers *arrivals_ns)
{
    const struct gp_arrival *median = meeting->members;
    arrivals_ns->count = 0;
    GP_EACH_MEMBER (member, meeting)
        GP_PUSH(*arrivals_ns) = member->start_ns;
    gp_numbers_sort(arrivals_ns);
    while (median->start_ns != arrivals_ns->items[(arrivals_ns->count - 1) / 2])
        median++;
    return median;
}

/* Of several late ranks only one is last, so each is also held against the median. */
static void charge_all(struct gp_ledger *ledger, const struct gp_meeting *meeting,
                       const struct gp_arrival *last, uint64_t company)
{
    int64_t caused_ns = charge_last(meeting, last, company);
    const struct gp_arrival *median = find_median(meeting, &ledger->arrivals_ns);
    struct parting usual = since_parting(median, company);
    GP_EACH_MEMBER (member, meeting) {
        struct charge charge = {0};
        if (member->start_ns > median->start_ns)
            add_wait(&charge, since_parting(member, company), usual, certain_wait(median, member));
        member->worker->lateness.behind_ns += charge.own_ns;
        charge_step(member, member == last ? caused_ns : charge.own_ns);
    }
}

/* A wait that compute hid held nothing up. */
static void delay(const struct gp_arrival *member, const struct gp_arrival *last, bool covered)
{
    struct gp_lateness *lateness = &member->worker->lateness;
    int64_t wait_ns = waited_until(member, last) - member->start_ns;
    int64_t hidden_ns = computed_by_then(member) - member->computed_ns;
    int64_t exposed_ns = GP_MAX(0, wait_ns - hidden_ns);
    lateness->delayed_ns += GP_MIN(exposed_ns, new_wait(member, last));
    if (!covered)
        return;
    lateness->fresh_wait_ns += fresh_wait(member, last);
    lateness->exposed_wait_ns += member->in_breakdown ? exposed_ns : 0;
}

void gp_lateness_prefetch(const struct gp_arrival *later, const struct gp_arrival *sooner)
{
    gp_prefetch(&later->worker->lateness, sizeof later->worker->lateness);
    __builtin_prefetch(&later->worker->attendances);
    __builtin_prefetch(sooner->worker->lateness.latest_parting);
    __builtin_prefetch(&sooner->worker->attendances.items[sooner->attendance].computed_ns);
}

void gp_lateness_settle(struct gp_ledger *ledger, const struct gp_meeting *meeting,
                        const struct gp_arrival *last)
{
    uint64_t company = 0;
    bool together = true, covered = last->covered;
    GP_EACH_MEMBER (member, meeting) {
        company += gp_hash_add(0, (uintptr_t)member->worker);
        together &= member->end_ns >= last->start_ns;
    }
    bool counts = gp_ledger_counts(ledger, last);
    if (covered && counts && meeting->kind.ranks > 1)
        charge_all(ledger, meeting, last, company);
    GP_EACH_MEMBER (member, meeting) {
        struct gp_worker *worker = member->worker;
        if (gp_ledger_counts(ledger, member))
            delay(member, last, covered);
        worker->lateness.last_met_ns =
            GP_MAX(worker->lateness.last_met_ns, waited_until(member, last));
        if (together && counts)
            *parting_of(worker, company) = totals_of(member, computed_by_then(member));
    }
}
