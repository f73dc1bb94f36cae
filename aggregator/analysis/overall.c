/* Where the time went, as a mean over the ranks. */
#include <stddef.h>

#include "aggregator/analysis/analyses.h"
#include "aggregator/analysis/traits.h"

static const struct gp_column columns[] = {
    {"span_ns", GP_UNIT_NS},
    {"compute_ns", GP_UNIT_NS},
    {"most_compute_ns", GP_UNIT_NS},
    {"without_transfer_ns", GP_UNIT_NS},
    {"comm_ns", GP_UNIT_NS},
    {"overlap_ns", GP_UNIT_NS},
    {"exposed_comm_ns", GP_UNIT_NS},
    {"exposed_wait_ns", GP_UNIT_NS},
    {"exposed_transfer_ns", GP_UNIT_NS},
    {"exposed_unmatched_ns", GP_UNIT_NS},
    {"exposed_memory_ns", GP_UNIT_NS},
    {"idle_ns", GP_UNIT_NS},
    {"launch_gaps_ns", GP_UNIT_NS},
    {"stalls_ns", GP_UNIT_NS},
    {"wait_pct", GP_UNIT_PERCENT},
    {"hidden_transfer_pct", GP_UNIT_PERCENT},
    {"after_backward_ns", GP_UNIT_NS},
    {"overlap_slowdown", GP_UNIT_RATIO},
    {"overlap_cost_ns", GP_UNIT_NS},
    {"overlap_compared_pct", GP_UNIT_PERCENT},
    {"tensor_cores_inferred_pct", GP_UNIT_PERCENT},
    {0},
};

static double mean_of(const struct gp_breakdown *all, size_t count, size_t offset)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)*(const int64_t *)((const char *)&all[i] + offset);
    return total / (double)count;
}

#define MEAN(term) mean_of(all, profile->peers.count, offsetof(struct gp_breakdown, term))

static void set_breakdown(struct gp_table *t, const struct gp_profile *profile)
{
    struct gp_breakdown *all = gp_alloc(profile->peers.count, sizeof *all);
    int64_t meetings = 0, most_compute_ns = 0;
    for (size_t i = 0; i < profile->peers.count; i++) {
        all[i] = gp_worker_breakdown(profile->peers.items[i]);
        meetings += profile->peers.items[i]->meetings;
        most_compute_ns = GP_MAX(most_compute_ns, all[i].compute_ns);
    }
    gp_table_set_integer(t, "most_compute_ns", most_compute_ns);
    gp_table_set_rounded(
        t, "without_transfer_ns",
        MEAN(span_ns) *
            gp_replay_run(&profile->replay, &(struct gp_scenario){.transfer_saving = 1}));
    gp_table_set_rounded(t, "span_ns", MEAN(span_ns));
    gp_table_set_rounded(t, "compute_ns", MEAN(compute_ns));
    gp_table_set_rounded(t, "comm_ns", MEAN(comm_ns));
    gp_table_set_rounded(t, "overlap_ns", MEAN(overlap_ns));
    gp_table_set_rounded(t, "exposed_comm_ns", MEAN(exposed_comm_ns));
    if (meetings || MEAN(comm_ns) <= 0) {
        gp_table_set_rounded(t, "exposed_wait_ns", MEAN(exposed_wait_ns));
        gp_table_set_rounded(t, "exposed_transfer_ns", MEAN(exposed_transfer_ns));
    }
    gp_table_set_rounded(t, "exposed_unmatched_ns", MEAN(exposed_unmatched_ns));
    gp_table_set_rounded(t, "exposed_memory_ns", MEAN(exposed_memory_ns));
    gp_table_set_rounded(t, "idle_ns", MEAN(idle_ns));
    if (profile->peers.items[0]->is_gpu) {
        gp_table_set_rounded(t, "launch_gaps_ns", MEAN(gaps_ns));
        gp_table_set_rounded(t, "stalls_ns", MEAN(stalls_ns));
    }
    gp_table_set_real(t, "hidden_transfer_pct",
                      gp_percent(MEAN(hidden_transfer_ns), MEAN(transferring_ns)));
    free(all);
}

static void set_communication(struct gp_table *t, const struct gp_profile *profile)
{
    double wait_ns = 0, transfer_ns = 0, tails_ns = 0, with_tails = 0;
    GP_EACH (worker, profile->peers) {
        wait_ns += (double)(*worker)->wait_ns;
        transfer_ns += (double)(*worker)->transfer_ns;
        tails_ns += (double)(*worker)->company.tails_ns;
        with_tails += (*worker)->company.tails > 0;
    }
    gp_table_set_real(t, "wait_pct", gp_percent(wait_ns, wait_ns + transfer_ns));
    if (with_tails > 0)
        gp_table_set_rounded(t, "after_backward_ns", tails_ns / with_tails);
}

static bool uses_tensor_cores(struct gp_map *verdicts, const struct gp_known_shape *known,
                              const struct gp_durations *name)
{
    int *verdict = gp_map_get(verdicts, &name, sizeof name, sizeof *verdict);
    if (!*verdict)
        *verdict = gp_traits_uses_tensor_cores(known->name) ? 1 : -1;
    return *verdict > 0;
}

static void set_compute(struct gp_table *t, const struct gp_profile *profile)
{
    struct gp_slowdown slowdown = {0};
    struct gp_map verdicts = {0};
    double time_ns = 0, tensor_ns = 0, beside_ns = 0;
    GP_EACH (reducer, profile->reducers)
        GP_EACH (known, reducer->source->shapes) {
            const struct gp_shape_totals *totals =
                &reducer->shapes[known - reducer->source->shapes.items];
            if (!totals->count || known->activity != GP_COMPUTE)
                continue;
            time_ns += (double)totals->time_ns;
            beside_ns += (double)totals->beside.time_ns;
            if (uses_tensor_cores(&verdicts, known, totals->durations))
                tensor_ns += (double)totals->time_ns;
            gp_slowdown_add(&slowdown, reducer->source, known, totals);
        }
    gp_map_clear(&verdicts);
    gp_table_set_real(t, "tensor_cores_inferred_pct", gp_percent(tensor_ns, time_ns));
    gp_table_set_real(t, "overlap_compared_pct", gp_percent(slowdown.beside_ns, beside_ns));
    if (slowdown.alone_ns <= 0)
        return;
    gp_table_set_real(t, "overlap_slowdown", slowdown.beside_ns / slowdown.alone_ns);
    gp_table_set_rounded(t, "overlap_cost_ns",
                         (slowdown.beside_ns - slowdown.alone_ns) / (double)profile->peers.count);
}

struct gp_table gp_overall_tabulate(const struct gp_profile *profile)
{
    struct gp_table t = gp_table_new(columns);
    gp_table_add_row(&t);
    if (profile->peers.count) {
        set_breakdown(&t, profile);
        set_communication(&t, profile);
        set_compute(&t, profile);
    }
    return t;
}
