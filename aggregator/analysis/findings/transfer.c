/* Findings on the cost of moving data between ranks. */
#include <math.h>
#include <string.h>

#include "aggregator/analysis/findings/findings.h"
#include "proto/hash.h"
#include "proto/terms.h"

/* Less than this of the exposed communication is not worth a clause. */
#define MINOR_SHARE 0.05

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* In inference, a step's last reduction follows no backward pass. */
static bool trains(const struct gp_diagnosis *d)
{
    const struct gp_steps *steps = &d->profile->cover->steps;
    const struct gp_table *phases = &d->tables[GP_TABLE_PHASES];
    for (size_t row = 0; row < phases->row_count; row++)
        if (strcasestr(gp_table_borrow_cell(phases, row, "name")->text, "backward"))
            return true;
    return steps->count && (steps->by_source[steps->leader].basis == GP_STEPS_OPTIMIZER ||
                            steps->by_source[steps->leader].confirmed);
}

static bool is_mostly_unmatched(const struct gp_diagnosis *d)
{
    return gp_diagnosis_overall(d, "exposed_unmatched_ns") >
           or_zero(gp_diagnosis_overall(d, "exposed_transfer_ns"));
}

static const char *advise(const struct gp_diagnosis *d, double stake_ns, double tail_ns)
{
    const struct gp_run *run = d->profile->run;
    if (is_mostly_unmatched(d))
        return run->imported && (int64_t)run->sources.count < run->world_size
                   ? "Give the traces of all ranks, to tell the two apart."
                   : "The warnings say why.";
    if (!d->profile->peers.items[0]->is_gpu)
        return "Post non-blocking calls earlier, or send less.";
    if (gp_diagnosis_overall(d, "comm_ns") - or_zero(gp_diagnosis_overall(d, "exposed_wait_ns")) >
        gp_diagnosis_overall(d, "compute_ns"))
        return "There is too little compute to hide it: use a larger batch or gradient "
               "accumulation, compress the gradients, or check the link's bandwidth.";
    if (2 * tail_ns > stake_ns)
        return "Smaller buckets (bucket_cap_mb) start sooner and leave less for the end; or "
               "compress the gradients.";
    return "Start collectives earlier and wait for them later (async_op, prefetching), so that "
           "compute runs beside them.";
}

static void add_exposed(struct gp_diagnosis *d)
{
    double exposed_ns = gp_diagnosis_overall(d, "exposed_comm_ns");
    double transfer_ns = gp_diagnosis_overall(d, "exposed_transfer_ns");
    double unmatched_ns = gp_diagnosis_overall(d, "exposed_unmatched_ns");
    double hidden_pct = gp_diagnosis_overall(d, "hidden_transfer_pct");
    double tail_ns = trains(d) ? gp_diagnosis_overall(d, "after_backward_ns") : NAN;
    double stake_ns = gp_diagnosis_stake(d, (struct gp_scenario){.transfer_saving = 1});
    gp_strings *out =
        gp_diagnosis_add(d, (struct gp_finding){"exposed_communication", stake_ns,
                                                .advice = advise(d, stake_ns, tail_ns)});
    if (isnan(transfer_ns) || is_mostly_unmatched(d)) {
        gp_strings_extend(out,
                          "No compute hid this communication. %s not matched across "
                          "ranks, so it is not known how much was waiting and how much "
                          "transfer.",
                          isnan(transfer_ns) ? "It was" : "Much of it was");
    } else {
        gp_strings_extend(out,
                          "Transfers were exposed. Of the communication that no compute hid (%s), "
                          "%.0f%% was transfer and %.0f%% waiting",
                          gp_diagnosis_amount(d, exposed_ns).text,
                          gp_percent(transfer_ns, exposed_ns),
                          gp_percent(gp_diagnosis_overall(d, "exposed_wait_ns"), exposed_ns));
        if (unmatched_ns > MINOR_SHARE * exposed_ns)
            gp_strings_extend(out, "; the rest was not matched across ranks");
        gp_strings_extend(out, ".");
    }
    if (!isnan(hidden_pct))
        gp_strings_extend(out, " Compute hid %.0f%% of all transfer.", hidden_pct);
    if (tail_ns > 0)
        gp_strings_extend(out, " Communication went on for %s after the backward pass.",
                          gp_diagnosis_amount(d, tail_ns).text);
}

/* Of a rank's time, on average. */
static double latency_of(const struct gp_diagnosis *d, size_t row)
{
    const struct gp_table *t = &d->tables[GP_TABLE_FITS];
    if (gp_table_number(t, row, "too_small") != 1)
        return 0;
    return gp_table_number(t, row, "count") * gp_table_number(t, row, "latency_ns") *
           gp_table_number(t, row, "ranks") / (double)d->profile->peers.count;
}

static uint64_t key_of(const char *communicator, const char *op)
{
    return gp_hash_text(gp_hash_text(0, communicator), op);
}

static struct gp_map find_latencies(const struct gp_table *fits)
{
    struct gp_map latencies = {0};
    for (size_t row = 0; row < fits->row_count; row++) {
        uint64_t key = key_of(gp_table_borrow_cell(fits, row, "communicator")->text,
                              gp_table_borrow_cell(fits, row, "op")->text);
        if (gp_table_number(fits, row, "too_small") == 1)
            *(double *)gp_map_get(&latencies, &key, sizeof key, sizeof(double)) =
                gp_table_number(fits, row, "latency_ns");
    }
    return latencies;
}

static double look_up_latency(const void *latencies, const struct gp_meeting_kind *kind)
{
    uint64_t key = key_of(kind->communicator->label, gp_ops[kind->op].name);
    const double *latency_ns = gp_map_find(latencies, &key, sizeof key);
    return latency_ns ? *latency_ns : 0;
}

static void add_small_messages(struct gp_diagnosis *d)
{
    const struct gp_table *t = &d->tables[GP_TABLE_FITS];
    double latency_ns = 0;
    size_t worst = 0;
    for (size_t row = 0; row < t->row_count; row++) {
        latency_ns += latency_of(d, row);
        worst = latency_of(d, row) > latency_of(d, worst) ? row : worst;
    }
    if (latency_ns <= 0)
        return;
    struct gp_map latencies = find_latencies(t);
    double stake_ns = gp_diagnosis_stake(
        d, (struct gp_scenario){.latency_saved_ns = look_up_latency, .context = &latencies});
    gp_map_clear(&latencies);
    gp_strings *out = gp_diagnosis_add(
        d, (struct gp_finding){"small_messages", stake_ns,
                               .advice = "Send fewer and larger ones: larger buckets, or several "
                                         "tensors in one call."});
    gp_strings_extend(out,
                      "Messages are too small to reach the bandwidth. Each %s among %.0f ranks, of "
                      "%s to %s, pays %s of latency, which is %.0f%% of their transfer time.",
                      gp_table_borrow_cell(t, worst, "op")->text,
                      gp_table_number(t, worst, "ranks"),
                      gp_text_size(gp_table_number(t, worst, "min_bytes")).text,
                      gp_text_size(gp_table_number(t, worst, "max_bytes")).text,
                      gp_text_duration(gp_table_number(t, worst, "latency_ns")).text,
                      gp_table_number(t, worst, "latency_pct"));
    if (gp_table_number(t, worst, "busbw_gb_per_s") > 0)
        gp_strings_extend(out, " It takes %s to reach half of the fitted %s GB/s.",
                          gp_text_size(gp_table_number(t, worst, "half_bandwidth_bytes")).text,
                          gp_text_real(gp_table_number(t, worst, "busbw_gb_per_s")).text);
}

static void add_slowdown(struct gp_diagnosis *d)
{
    const struct gp_table *t = &d->tables[GP_TABLE_KERNELS];
    double cost_ns = gp_diagnosis_overall(d, "overlap_cost_ns");
    struct gp_scenario unhindered = {.savings[GP_SPENT_COMPUTING] =
                                         fmin(1, cost_ns / gp_diagnosis_overall(d, "compute_ns"))};
    size_t worst = 0;
    if (!(cost_ns > 0))
        return;
    for (size_t row = 0; row < t->row_count; row++)
        if (or_zero(gp_table_number(t, row, "overlap_cost_ns")) >
            or_zero(gp_table_number(t, worst, "overlap_cost_ns")))
            worst = row;
    gp_strings *out = gp_diagnosis_add(
        d, (struct gp_finding){"overlap_slowdown", gp_diagnosis_stake(d, unhindered),
                               .advice = "Fewer channels (NCCL_MAX_NCHANNELS) leave compute more "
                                         "of the GPU. Judge by step time, not by overlap."});
    gp_strings_extend(out,
                      "Overlap slowed compute: kernels took %.2f times as long beside "
                      "communication as alone. Most was lost in ",
                      gp_diagnosis_overall(d, "overlap_slowdown"));
    gp_wording_quote(out, gp_table_borrow_cell(t, worst, "name")->text);
    gp_strings_extend(out, " (%.2f times).", gp_table_number(t, worst, "overlap_slowdown"));
}

static void add_host_transfers(struct gp_diagnosis *d)
{
    double stake_ns = gp_diagnosis_stake(d, (struct gp_scenario){.transfer_saving = 1});
    gp_strings_extend(
        gp_diagnosis_add(d,
                         (struct gp_finding){"exposed_communication", stake_ns,
                                             .advice = "NCCL could move the data beside compute."}),
        "GPUs sat idle while their hosts communicated through MPI.");
}

void gp_diagnose_transfer(struct gp_diagnosis *d)
{
    if (gp_diagnosis_overall(d, "exposed_comm_ns") > 0)
        add_exposed(d);
    else if (gp_diagnosis_overall(d, "comm_ns") <= 0 && d->tables[GP_TABLE_COLLECTIVES].row_count)
        add_host_transfers(d);
    add_small_messages(d);
    add_slowdown(d);
}
