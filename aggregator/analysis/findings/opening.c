/* The sentences around the diagnosis: where the time went, and what was found in good order. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "aggregator/analysis/findings/findings.h"
#include "aggregator/analysis/lateness.h"
#include "proto/terms.h"

/* Over all peers. */
struct sums {
    int64_t meetings;
    bool sharing;
};

static struct sums add_up(const struct gp_profile *profile)
{
    struct sums s = {0};
    GP_EACH (worker, profile->peers) {
        s.meetings += (*worker)->meetings;
        s.sharing |= (*worker)->source->gpu_sharers > 0;
    }
    return s;
}

static double overall(const struct gp_report *report, const char *key)
{
    return gp_table_number(&report->tables[GP_TABLE_OVERALL], 0, key);
}

static double share(const struct gp_report *report, const char *key)
{
    return gp_percent(overall(report, key), overall(report, "span_ns"));
}

static bool much_is_unmatched(const struct gp_report *report)
{
    return share(report, "exposed_unmatched_ns") > 100 * GP_STRAGGLER_SHARE;
}

static void tell_time(struct gp_report *report, const struct gp_profile *profile)
{
    gp_strings *out = &report->findings;
    size_t ranks = 0, hosts = profile->run->hosts;
    GP_EACH (peer, profile->peers)
        ranks += peer == profile->peers.items || peer[-1]->source->rank != (*peer)->source->rank;
    gp_strings_add(out, "%s%zu rank%s", profile->run->simulated ? "Simulated: " : "", ranks,
                   gp_wording_plural(ranks));
    if (hosts)
        gp_strings_extend(out, " on %zu host%s", hosts, gp_wording_plural(hosts));
    gp_strings_extend(out, ", over %s.", gp_text_duration((double)profile->covered_ns).text);
    if (profile->peers.items[0]->is_gpu)
        gp_strings_extend(out,
                          " GPU time was %.0f%% compute, %.0f%% communication that no compute hid, "
                          "%.0f%% copies and %.0f%% idle.",
                          share(report, "compute_ns"), share(report, "exposed_comm_ns"),
                          share(report, "exposed_memory_ns"), share(report, "idle_ns"));
    else
        gp_strings_extend(out,
                          " No GPU work was traced, so time outside MPI counts as compute: %.0f%% "
                          "was compute, and %.0f%% communication that no compute hid.",
                          share(report, "compute_ns"), share(report, "exposed_comm_ns"));
}

static void tell_slowdown(struct gp_report *report, const struct sums *s)
{
    double slowdown = overall(report, "overlap_slowdown");
    double compared_pct = overall(report, "overlap_compared_pct");
    if (!isnan(slowdown))
        gp_strings_extend(&report->findings,
                          " Kernels beside it took %.2f times as long as alone; %.0f%% of their "
                          "time could be compared so.",
                          slowdown, compared_pct);
    else if (!isnan(compared_pct) && !s->sharing)
        gp_strings_extend(&report->findings, " Whether that slowed it is unknown: no kernel of a "
                                             "known grid ran both ways.");
}

static void tell_overlap(struct gp_report *report, const struct gp_profile *profile,
                         const struct sums *s)
{
    gp_strings *out = &report->findings;
    if (overall(report, "comm_ns") <= 0) {
        const char *reason = "there was no communication";
        if (profile->peers.items[0]->is_gpu)
            reason = s->meetings ? "all communication was through MPI, not in GPU kernels"
                     : profile->run->world_size == 1
                         ? "there was no communication, as the job has one rank"
                         : "there was no communication in any kernel. If some kernels do "
                           "communicate, name them with --comm-kernel";
        gp_strings_add(out, "Overlap is not applicable: %s.", reason);
        return;
    }
    gp_strings_add(out, "Compute overlapped %.0f%% of the communication.",
                   gp_percent(overall(report, "overlap_ns"), overall(report, "comm_ns")));
    tell_slowdown(report, s);
    if (!isnan(overall(report, "hidden_transfer_pct")))
        gp_strings_extend(out,
                          " Collectives spent %.0f%% of their time waiting for the last rank; of "
                          "the transfer that followed, compute hid %.0f%%.",
                          overall(report, "wait_pct"), overall(report, "hidden_transfer_pct"));
}

static void tell_no_straggler(struct gp_report *report, const struct gp_profile *profile,
                              const struct sums *s)
{
    gp_strings *out = &report->findings;
    if (profile->blame.stragglers.count || profile->blame.rotating_ranks.count ||
        profile->blame.companions.count || profile->run->world_size < 2)
        return;
    if (!s->meetings) /* beside NCCL, MPI's collectives are listed but their waits do not count */
        gp_strings_add(out, "No collective%s was matched across ranks, so who was late is unknown.",
                       profile->ledger.host_waits_count ? "" : " on a GPU");
    else if (much_is_unmatched(report))
        gp_strings_add(
            out,
            "No rank stands out in the collectives that were matched. At least %.0f%% of "
            "the time went to other communication, where who was late is unknown.",
            share(report, "exposed_unmatched_ns"));
    else if ((double)profile->blame.certain_ns > GP_STRAGGLER_SHARE * (double)profile->covered_ns)
        gp_strings_add(out, "Ranks waited for each other, but none stands out as the cause.");
    else
        gp_strings_add(out, "No rank held the others up.");
}

/* A reader could take their speed for a link's. */
static void tell_inner_copies(gp_strings *out, const struct gp_table *t, double busbw)
{
    for (size_t row = 0; row < t->row_count; row++) {
        const char *link = gp_table_borrow_cell(t, row, "link")->text;
        double speed = gp_table_number(t, row, "gb_per_s");
        if (link && strcmp(link, gp_links[GP_LINK_IN_DEVICE].name) == 0 && speed > busbw)
            gp_strings_extend(out,
                              " That is the speed between ranks; the copies at %s GB/s were inside "
                              "one GPU's memory.",
                              gp_text_real(speed).text);
    }
}

static void tell_bandwidth(struct gp_report *report)
{
    const struct gp_table *t = &report->tables[GP_TABLE_COLLECTIVES];
    for (size_t row = 0; row < t->row_count; row++) {
        const struct gp_cell *busbw = gp_table_borrow_cell(t, row, "busbw_gb_per_s");
        if (!busbw->known || gp_table_number(t, row, "ranks") < 2)
            continue;
        gp_strings_add(
            &report->findings,
            "The %stransfer that took the most time, %s of %s among %.0f ranks, had a bus "
            "bandwidth of %s%s GB/s.",
            much_is_unmatched(report) ? "matched " : "", gp_table_borrow_cell(t, row, "op")->text,
            gp_text_size(gp_table_number(t, row, "bytes")).text, gp_table_number(t, row, "ranks"),
            busbw->at_least ? "at least " : "", gp_text_real(busbw->real).text);
        tell_inner_copies(&report->findings, &report->tables[GP_TABLE_COPIES], busbw->real);
        return;
    }
}

static void tell_tensor_cores(struct gp_report *report)
{
    double percent = overall(report, "tensor_cores_inferred_pct");
    if (!isnan(percent))
        gp_strings_add(&report->findings,
                       "Tensor-core kernels took %.0f%% of the compute, as inferred from their "
                       "names.",
                       percent);
}

static bool sounds_collective(const char *name)
{
    static const char *const words[] = {"all_reduce", "allreduce",      "all_gather",
                                        "allgather",  "reduce_scatter", "reducescatter",
                                        "all_to_all", "alltoall"};
    for (size_t i = 0; i < GP_COUNT(words); i++)
        for (const char *at = name; (at = strcasestr(at, words[i])); at++)
            if (at == name || !isalpha((unsigned char)at[-1]) || isupper((unsigned char)*at))
                return true; /* and not as in small_reduce */
    return false;
}

/* As the kernels of PyTorch's symmetric memory are, which NCCL knows nothing of. */
static void warn_of_other_collectives(struct gp_report *report)
{
    const struct gp_table *t = &report->tables[GP_TABLE_KERNELS];
    for (size_t row = 0; row < t->row_count; row++) {
        const char *name = gp_table_borrow_cell(t, row, "name")->text;
        if (gp_table_number(t, row, "time_pct") < 1 ||
            gp_table_borrow_cell(t, row, "communicates")->integer || !sounds_collective(name))
            continue;
        gp_strings_add(&report->warnings, "%.0f%% of the kernels' time is in ",
                       gp_table_number(t, row, "time_pct"));
        gp_wording_quote(&report->warnings, name);
        gp_strings_extend(&report->warnings,
                          ", which is named like a collective but counts as compute. If it "
                          "communicates, name it with --comm-kernel");
        return;
    }
}

static const char *why_nothing(const struct gp_run *run)
{
    if (run->imported)
        return "The traces hold no GPU work.";
    if (run->windowed && !run->windows.count)
        return run->live ? "No window has opened yet, so nothing has been traced."
                         : "Nothing was traced: no window opened while all ranks were at work. A "
                           "shorter --delay or a longer --duration would give one.";
    if (run->live)
        return "Nothing has been recorded yet.";
    if (run->interrupted)
        return "Nothing was recorded before tracing stopped.";
    if (run->windowed)
        return "Nothing was recorded in the windows.";
    return "Nothing was recorded: no GPU work, and no calls to Open MPI's C interface in a "
           "dynamically linked program.";
}

void gp_findings_write(struct gp_report *report, const struct gp_profile *profile)
{
    struct sums s = add_up(profile);
    bool worked = overall(report, "span_ns") > 0;
    gp_findings_tell_stuck(&report->findings, &report->tables[GP_TABLE_STUCK]);
    if (worked) {
        tell_time(report, profile);
        gp_findings_tell_coverage(report, profile);
    } else {
        gp_strings_add(&report->findings, "%s", why_nothing(profile->run));
    }
    report->first_ranked = report->findings.count;
    report->tables[GP_TABLE_DIAGNOSIS] = gp_diagnosis_tabulate(report, profile, &report->findings);
    if (!worked)
        return;
    gp_findings_tell_alerts(&report->findings, &report->tables[GP_TABLE_ALERTS]);
    gp_findings_tell_cleared(&report->findings, &report->tables[GP_TABLE_CLEARED]);
    tell_no_straggler(report, profile, &s);
    tell_overlap(report, profile, &s);
    tell_bandwidth(report);
    gp_findings_tell_phases(&report->findings, &report->tables[GP_TABLE_PHASES]);
    tell_tensor_cores(report);
    warn_of_other_collectives(report);
    gp_findings_tell_machine(&report->findings, report->tables);
}
