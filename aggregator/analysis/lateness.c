#include "aggregator/analysis/lateness.h"

#include "proto/clock.h"
#include "proto/hash.h"

/* How long a process runs on a GPU before the driver moves on to the next, on an H100 or H200. */
#define GPU_TURN_NS (2300 * GP_US)

/* A worker's running totals when it last left a meeting together with the same company. */
struct parting {
    int64_t delayed_ns, computed_ns;
};

/* The others' waits for the last to arrive, summed. */
struct charge {
    int64_t own_ns, passed_on_ns, busy_ns;
    int64_t lead_ns; /* the shortest of them */
};

static struct parting *parting_of(struct gp_worker *worker, uint64_t company)
{
    return gp_map_get(&worker->lateness.partings, &company, sizeof company, sizeof(struct parting));
}

static struct parting since_parting(struct gp_worker *worker, uint64_t company, int64_t computed_ns)
{
    const struct parting *then = parting_of(worker, company);
    return (struct parting){worker->lateness.delayed_ns - then->delayed_ns,
                            computed_ns - then->computed_ns};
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
    const struct gp_source *own = member->worker->source, *late = last->worker->source;
    return GP_MAX(0, fresh_wait(member, last) - own->clock.error_ns - late->clock.error_ns -
                         late->gpu_sharers * GPU_TURN_NS);
}

static int64_t clamp(int64_t value, int64_t most)
{
    return GP_MAX(0, GP_MIN(value, most));
}

/* Since two members parted, the one was held up for so much longer, and computed so much more. */
static struct charge add_up(const struct gp_meeting *meeting, const struct gp_arrival *last,
                            uint64_t company)
{
    struct charge charge = {.lead_ns = INT64_MAX};
    struct parting late = since_parting(last->worker, company, last->computed_ns);
    GP_EACH_MEMBER (member, meeting) {
        if (member == last)
            continue;
        struct parting own = since_parting(member->worker, company, member->computed_ns);
        int64_t wait_ns = certain_wait(member, last);
        int64_t passed_on_ns = clamp(late.delayed_ns - own.delayed_ns, wait_ns);
        charge.passed_on_ns += passed_on_ns;
        charge.own_ns += wait_ns - passed_on_ns;
        charge.busy_ns += clamp(late.computed_ns - own.computed_ns, wait_ns - passed_on_ns);
        charge.lead_ns = GP_MIN(charge.lead_ns, wait_ns - passed_on_ns);
    }
    return charge;
}

/* Half the straggler's share, so that one just over it is not taken to come and go. */
static void charge_step(struct gp_lateness *lateness, const struct gp_interval *step,
                        int64_t caused_ns)
{
    if (step != lateness->step)
        lateness->in_step_ns = 0;
    lateness->step = step;
    if (!step)
        return;
    double enough_ns = GP_STRAGGLER_SHARE / 2 * (double)(step->end_ns - step->start_ns);
    lateness->late_steps += (double)lateness->in_step_ns <= enough_ns &&
                            (double)(lateness->in_step_ns + caused_ns) > enough_ns;
    lateness->in_step_ns += caused_ns;
}

static void charge_last(const struct gp_meeting *meeting, const struct gp_arrival *last,
                        uint64_t company)
{
    struct charge charge = add_up(meeting, last, company);
    struct gp_lateness *lateness = &last->worker->lateness;
    int64_t others = meeting->kind.ranks - 1;
    lateness->caused_ns += charge.own_ns / others;
    lateness->passed_on_ns += charge.passed_on_ns / others;
    lateness->busy_ns += charge.busy_ns / others;
    lateness->lone_ns += charge.lead_ns;
    charge_step(lateness, gp_intervals_find(last->worker->all_steps, last->start_ns),
                charge.own_ns / others);
}

/* A wait that compute hid held nothing up. */
static void delay(const struct gp_arrival *member, const struct gp_arrival *last, bool covered)
{
    struct gp_lateness *lateness = &member->worker->lateness;
    int64_t wait_ns = waited_until(member, last) - member->start_ns;
    int64_t hidden_ns = gp_worker_reckon(member->worker, last->start_ns) - member->computed_ns;
    int64_t exposed_ns = GP_MAX(0, wait_ns - hidden_ns);
    lateness->delayed_ns += GP_MIN(exposed_ns, new_wait(member, last));
    if (!covered)
        return;
    lateness->fresh_wait_ns += fresh_wait(member, last);
    lateness->exposed_wait_ns += member->in_breakdown ? exposed_ns : 0;
}

void gp_lateness_settle(const struct gp_ledger *ledger, const struct gp_meeting *meeting,
                        const struct gp_arrival *last, bool covered)
{
    uint64_t company = 0;
    bool together = true;
    GP_EACH_MEMBER (member, meeting) {
        company += gp_hash_add(0, (uintptr_t)member->worker);
        together &= member->end_ns >= last->start_ns;
    }
    bool counts = gp_ledger_counts(ledger, last);
    if (covered && counts && meeting->kind.ranks > 1)
        charge_last(meeting, last, company);
    GP_EACH_MEMBER (member, meeting) {
        struct gp_worker *worker = member->worker;
        if (gp_ledger_counts(ledger, member))
            delay(member, last, covered);
        worker->lateness.last_met_ns =
            GP_MAX(worker->lateness.last_met_ns, waited_until(member, last));
        if (together && counts)
            *parting_of(worker, company) = (struct parting){
                worker->lateness.delayed_ns, gp_worker_reckon(worker, last->start_ns)};
    }
}
