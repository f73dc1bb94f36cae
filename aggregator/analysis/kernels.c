/* Kernels over all ranks, by name. */
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "aggregator/analysis/traits.h"

static const struct gp_column columns[] = {
    {"name", GP_UNIT_TEXT},
    {"communicates", GP_UNIT_FLAG},
    {"launches", GP_UNIT_NUMBER},
    {"time_ns", GP_UNIT_NS},
    {"time_pct", GP_UNIT_PERCENT},
    {"mean_ns", GP_UNIT_NS},
    {"min_ns", GP_UNIT_NS},
    {"median_ns", GP_UNIT_NS},
    {"p90_ns", GP_UNIT_NS},
    {"p99_ns", GP_UNIT_NS},
    {"max_ns", GP_UNIT_NS},
    {"ranks", GP_UNIT_NUMBER},
    {"rank_min_ns", GP_UNIT_NS},
    {"rank_max_ns", GP_UNIT_NS},
    {"rank_spread", GP_UNIT_RATIO},
    {"slowest_rank", GP_UNIT_NUMBER},
    {"tensor_cores_inferred", GP_UNIT_FLAG},
    {"overlap_slowdown", GP_UNIT_RATIO},
    {"overlap_cost_ns", GP_UNIT_NS},
    {"stall_before_ns", GP_UNIT_NS},
    {0},
};

struct group {
    const struct gp_known_shape *example;
    struct gp_shape_totals totals;
    struct gp_slowdown slowdown;

    /* Over the workers that ran it. */
    int64_t workers, least_ns, most_ns, slowest_rank;
    const struct gp_worker *worker; /* the latest, */
    int64_t worker_ns;              /* and its time so far */
};

static void add_totals(struct gp_shape_totals *into, const struct gp_shape_totals *more)
{
    into->shortest_ns =
        into->count ? GP_MIN(into->shortest_ns, more->shortest_ns) : more->shortest_ns;
    into->longest_ns = GP_MAX(into->longest_ns, more->longest_ns);
    into->count += more->count;
    into->time_ns += more->time_ns;
    into->stall_ns += more->stall_ns;
    into->durations = more->durations;
}

static void turn_to(struct group *group, const struct gp_worker *worker)
{
    if (group->worker == worker)
        return;
    if (group->worker) {
        if (!group->workers || group->worker_ns > group->most_ns) {
            group->most_ns = group->worker_ns;
            group->slowest_rank = group->worker->source->rank;
        }
        group->least_ns =
            group->workers++ ? GP_MIN(group->least_ns, group->worker_ns) : group->worker_ns;
    }
    group->worker = worker;
    group->worker_ns = 0;
}

/* A name's histogram stands for the name. */
static void gather(struct gp_map *groups, const struct gp_worker *worker)
{
    GP_EACH (known, worker->source->shapes) {
        const struct gp_shape_totals *totals =
            &worker->shapes[known - worker->source->shapes.items];
        if (!totals->count || !totals->durations || known->shape.device != worker->device)
            continue;
        struct group *group =
            gp_map_get(groups, &totals->durations, sizeof totals->durations, sizeof *group);
        group->example = known;
        add_totals(&group->totals, totals);
        gp_slowdown_add(&group->slowdown, worker->source, known, totals);
        turn_to(group, worker);
        group->worker_ns += totals->time_ns;
    }
}

/* The most time first. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->totals.time_ns != b->totals.time_ns ? GP_COMPARE(b->totals.time_ns, a->totals.time_ns)
                                                  : strcmp(a->example->name, b->example->name);
}

static int64_t percentile(const struct gp_shape_totals *totals, int64_t percent)
{
    int64_t place = (percent * totals->count + 99) / 100;
    int64_t ns = place == totals->count ? INT64_MAX : gp_durations_find(totals->durations, place);
    return GP_MAX(totals->shortest_ns, GP_MIN(ns, totals->longest_ns));
}

static void add_row(struct gp_table *t, const struct group *group, double whole_ns)
{
    const struct gp_shape_totals *totals = &group->totals;
    const struct gp_slowdown *slowdown = &group->slowdown;
    double time_ns = (double)totals->time_ns;
    gp_table_add_row(t);
    gp_table_set_text(t, "name", group->example->name);
    gp_table_set_integer(t, "communicates", group->example->activity == GP_COMMUNICATION);
    gp_table_set_integer(t, "launches", totals->count);
    gp_table_set_integer(t, "time_ns", totals->time_ns);
    gp_table_set_real(t, "time_pct", gp_percent(time_ns, whole_ns));
    gp_table_set_rounded(t, "mean_ns", time_ns / (double)totals->count);
    gp_table_set_integer(t, "min_ns", totals->shortest_ns);
    gp_table_set_integer(t, "median_ns", percentile(totals, 50));
    gp_table_set_integer(t, "p90_ns", percentile(totals, 90));
    gp_table_set_integer(t, "p99_ns", percentile(totals, 99));
    gp_table_set_integer(t, "max_ns", totals->longest_ns);
    gp_table_set_integer(t, "ranks", group->workers);
    gp_table_set_integer(t, "rank_min_ns", group->least_ns);
    gp_table_set_integer(t, "rank_max_ns", group->most_ns);
    if (group->workers > 1) {
        gp_table_set_real(t, "rank_spread",
                          (double)group->most_ns * (double)group->workers / time_ns);
        gp_table_set_integer(t, "slowest_rank", group->slowest_rank);
    }
    gp_table_set_integer(t, "tensor_cores_inferred",
                         group->example->activity == GP_COMPUTE &&
                             gp_traits_uses_tensor_cores(group->example->name));
    if (slowdown->alone_ns > 0) {
        gp_table_set_real(t, "overlap_slowdown", slowdown->beside_ns / slowdown->alone_ns);
        gp_table_set_rounded(t, "overlap_cost_ns", slowdown->beside_ns - slowdown->alone_ns);
    }
    gp_table_set_integer(t, "stall_before_ns", totals->stall_ns);
}

struct gp_table gp_kernels_tabulate(const struct gp_profile *profile)
{
    struct gp_table t = gp_table_new(columns);
    struct gp_map groups = {0};
    GP_ARRAY(struct group) all = {0};
    double whole_ns = 0;
    GP_EACH (worker, profile->peers)
        gather(&groups, *worker);
    for (struct group *group = gp_map_first(&groups); group; group = gp_map_next(group)) {
        turn_to(group, NULL);
        whole_ns += (double)group->totals.time_ns;
        GP_PUSH(all) = *group;
    }
    GP_SORT(all, compare_groups);
    GP_EACH (group, all)
        add_row(&t, group, whole_ns);
    gp_map_clear(&groups);
    free(all.items);
    return t;
}
