#include "aggregator/analysis/company.h"

#include <string.h>

enum {
    /* Between the end of a backward pass and its last reduction, each gradient may be copied. */
    MILESTONES_KEPT = 1024,
    MAX_RUNNING = 256,    /* a GPU runs at most 128 kernels at once */
    NEGLIGIBLE_PART = 100 /* a reduction so much smaller than the largest is of a loss or a norm */
};

/* No communication that has been added may have started after this time. */
static int64_t comm_before(const struct gp_company *company, int64_t at_ns)
{
    return company->comm_ns - GP_MAX(0, company->comm_until_ns - at_ns);
}

static inline void add_sample(struct gp_shape_totals *totals, int64_t time_ns, int64_t beside_ns)
{
    if (beside_ns && 2 * beside_ns < time_ns)
        return;
    struct gp_total *sample = beside_ns ? &totals->beside : &totals->alone;
    sample->count++;
    sample->time_ns += time_ns;
    sample->squares += (double)time_ns * (double)time_ns;
}

static void add_milestone(struct gp_company *company, int64_t correlation, int64_t comm_ns)
{
    struct gp_milestone *last =
        company->ended.count ? &company->ended.items[company->ended.count - 1] : NULL;
    if (last && last->comm_ns == comm_ns) {
        last->correlation = GP_MIN(last->correlation, correlation);
        return;
    }
    if (last && company->ended.count == 2 * MILESTONES_KEPT) {
        company->ended.count = MILESTONES_KEPT;
        memcpy(company->ended.items, company->ended.items + MILESTONES_KEPT,
               MILESTONES_KEPT * sizeof *company->ended.items);
    }
    GP_PUSH(company->ended) = (struct gp_milestone){correlation, comm_ns};
}

static void retire(struct gp_company *company, const struct gp_companion *kernel)
{
    int64_t comm_ns = comm_before(company, kernel->end_ns);
    if (kernel->totals)
        add_sample(kernel->totals, kernel->end_ns - kernel->start_ns, comm_ns - kernel->comm_ns);
    add_milestone(company, kernel->correlation, comm_ns);
}

static void retire_until(struct gp_company *company, int64_t until_ns)
{
    size_t kept = 0;
    GP_EACH (kernel, company->running)
        if (kernel->end_ns <= until_ns)
            retire(company, kernel);
        else
            company->running.items[kept++] = *kernel;
    company->running.count = kept;
}

/* The communication from the end of the compute that was launched before the reduction, which is
 * the latest to have been added, to its own end. -1 if there was no such compute. */
static int64_t find_tail(const struct gp_company *company, const struct gp_event *reduction)
{
    int64_t from_ns = -1;
    GP_EACH (kernel, company->running)
        if (kernel->correlation <= reduction->correlation)
            from_ns =
                GP_MAX(from_ns, comm_before(company, GP_MIN(kernel->end_ns, reduction->end_ns)));
    for (size_t i = company->ended.count; from_ns < 0 && i-- > 0;)
        if (company->ended.items[i].correlation <= reduction->correlation)
            from_ns = company->ended.items[i].comm_ns;
    return from_ns < 0 ? -1 : comm_before(company, reduction->end_ns) - from_ns;
}

static void turn_to(struct gp_company *company, const struct gp_interval *step)
{
    if (company->step && company->tail_ns >= 0) {
        company->tails++;
        company->tails_ns += company->tail_ns;
    }
    company->step = step;
    company->largest_bytes = 0;
}

static void note_reduction(struct gp_company *company, const struct gp_event *kernel)
{
    int64_t bytes = -1;
    for (size_t i = 0; i < kernel->operation_count; i++) {
        const struct gp_call *call = &kernel->operations[i];
        if (call->op == GP_OP_ALLREDUCE || call->op == GP_OP_REDUCESCATTER)
            bytes = GP_MAX(bytes, call->bytes);
    }
    if (bytes < 0)
        return;
    const struct gp_interval *step = gp_intervals_find(company->steps, kernel->start_ns);
    if (step != company->step)
        turn_to(company, step);
    company->largest_bytes = GP_MAX(company->largest_bytes, bytes);
    if (bytes >= company->largest_bytes / NEGLIGIBLE_PART)
        company->tail_ns = find_tail(company, kernel);
}

void gp_company_add(struct gp_company *company, const struct gp_event *kernel,
                    struct gp_shape_totals *totals)
{
    retire_until(company, kernel->start_ns);
    if (kernel->activity == GP_COMPUTE) {
        struct gp_companion added = {kernel->start_ns, kernel->end_ns, kernel->correlation,
                                     comm_before(company, kernel->start_ns), totals};
        if (company->running.count < MAX_RUNNING)
            GP_PUSH(company->running) = added;
        return;
    }
    int64_t from_ns = GP_MAX(kernel->start_ns, company->comm_until_ns);
    company->comm_ns += GP_MAX(0, kernel->end_ns - from_ns);
    company->comm_until_ns = GP_MAX(company->comm_until_ns, kernel->end_ns);
    if (totals)
        note_reduction(company, kernel);
}

void gp_company_add_streak(struct gp_company *company, struct gp_streak streak,
                           struct gp_shape_totals *shapes)
{
    const struct gp_work *work = streak.items, *past = work + streak.count;
    int64_t first_launched = INT64_MAX;
    retire_until(company, work->start_ns);
    for (; work < past && work->start_ns < company->comm_until_ns; work++)
        retire(company, &(struct gp_companion){work->start_ns, work->end_ns, work->correlation,
                                               comm_before(company, work->start_ns),
                                               shapes ? &shapes[work->shape] : NULL});
    if (work == past)
        return;
    for (; work < past; work++) {
        first_launched = GP_MIN(first_launched, work->correlation);
        if (shapes)
            add_sample(&shapes[work->shape], work->end_ns - work->start_ns, 0);
    }
    add_milestone(company, first_launched, company->comm_ns);
}

void gp_company_finish(struct gp_company *company)
{
    retire_until(company, INT64_MAX);
    turn_to(company, NULL);
    free(company->running.items);
    free(company->ended.items);
}
