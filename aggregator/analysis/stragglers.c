/* Who holds the others up, and why. */
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "proto/clock.h"
#include "proto/hash.h"

/* Someone is last to every collective. Where all are noisy, all cause waits and none is to blame,
 * so a straggler must also cause this many times as much as the median of the others; or, since
 * they may pass its delay on from neighbour to neighbour, wait this many times less. Where ranks
 * share processors or a GPU, a scheduler has a say in who is last, and it has favourites. */
enum {
    STANDS_OUT = 3,
    STANDS_OUT_WHEN_SHARING = 10,
};

/* Losing its processor once can cost any process this much. */
#define PREEMPTION_NS (10 * GP_MS)

static const struct gp_column columns[] = {
    {"rank", GP_UNIT_NUMBER}, /* unknown for a host whose ranks take turns */
    {"host", GP_UNIT_TEXT},         {"cause", GP_UNIT_TEXT},         {"caused_wait_ns", GP_UNIT_NS},
    {"times_last", GP_UNIT_NUMBER}, {"collectives", GP_UNIT_NUMBER}, {0},
};

/* One worker, or all those of a host. */
struct suspect {
    const struct gp_worker *worst;
    bool is_host, named;
    int64_t workers, fair_sharers;
    int64_t certain_ns, caused_ns, waited_ns, times_last;
};

typedef GP_ARRAY(struct suspect) suspects;

static void add_worker(struct suspect *suspect, const struct gp_worker *worker)
{
    if (!suspect->worst || worker->certain_caused_wait_ns > suspect->worst->certain_caused_wait_ns)
        suspect->worst = worker;
    suspect->workers++;
    suspect->certain_ns += worker->certain_caused_wait_ns;
    suspect->caused_ns += worker->caused_wait_ns;
    suspect->waited_ns += worker->fresh_wait_ns;
    suspect->times_last += worker->times_last;
}

/* Hosts may differ in size, so they are compared per worker. */
static void judge(suspects *all, const struct gp_profile *profile)
{
    if (all->count < 2)
        return;
    gp_numbers shares = {0}, raw_shares = {0}, waits = {0};
    GP_EACH (suspect, *all) {
        GP_PUSH(shares) = suspect->certain_ns / suspect->workers;
        GP_PUSH(raw_shares) = suspect->caused_ns / suspect->workers;
        GP_PUSH(waits) = suspect->waited_ns / suspect->workers;
    }
    gp_numbers_sort(&shares);
    gp_numbers_sort(&raw_shares);
    gp_numbers_sort(&waits);
    GP_EACH (suspect, *all) {
        int64_t share = suspect->certain_ns / suspect->workers;
        int64_t wait = suspect->waited_ns / suspect->workers;
        int64_t factor = suspect->worst->source->is_sharing ? STANDS_OUT_WHEN_SHARING : STANDS_OUT;
        suspect->named =
            (double)suspect->certain_ns > GP_STRAGGLER_SHARE * (double)profile->covered_ns &&
            (share > factor * gp_numbers_median_of_others(&shares, share) ||
             factor * wait < gp_numbers_median_of_others(&waits, wait));
        /* Excusing turns can take the others' shares to nothing, and anything stands out from that.
         */
        int64_t raw = suspect->caused_ns / suspect->workers;
        if (suspect->worst->source->gpu_sharers)
            suspect->named &= raw > STANDS_OUT * gp_numbers_median_of_others(&raw_shares, raw);
    }
    free(shares.items);
    free(raw_shares.items);
    free(waits.items);
}

static const char *host_of(const struct gp_worker *worker)
{
    return worker->source->host ? worker->source->host : "";
}

static struct suspect *find_host(suspects *hosts, const struct gp_worker *worker)
{
    GP_EACH (host, *hosts)
        if (strcmp(host_of(host->worst), host_of(worker)) == 0)
            return host;
    return NULL;
}

/* A host is named only if its ranks take turns: most of them cause at least half an even share. */
static suspects judge_hosts(const struct gp_profile *profile)
{
    suspects hosts = {0};
    GP_EACH (worker, profile->peers) {
        struct suspect *host = find_host(&hosts, *worker);
        if (!host)
            *(host = &GP_PUSH(hosts)) = (struct suspect){.is_host = true};
        add_worker(host, *worker);
    }
    GP_EACH (worker, profile->peers) {
        struct suspect *host = find_host(&hosts, *worker);
        host->fair_sharers +=
            2 * (*worker)->certain_caused_wait_ns >= host->certain_ns / host->workers;
    }
    judge(&hosts, profile);
    GP_EACH (host, hosts)
        host->named &= host->workers > 1 && 2 * host->fair_sharers > host->workers;
    return hosts;
}

/* Adds a worker's compute kernels to a map from (name, grid, block) to totals. */
static void add_kernels(struct gp_map *kernels, const struct gp_worker *worker)
{
    GP_EACH (known, worker->source->shapes) {
        const struct gp_shape_totals *own = &worker->shapes[known - worker->source->shapes.items];
        if (!own->count || known->activity != GP_COMPUTE || known->shape.device != worker->device)
            continue;
        uint64_t key = gp_hash_text(0, known->name);
        key = gp_hash_bytes(key, known->shape.grid, sizeof known->shape.grid);
        key = gp_hash_bytes(key, known->shape.block, sizeof known->shape.block);
        struct gp_shape_totals *totals = gp_map_get(kernels, &key, sizeof key, sizeof *totals);
        totals->count += own->count;
        totals->time_ns += own->time_ns;
    }
}

static bool is_part_of(const struct suspect *suspect, const struct gp_worker *worker)
{
    return suspect->is_host ? strcmp(host_of(worker), host_of(suspect->worst)) == 0
                            : worker == suspect->worst;
}

/* How much longer its kernels took than the same kernels take on the others. */
static double slower_kernels_ns(const struct gp_profile *profile, const struct suspect *suspect)
{
    struct gp_map own = {0}, others = {0};
    add_kernels(&own, suspect->worst);
    GP_EACH (worker, profile->peers)
        if (!is_part_of(suspect, *worker))
            add_kernels(&others, *worker);
    double excess_ns = 0;
    for (const struct gp_shape_totals *mine = gp_map_first(&own); mine; mine = gp_map_next(mine)) {
        const struct gp_shape_totals *theirs =
            gp_map_find(&others, gp_map_borrow_key(mine), sizeof(uint64_t));
        if (theirs)
            excess_ns += (double)mine->time_ns -
                         (double)mine->count * (double)theirs->time_ns / (double)theirs->count;
    }
    gp_map_clear(&own);
    gp_map_clear(&others);
    return excess_ns;
}

/* While the others waited, the straggler was either idle or busy. NULL for a processor that did no
 * more than the others: it is late only because MPI let it go late. */
static const char *cause_of(const struct gp_profile *profile, const struct suspect *suspect)
{
    gp_numbers idle = {0}, busy = {0};
    GP_EACH (worker, profile->peers) {
        if (is_part_of(suspect, *worker))
            continue;
        struct gp_breakdown b = gp_worker_breakdown(*worker);
        GP_PUSH(idle) = b.idle_ns;
        GP_PUSH(busy) = b.compute_ns + b.exposed_memory_ns;
    }
    struct gp_breakdown own = gp_worker_breakdown(suspect->worst);
    double more_idle_ns = (double)own.idle_ns - gp_numbers_median(&idle);
    double more_busy_ns =
        (double)(own.compute_ns + own.exposed_memory_ns) - gp_numbers_median(&busy);
    free(idle.items);
    free(busy.items);
    double enough_ns = GP_STRAGGLER_SHARE * (double)profile->covered_ns;
    if (!suspect->worst->is_gpu)
        return more_busy_ns > enough_ns && more_busy_ns > PREEMPTION_NS ? "compute" : NULL;
    if (more_busy_ns <= enough_ns / 2 || more_idle_ns >= more_busy_ns)
        return "host";
    return 2 * slower_kernels_ns(profile, suspect) > more_busy_ns ? "device" : "compute";
}

static int compare_suspects(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    return a->certain_ns != b->certain_ns
               ? GP_COMPARE(b->certain_ns, a->certain_ns)
               : GP_COMPARE(a->worst->source->rank, b->worst->source->rank);
}

struct gp_table gp_stragglers_tabulate(const struct gp_profile *profile)
{
    suspects all = {0}, hosts = judge_hosts(profile);
    GP_EACH (worker, profile->peers) {
        struct suspect alone = {0};
        add_worker(&alone, *worker);
        GP_PUSH(all) = alone;
    }
    judge(&all, profile);
    GP_EACH (suspect, all)
        suspect->named &= !find_host(&hosts, suspect->worst)->named;
    GP_EACH (host, hosts)
        GP_PUSH(all) = *host;
    GP_SORT(all, compare_suspects);

    struct gp_table t = gp_table_new(columns);
    GP_EACH (suspect, all) {
        const char *cause = suspect->named ? cause_of(profile, suspect) : NULL;
        if (!cause)
            continue;
        gp_table_add_row(&t);
        if (!suspect->is_host)
            gp_table_set_integer(&t, "rank", suspect->worst->source->rank);
        gp_table_set_text(&t, "host", suspect->worst->source->host);
        gp_table_set_text(&t, "cause", cause);
        gp_table_set_integer(&t, "caused_wait_ns", suspect->caused_ns);
        gp_table_set_integer(&t, "times_last", suspect->times_last);
        gp_table_set_integer(&t, "collectives", suspect->worst->meetings);
    }
    free(all.items);
    free(hosts.items);
    return t;
}
