/* Why a straggler is late: what its GPU did that the others' did not. */
#include <math.h>
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "aggregator/analysis/lateness.h"

/* Losing its processor once can cost any process this much. */
#define PREEMPTION_NS (10 * GP_MS)

/* A kernel differs if it takes this much more than on the others, and this much of all the time. */
#define DIFFERENT_SHARE 0.05
#define NOTABLE_SHARE 0.002

enum {
    MAX_STRAGGLERS_COMPARED = 8,
    MAX_KERNELS_LISTED = 8,
};

/* Adds a worker's compute kernels to a map from (name, grid, block) to totals. */
static void add_kernels(struct gp_map *kernels, const struct gp_worker *worker)
{
    GP_EACH (known, worker->source->shapes) {
        const struct gp_shape_totals *own = &worker->shapes[known - worker->source->shapes.items];
        if (!own->count || known->activity != GP_COMPUTE || known->shape.device != worker->device)
            continue;
        struct gp_shape_totals *totals =
            gp_map_get(kernels, &own->key, sizeof own->key, sizeof *totals);
        totals->count += own->count;
        totals->time_ns += own->time_ns;
    }
}

static bool is_usual(const struct gp_profile *profile, const struct gp_straggler *straggler,
                     const struct gp_worker *worker)
{
    return !gp_straggler_includes(straggler, worker) && !gp_blame_is_behind(profile, worker);
}

/* How much longer its kernels took than the same kernels take on the others. */
static double slower_kernels_ns(const struct gp_profile *profile,
                                const struct gp_straggler *straggler)
{
    struct gp_map own = {0}, others = {0};
    add_kernels(&own, straggler->worst);
    GP_EACH (worker, profile->peers)
        if (is_usual(profile, straggler, *worker))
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

/* What makes another worker's totals comparable with those of one whose recording is shorter. */
static double scale_to(const struct gp_worker *worker, const struct gp_worker *other)
{
    double ratio =
        (double)gp_worker_breakdown(worker).span_ns / (double)gp_worker_breakdown(other).span_ns;
    bool unequal =
        !gp_source_is_complete(worker->source) || !gp_source_is_complete(other->source) ||
        (worker->source->imported && worker->source->windows.count != other->source->windows.count);
    return unequal && isfinite(ratio) ? ratio : 1;
}

/* While the others waited, the straggler was either idle or busy. */
const char *gp_straggler_find_cause(const struct gp_straggler *straggler,
                                    const struct gp_profile *profile)
{
    gp_numbers idle = {0}, busy = {0}, comm = {0};
    GP_EACH (worker, profile->peers) {
        if (!is_usual(profile, straggler, *worker))
            continue;
        struct gp_breakdown b = gp_worker_breakdown(*worker);
        double scale = scale_to(straggler->worst, *worker);
        GP_PUSH(idle) = llround(scale * (double)b.idle_ns);
        GP_PUSH(comm) = llround(scale * (double)b.exposed_comm_ns);
        GP_PUSH(busy) = llround(scale * (double)(b.compute_ns + b.exposed_memory_ns));
    }
    struct gp_breakdown own = gp_worker_breakdown(straggler->worst);
    double more_idle_ns = (double)own.idle_ns - gp_numbers_median(&idle);
    double more_busy_ns =
        (double)(own.compute_ns + own.exposed_memory_ns) - gp_numbers_median(&busy);
    double less_comm_ns = gp_numbers_median(&comm) - (double)own.exposed_comm_ns;
    free(comm.items);
    free(idle.items);
    free(busy.items);
    double enough_ns = GP_STRAGGLER_SHARE * (double)profile->covered_ns;
    if (!straggler->worst->is_gpu)
        return more_busy_ns > enough_ns && more_busy_ns > PREEMPTION_NS ? "compute" : NULL;
    /* Neither idle nor busy, it was late because it left the collective before late. */
    if (more_busy_ns <= enough_ns / 2 && less_comm_ns <= enough_ns / 2 &&
        4 * own.idle_ns < own.exposed_comm_ns)
        return NULL;
    if (more_busy_ns <= enough_ns / 2 || more_idle_ns >= more_busy_ns)
        return "host";
    return 2 * slower_kernels_ns(profile, straggler) > more_busy_ns ? "device" : "compute";
}

/* All of one name. The others' are summed. */
struct difference {
    const char *name;
    struct gp_total own, others;
    double excess_ns;
};

static void add_names(struct gp_map *names, const struct gp_worker *worker, bool is_own,
                      double scale)
{
    GP_EACH (known, worker->source->shapes) {
        const struct gp_shape_totals *totals =
            &worker->shapes[known - worker->source->shapes.items];
        if (!totals->count || known->activity == GP_COMMUNICATION ||
            known->shape.device != worker->device)
            continue;
        struct difference *row = gp_map_get(names, known->name, strlen(known->name), sizeof *row);
        struct gp_total *sample = is_own ? &row->own : &row->others;
        row->name = known->name;
        sample->count += llround(scale * (double)totals->count);
        sample->time_ns += llround(scale * (double)totals->time_ns);
    }
}

static int compare_differences(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    return a->excess_ns != b->excess_ns ? GP_COMPARE(b->excess_ns, a->excess_ns)
                                        : strcmp(a->name, b->name);
}

static void add_differences(struct gp_table *t, const struct gp_profile *profile,
                            const struct gp_straggler *straggler)
{
    struct gp_map names = {0};
    GP_ARRAY(struct difference) rows = {0};
    double others = 0;
    GP_EACH (worker, profile->peers)
        others += is_usual(profile, straggler, *worker);
    GP_EACH (worker, profile->peers)
        if (*worker == straggler->worst || is_usual(profile, straggler, *worker))
            add_names(&names, *worker, *worker == straggler->worst,
                      scale_to(straggler->worst, *worker));
    for (struct difference *row = gp_map_first(&names); row && others > 0; row = gp_map_next(row)) {
        double usual_ns = (double)row->others.time_ns / others;
        row->excess_ns = (double)row->own.time_ns - usual_ns;
        if (row->excess_ns > DIFFERENT_SHARE * usual_ns &&
            row->excess_ns > NOTABLE_SHARE * (double)profile->covered_ns)
            GP_PUSH(rows) = *row;
    }
    GP_SORT(rows, compare_differences);
    rows.count = GP_MIN(rows.count, MAX_KERNELS_LISTED);
    GP_EACH (row, rows) {
        gp_table_add_row(t);
        gp_table_set_integer(t, "rank", straggler->worst->source->rank);
        gp_table_set_integer(t, "gpu_index", straggler->worst->device);
        gp_table_set_text(t, "name", row->name);
        gp_table_set_integer(t, "launches", row->own.count);
        gp_table_set_integer(t, "time_ns", row->own.time_ns);
        gp_table_set_real(t, "others_launches", (double)row->others.count / others);
        gp_table_set_integer(t, "others_time_ns", llround((double)row->others.time_ns / others));
        gp_table_set_integer(t, "excess_ns", llround(row->excess_ns));
    }
    free(rows.items);
    gp_map_clear(&names);
}

struct gp_table gp_differences_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"rank", GP_UNIT_NUMBER},
        {"gpu_index", GP_UNIT_NUMBER},
        {"name", GP_UNIT_TEXT},
        {"launches", GP_UNIT_NUMBER},
        {"time_ns", GP_UNIT_NS},
        {"others_launches", GP_UNIT_RATIO},
        {"others_time_ns", GP_UNIT_NS},
        {"excess_ns", GP_UNIT_NS},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    for (size_t i = 0; i < GP_MIN(profile->blame.stragglers.count, MAX_STRAGGLERS_COMPARED); i++)
        add_differences(&t, profile, &profile->blame.stragglers.items[i]);
    return t;
}
