/* Where each rank's time went, and how evenly. */
#include "aggregator/analysis/analyses.h"

static const struct gp_column rank_columns[] = {
    {"rank", GP_UNIT_NUMBER},
    {"host", GP_UNIT_TEXT},
    {"pid", GP_UNIT_NUMBER},
    {"device", GP_UNIT_TEXT},
    {"gpu.index", GP_UNIT_NUMBER},
    {"gpu.uuid", GP_UNIT_TEXT},
    {"gpu.pci_address", GP_UNIT_TEXT},
    {"complete", GP_UNIT_FLAG},
    {"records.produced", GP_UNIT_NUMBER},
    {"records.stored", GP_UNIT_NUMBER},
    {"records.dropped", GP_UNIT_NUMBER},
    {"clock.offset_ns", GP_UNIT_NS},
    {"clock.drift_ppm", GP_UNIT_RATIO},
    {"clock.error_ns", GP_UNIT_NS},
    {"span_ns", GP_UNIT_NS},
    {"compute_ns", GP_UNIT_NS},
    {"comm_ns", GP_UNIT_NS},
    {"overlap_ns", GP_UNIT_NS},
    {"overlap_pct", GP_UNIT_PERCENT},
    {"exposed_comm_ns", GP_UNIT_NS},
    {"exposed_memory_ns", GP_UNIT_NS},
    {"idle_ns", GP_UNIT_NS},
    {"collectives", GP_UNIT_NUMBER},
    {"times_last", GP_UNIT_NUMBER},
    {"wait_ns", GP_UNIT_NS},
    {"transfer_ns", GP_UNIT_NS},
    {"caused_wait_ns", GP_UNIT_NS},
    {"hidden_transfer_ns", GP_UNIT_NS},
    {"hidden_transfer_pct", GP_UNIT_PERCENT},
    {"passed_on_wait_ns", GP_UNIT_NS},
    {"behind_ns", GP_UNIT_NS},
    {"late", GP_UNIT_FLAG},
    {"exposed_wait_ns", GP_UNIT_NS},
    {"exposed_transfer_ns", GP_UNIT_NS},
    {"after_backward_ns", GP_UNIT_NS},
    {"launch_gaps_ns", GP_UNIT_NS},
    {"stalls_ns", GP_UNIT_NS},
    {"longest_stall_ns", GP_UNIT_NS},
    {0},
};

static void set_device(struct gp_table *t, const struct gp_worker *worker)
{
    if (!worker->is_gpu) {
        gp_table_set_text(t, "device", worker->source->imported ? NULL : "CPU");
        return;
    }
    const struct gp_device *device = gp_source_borrow_device(worker->source, worker->device);
    gp_table_set_integer(t, "gpu.index", worker->device);
    gp_table_set_text(t, "device", device && device->name ? device->name : "GPU");
    gp_table_set_text(t, "gpu.uuid", device ? device->uuid : NULL);
    gp_table_set_text(t, "gpu.pci_address", device ? device->pci_address : NULL);
}

static void set_source(struct gp_table *t, const struct gp_source *source)
{
    gp_table_set_integer(t, "rank", source->rank);
    gp_table_set_text(t, "host", source->host);
    if (source->pid)
        gp_table_set_integer(t, "pid", source->pid);
    gp_table_set_integer(t, "complete", gp_source_is_complete(source));
    gp_table_set_integer(t, "records.produced", (int64_t)source->produced);
    gp_table_set_integer(t, "records.stored", (int64_t)source->stored);
    gp_table_set_integer(t, "records.dropped", (int64_t)source->dropped);
    if (!source->clock.measured)
        return;
    int64_t middle_ns = source->start_ns + (source->last_ns - source->start_ns) / 2;
    gp_table_set_integer(t, "clock.offset_ns", gp_clock_fit_offset(&source->clock, middle_ns));
    if (!source->imported)
        gp_table_set_real(t, "clock.drift_ppm", source->clock.drift_ppm);
    gp_table_set_integer(t, "clock.error_ns", source->clock.error_ns);
}

static void set_times(struct gp_table *t, const struct gp_worker *worker)
{
    struct gp_breakdown b = gp_worker_breakdown(worker);
    gp_table_set_integer(t, "span_ns", b.span_ns);
    gp_table_set_integer(t, "compute_ns", b.compute_ns);
    gp_table_set_integer(t, "comm_ns", b.comm_ns);
    gp_table_set_integer(t, "overlap_ns", b.overlap_ns);
    gp_table_set_real(t, "overlap_pct", gp_percent((double)b.overlap_ns, (double)b.comm_ns));
    gp_table_set_integer(t, "exposed_comm_ns", b.exposed_comm_ns);
    gp_table_set_integer(t, "exposed_memory_ns", b.exposed_memory_ns);
    gp_table_set_integer(t, "idle_ns", b.idle_ns);
    if (worker->is_gpu) {
        gp_table_set_integer(t, "launch_gaps_ns", b.gaps_ns);
        gp_table_set_integer(t, "stalls_ns", b.stalls_ns);
    }
    if (worker->stalls)
        gp_table_set_integer(t, "longest_stall_ns", worker->longest_stall_ns);
    if (worker->company.tails)
        gp_table_set_integer(t, "after_backward_ns", worker->company.tails_ns);
    gp_table_set_integer(t, "collectives", worker->meetings);
    if (b.comm_ns && !worker->meetings) /* it may well have waited; nothing tells how long */
        return;
    gp_table_set_integer(t, "times_last", worker->times_last);
    gp_table_set_integer(t, "wait_ns", worker->wait_ns);
    gp_table_set_integer(t, "transfer_ns", worker->transfer_ns);
    gp_table_set_integer(t, "caused_wait_ns", worker->caused_wait_ns);
    gp_table_set_integer(t, "passed_on_wait_ns", worker->lateness.passed_on_ns);
    gp_table_set_integer(t, "behind_ns", worker->lateness.behind_ns);
    gp_table_set_integer(t, "exposed_wait_ns", b.exposed_wait_ns);
    gp_table_set_integer(t, "exposed_transfer_ns", b.exposed_transfer_ns);
    gp_table_set_integer(t, "hidden_transfer_ns", b.hidden_transfer_ns);
    gp_table_set_real(t, "hidden_transfer_pct",
                      gp_percent((double)b.hidden_transfer_ns, (double)b.transferring_ns));
}

struct gp_table gp_ranks_tabulate(const struct gp_profile *profile)
{
    struct gp_table t = gp_table_new(rank_columns);
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers) {
            gp_table_add_row(&t);
            set_source(&t, worker->source);
            set_device(&t, worker);
            if (worker->sweep.used && worker->covered->count)
                set_times(&t, worker);
            if (worker->meetings)
                gp_table_set_integer(&t, "late", gp_blame_includes(&profile->blame, worker));
        }
    return t;
}

struct gp_table gp_imbalance_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"load_balance", GP_UNIT_RATIO}, {"rotating", GP_UNIT_FLAG}, {0}};
    double total = 0, most = 0;
    GP_EACH (worker, profile->peers) {
        double compute = (double)gp_worker_breakdown(*worker).compute_ns;
        total += compute;
        most = GP_MAX(most, compute);
    }
    struct gp_table t = gp_table_new(columns);
    gp_table_add_row(&t);
    gp_table_set_integer(&t, "rotating", profile->blame.rotating_ranks.count > 0);
    if (most > 0)
        gp_table_set_real(&t, "load_balance", total / (double)profile->peers.count / most);
    return t;
}

struct gp_table gp_stragglers_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"rank", GP_UNIT_NUMBER}, /* unknown for a host whose ranks take turns */
        {"host", GP_UNIT_TEXT},
        {"device", GP_UNIT_TEXT},
        {"gpu.index", GP_UNIT_NUMBER},
        {"gpu.uuid", GP_UNIT_TEXT},
        {"gpu.pci_address", GP_UNIT_TEXT},
        {"cause", GP_UNIT_TEXT},
        {"reason", GP_UNIT_TEXT},
        {"reason_text", GP_UNIT_TEXT},
        {"pattern", GP_UNIT_TEXT},
        {"late_steps", GP_UNIT_NUMBER},
        {"caused_wait_ns", GP_UNIT_NS},
        {"times_last", GP_UNIT_NUMBER},
        {"collectives", GP_UNIT_NUMBER},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    GP_EACH (who, profile->blame.stragglers) {
        gp_table_add_row(&t);
        if (!who->is_host) {
            gp_table_set_integer(&t, "rank", who->worst->source->rank);
            set_device(&t, who->worst);
        }
        if (!who->is_host && profile->cover->step_count)
            gp_table_set_integer(&t, "late_steps", who->worst->lateness.late_steps);
        gp_table_set_text(&t, "host", who->worst->source->host);
        gp_table_set_text(&t, "cause", who->cause);
        struct gp_reason reason = gp_reason_find(profile, who);
        gp_table_set_text(&t, "reason", reason.kind);
        gp_table_set_text(&t, "reason_text", reason.text);
        free(reason.text);
        gp_table_set_text(&t, "pattern", who->pattern);
        gp_table_set_integer(&t, "caused_wait_ns", who->caused_ns);
        gp_table_set_integer(&t, "times_last", who->times_last);
        gp_table_set_integer(&t, "collectives", who->worst->meetings);
    }
    return t;
}
