#include "aggregator/analysis/stragglers.h"

#include <string.h>

#include "aggregator/analysis/lateness.h"
#include "aggregator/analysis/profile.h"

/* Someone is last to every collective. Where all are noisy, all cause waits and none is to blame,
 * so a straggler must also cause this many times as much as the median of the others; or, since
 * they may pass its delay on from neighbour to neighbour, wait this many times less. Where ranks
 * share processors or a GPU, a scheduler has a say in who is last, and it has favourites. */
enum {
    STANDS_OUT = 3,
    STANDS_OUT_WHEN_SHARING = 10,
};

/* Of the steps, a steady straggler is late in this share. */
#define STEADY_SHARE 0.8

/* Noise spreads arrivals out. In a rotation, this share of the waiting is for the last rank alone.
 */
#define LONE_SHARE 0.85

enum {
    LEAST_STEPS_FOR_PATTERN = 3
};

struct suspect {
    struct gp_straggler who;
    bool named;
    int64_t fair_sharers, waited_ns, unexcused_ns;
};

typedef GP_ARRAY(struct suspect) suspects;

static void add_worker(struct suspect *suspect, const struct gp_worker *worker)
{
    struct gp_straggler *who = &suspect->who;
    if (!who->worst || worker->lateness.caused_ns > who->worst->lateness.caused_ns)
        who->worst = worker;
    who->workers++;
    who->certain_ns += worker->lateness.caused_ns;
    who->caused_ns += worker->caused_wait_ns;
    who->times_last += worker->times_last;
    suspect->waited_ns += worker->lateness.fresh_wait_ns;
    suspect->unexcused_ns += worker->caused_wait_ns - worker->lateness.passed_on_ns;
}

static bool is_enough(const struct gp_profile *profile, int64_t caused_ns)
{
    return (double)caused_ns > GP_STRAGGLER_SHARE * (double)profile->covered_ns;
}

/* Hosts may differ in size, so they are compared per worker. */
static void judge(suspects *all, const struct gp_profile *profile)
{
    if (all->count < 2)
        return;
    gp_numbers shares = {0}, raw_shares = {0}, waits = {0};
    GP_EACH (suspect, *all) {
        GP_PUSH(shares) = suspect->who.certain_ns / suspect->who.workers;
        GP_PUSH(raw_shares) = suspect->unexcused_ns / suspect->who.workers;
        GP_PUSH(waits) = suspect->waited_ns / suspect->who.workers;
    }
    gp_numbers_sort(&shares);
    gp_numbers_sort(&raw_shares);
    gp_numbers_sort(&waits);
    GP_EACH (suspect, *all) {
        int64_t share = suspect->who.certain_ns / suspect->who.workers;
        int64_t wait = suspect->waited_ns / suspect->who.workers;
        int64_t factor =
            suspect->who.worst->source->is_sharing ? STANDS_OUT_WHEN_SHARING : STANDS_OUT;
        suspect->named = is_enough(profile, suspect->who.certain_ns) &&
                         (share > factor * gp_numbers_median_of_others(&shares, share) ||
                          factor * wait < gp_numbers_median_of_others(&waits, wait));
        /* Excusing turns can take the others' shares to nothing, and anything stands out from that.
         */
        int64_t raw = suspect->unexcused_ns / suspect->who.workers;
        if (suspect->who.worst->source->gpu_sharers)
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

struct hosts {
    suspects all;
    struct gp_map places; /* by name: 1 more than its index */
};

static struct suspect *host_for(struct hosts *hosts, const struct gp_worker *worker)
{
    const char *name = host_of(worker);
    size_t *place = gp_map_get(&hosts->places, name, strlen(name), sizeof *place);
    if (!*place) {
        GP_PUSH(hosts->all) = (struct suspect){.who.is_host = true};
        *place = hosts->all.count;
    }
    return &hosts->all.items[*place - 1];
}

/* A host is named only if its ranks take turns: most of them cause at least half an even share. */
static struct hosts judge_hosts(const struct gp_profile *profile)
{
    struct hosts hosts = {0};
    GP_EACH (worker, profile->peers)
        add_worker(host_for(&hosts, *worker), *worker);
    GP_EACH (worker, profile->peers) {
        struct suspect *host = host_for(&hosts, *worker);
        host->fair_sharers += 2 * (*worker)->lateness.caused_ns >=
                              host->who.certain_ns / GP_MAX(host->who.workers, 1);
    }
    judge(&hosts.all, profile);
    GP_EACH (host, hosts.all)
        host->named &= host->who.workers > 1 && 2 * host->fair_sharers > host->who.workers;
    return hosts;
}

bool gp_straggler_includes(const struct gp_straggler *straggler, const struct gp_worker *worker)
{
    return straggler->is_host ? strcmp(host_of(worker), host_of(straggler->worst)) == 0
                              : worker == straggler->worst;
}

bool gp_blame_includes(const struct gp_blame *blame, const struct gp_worker *worker)
{
    bool late = blame->rotating_ranks.count > 0;
    GP_EACH (straggler, blame->stragglers)
        late |= gp_straggler_includes(straggler, worker);
    GP_EACH (companion, blame->companions)
        late |= *companion == worker;
    return late;
}

static bool is_steady(const struct gp_worker *worker)
{
    return (double)worker->lateness.late_steps >= STEADY_SHARE * (double)worker->lateness.met_steps;
}

static const char *pattern_of(const struct gp_straggler *who)
{
    if (who->worst->lateness.met_steps < LEAST_STEPS_FOR_PATTERN)
        return NULL;
    return is_steady(who->worst) ? "steady" : who->is_host ? "rotating" : "intermittent";
}

static int64_t find_usual_behind(const struct gp_profile *profile)
{
    gp_numbers all = {0};
    GP_EACH (worker, profile->peers)
        GP_PUSH(all) = (*worker)->lateness.behind_ns;
    gp_numbers_sort(&all);
    int64_t usual_ns = all.count ? all.items[(all.count - 1) / 2] : 0;
    free(all.items);
    return usual_ns;
}

bool gp_blame_is_behind(const struct gp_profile *profile, const struct gp_worker *worker)
{
    int64_t own_ns = worker->lateness.behind_ns;
    return worker->is_gpu && !worker->source->is_sharing && is_enough(profile, own_ns) &&
           own_ns > STANDS_OUT * profile->blame.usual_behind_ns && is_steady(worker);
}

/* With no straggler to accompany, they are a group, for which the one furthest behind answers. */
static void add_companions(struct gp_blame *blame, const struct gp_profile *profile)
{
    struct gp_straggler group = {.workers = 1};
    GP_EACH (worker, profile->peers) {
        if (!gp_blame_is_behind(profile, *worker) || gp_blame_includes(blame, *worker))
            continue;
        if (gp_replay_is_staged(&profile->ledger, &(*worker)->track) &&
            !gp_straggler_find_cause(&(struct gp_straggler){.worst = *worker, .workers = 1},
                                     profile))
            continue; /* its place in a pipeline puts it behind */
        GP_PUSH(blame->companions) = *worker;
        if (!group.worst || (*worker)->lateness.behind_ns > group.worst->lateness.behind_ns)
            group.worst = *worker;
    }
    if (blame->stragglers.count)
        return;
    group.cause = blame->companions.count > 1 ? gp_straggler_find_cause(&group, profile) : NULL;
    blame->group = group;
    if (!group.cause)
        blame->companions.count = 0;
}

/* The ranks take turns at being late, one or a few in a step. A scheduler would explain that. */
static bool rotates(const struct gp_profile *profile, const struct gp_blame *blame)
{
    int64_t late_steps = 0, lone_ns = 0, late_workers = 0;
    GP_EACH (worker, profile->peers) {
        if ((*worker)->source->is_sharing)
            return false;
        late_steps += (*worker)->lateness.late_steps;
        late_workers += (*worker)->lateness.late_steps > 0;
        lone_ns += (*worker)->lateness.lone_ns;
    }
    double most_in_step = GP_MAX(1.25, (double)profile->peers.count / 4);
    return profile->peers.count > 2 && late_workers > 1 && late_steps >= LEAST_STEPS_FOR_PATTERN &&
           is_enough(profile, blame->certain_ns) &&
           (double)late_steps <= most_in_step * (double)profile->cover->step_count &&
           (double)lone_ns >= LONE_SHARE * (double)blame->certain_ns;
}

/* Over the whole run such ranks are alike, so only the moments of their lateness tell the cause. */
static const char *passing_cause(const struct gp_lateness *lateness, bool is_gpu)
{
    if (is_gpu && 2 * lateness->busy_ns <= lateness->caused_ns)
        return "host";
    return is_gpu && 2 * lateness->slow_ns > lateness->busy_ns ? "device" : "compute";
}

static void add_rotation(struct gp_blame *blame, const struct gp_profile *profile,
                         const suspects *all)
{
    struct gp_lateness sum = {.caused_ns = blame->certain_ns};
    GP_EACH (suspect, *all) {
        struct gp_straggler who = suspect->who;
        if (who.is_host || !who.worst->lateness.late_steps)
            continue;
        sum.busy_ns += who.worst->lateness.busy_ns;
        sum.slow_ns += who.worst->lateness.slow_ns;
        GP_PUSH(blame->rotating_ranks) = who.worst->source->rank;
        who.cause = passing_cause(&who.worst->lateness, who.worst->is_gpu);
        who.pattern = "rotating";
        if (who.worst->is_gpu && is_enough(profile, who.certain_ns))
            GP_PUSH(blame->stragglers) = who;
    }
    blame->rotating_cause = passing_cause(&sum, profile->peers.items[0]->is_gpu);
}

static int compare_suspects(const void *left, const void *right)
{
    const struct gp_straggler *a = left, *b = right;
    return a->certain_ns != b->certain_ns
               ? GP_COMPARE(b->certain_ns, a->certain_ns)
               : GP_COMPARE(a->worst->source->rank, b->worst->source->rank);
}

void gp_blame_find(struct gp_profile *profile)
{
    struct gp_blame *blame = &profile->blame;
    suspects all = {0};
    struct hosts hosts = judge_hosts(profile);
    *blame = (struct gp_blame){.usual_behind_ns = find_usual_behind(profile)};
    GP_EACH (worker, profile->peers) {
        struct suspect alone = {0};
        add_worker(&alone, *worker);
        GP_PUSH(all) = alone;
        blame->certain_ns += alone.who.certain_ns;
    }
    judge(&all, profile);
    GP_EACH (suspect, all)
        suspect->named &= !host_for(&hosts, suspect->who.worst)->named;
    GP_EACH (host, hosts.all)
        GP_PUSH(all) = *host;
    GP_SORT(all, compare_suspects);
    GP_EACH (suspect, all) {
        struct gp_straggler who = suspect->who;
        who.cause = suspect->named ? gp_straggler_find_cause(&who, profile) : NULL;
        who.pattern = pattern_of(&who);
        if (who.cause)
            GP_PUSH(blame->stragglers) = who;
    }
    add_companions(blame, profile);
    if (!blame->stragglers.count && !blame->companions.count && rotates(profile, blame))
        add_rotation(blame, profile, &all);
    free(all.items);
    free(hosts.all.items);
    gp_map_clear(&hosts.places);
}

void gp_blame_free(struct gp_blame *blame)
{
    free(blame->stragglers.items);
    free(blame->companions.items);
    free(blame->rotating_ranks.items);
}
