/* The sentences that open a report: where the time went, and who was late. */
#include <inttypes.h>
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "proto/text.h"

enum {
    MAX_STRAGGLERS_TOLD = 3
};

/* Over all peers. */
struct sums {
    double span, compute, comm, overlap, exposed_comm, exposed_memory, idle;
    double wait, transfer, transferring, hidden_transfer, most_caused;
    double unmatched; /* exposed communication that no meeting accounts for, at least */
    int64_t meetings;
};

static struct sums add_up(const struct gp_profile *profile)
{
    struct sums s = {0};
    GP_EACH (peer, profile->peers) {
        const struct gp_worker *worker = *peer;
        struct gp_breakdown b = gp_worker_breakdown(worker);
        s.span += (double)b.span_ns;
        s.compute += (double)b.compute_ns;
        s.comm += (double)b.comm_ns;
        s.overlap += (double)b.overlap_ns;
        s.exposed_comm += (double)b.exposed_comm_ns;
        s.exposed_memory += (double)b.exposed_memory_ns;
        s.idle += (double)b.idle_ns;
        s.transferring += (double)b.transferring_ns;
        s.hidden_transfer += (double)b.hidden_transfer_ns;
        s.wait += (double)worker->wait_ns;
        s.transfer += (double)worker->transfer_ns;
        s.most_caused = GP_MAX(s.most_caused, (double)worker->certain_caused_wait_ns);
        s.unmatched += (double)GP_MAX(0, b.exposed_comm_ns - worker->wait_ns - worker->transfer_ns);
        s.meetings += worker->meetings;
    }
    return s;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void tell_time(gp_strings *out, const struct gp_profile *profile, const struct sums *s)
{
    size_t ranks = 0, hosts = profile->run->hosts;
    GP_EACH (peer, profile->peers)
        ranks += peer == profile->peers.items || peer[-1]->source->rank != (*peer)->source->rank;
    char *opening = gp_format(
        "%s%zu rank%s on %zu host%s, over %s.", profile->run->simulated ? "Simulated: " : "", ranks,
        plural(ranks), hosts, plural(hosts), gp_text_duration((double)profile->covered_ns).text);
    if (profile->peers.items[0]->is_gpu)
        gp_strings_add(out,
                       "%s GPU time was %.0f%% compute, %.0f%% communication that no compute hid, "
                       "%.0f%% copies and %.0f%% idle.",
                       opening, gp_percent(s->compute, s->span),
                       gp_percent(s->exposed_comm, s->span), gp_percent(s->exposed_memory, s->span),
                       gp_percent(s->idle, s->span));
    else
        gp_strings_add(out,
                       "%s No GPU work was traced, so time outside MPI counts as compute: %.0f%% "
                       "was compute, and %.0f%% communication that no compute hid.",
                       opening, gp_percent(s->compute, s->span),
                       gp_percent(s->exposed_comm, s->span));
    free(opening);
}

static void tell_overlap(gp_strings *out, const struct gp_profile *profile, const struct sums *s)
{
    if (s->comm <= 0) {
        const char *reason = "there was no communication";
        if (profile->peers.items[0]->is_gpu)
            reason = s->meetings ? "all communication was through MPI, not in GPU kernels"
                     : profile->run->world_size == 1
                         ? "there was no communication, as the job has one rank"
                         : "there was no communication in any kernel. If some kernels do "
                           "communicate, name them with --comm-kernel";
        gp_strings_add(out, "Overlap is not applicable: %s.", reason);
    } else if (s->transferring <= 0) {
        gp_strings_add(out, "Compute overlapped %.0f%% of the communication.",
                       gp_percent(s->overlap, s->comm));
    } else {
        gp_strings_add(out,
                       "Compute overlapped %.0f%% of the communication. Collectives spent %.0f%% "
                       "of their time waiting for the last rank; of the transfer that followed, "
                       "compute hid %.0f%%.",
                       gp_percent(s->overlap, s->comm), gp_percent(s->wait, s->wait + s->transfer),
                       gp_percent(s->hidden_transfer, s->transferring));
    }
}

static void tell_straggler(gp_strings *out, const struct gp_table *t, size_t row, bool gpus)
{
    const struct gp_cell *rank = gp_table_borrow_cell(t, row, "rank");
    const char *host = gp_table_borrow_cell(t, row, "host")->text;
    const char *cause = gp_table_borrow_cell(t, row, "cause")->text;
    int64_t times = gp_table_borrow_cell(t, row, "times_last")->integer;
    double caused_ns = (double)gp_table_borrow_cell(t, row, "caused_wait_ns")->integer;
    const char *why = !gpus                          ? "it spent longer outside MPI"
                      : strcmp(cause, "host") == 0   ? "its GPU sat idle, waiting for the host"
                      : strcmp(cause, "device") == 0 ? "the same kernels ran slower on its GPU"
                                                     : "it had more GPU work";
    char *who = rank->known ? gp_format("Rank %" PRId64, rank->integer)
                            : gp_format("Host %s, whose ranks took turns,", host ? host : "?");
    gp_strings_add(out,
                   "%s held the others up: %s. It was last to %" PRId64 " of %" PRId64
                   " collectives, where they waited %s for it on average.",
                   who, why, times, gp_table_borrow_cell(t, row, "collectives")->integer,
                   gp_text_duration(caused_ns / (double)times).text);
    free(who);
}

static void tell_lateness(struct gp_report *report, const struct gp_profile *profile,
                          const struct sums *s)
{
    const struct gp_table *stragglers = &report->tables[GP_TABLE_STRAGGLERS];
    gp_strings *out = &report->findings;
    for (size_t row = 0; row < GP_MIN(stragglers->row_count, MAX_STRAGGLERS_TOLD); row++)
        tell_straggler(out, stragglers, row, profile->peers.items[0]->is_gpu);
    if (stragglers->row_count || profile->run->world_size < 2)
        return;
    if (!s->meetings)
        gp_strings_add(out, "No collective was matched across ranks, so who was late is unknown.");
    else if (s->unmatched > GP_STRAGGLER_SHARE * s->span)
        gp_strings_add(
            out,
            "No rank stands out in the collectives that were matched. At least %.0f%% of "
            "the time went to other communication, where who was late is unknown.",
            gp_percent(s->unmatched, s->span));
    else if (s->most_caused > GP_STRAGGLER_SHARE * (double)profile->covered_ns)
        gp_strings_add(out, "Ranks waited for each other, but none stands out as the cause.");
    else
        gp_strings_add(out, "No rank held the others up.");
}

static void tell_bandwidth(gp_strings *out, const struct gp_table *t)
{
    for (size_t row = 0; row < t->row_count; row++) {
        const struct gp_cell *busbw = gp_table_borrow_cell(t, row, "busbw_gb_per_s");
        if (!busbw->known || gp_table_borrow_cell(t, row, "ranks")->integer < 2)
            continue;
        gp_strings_add(out,
                       "The transfer that took the most time, %s of %s among %" PRId64
                       " ranks, had a bus bandwidth of %s%s GB/s.",
                       gp_table_borrow_cell(t, row, "op")->text,
                       gp_text_size((double)gp_table_borrow_cell(t, row, "bytes")->integer).text,
                       gp_table_borrow_cell(t, row, "ranks")->integer,
                       busbw->at_least ? "at least " : "", gp_text_real(busbw->real).text);
        return;
    }
}

static const char *why_nothing(const struct gp_run *run)
{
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
    if (s.span <= 0) {
        gp_strings_add(&report->findings, "%s", why_nothing(profile->run));
        return;
    }
    tell_time(&report->findings, profile, &s);
    gp_findings_tell_coverage(report, profile);
    gp_findings_tell_phases(&report->findings, &report->tables[GP_TABLE_PHASES]);
    tell_overlap(&report->findings, profile, &s);
    tell_lateness(report, profile, &s);
    tell_bandwidth(&report->findings, &report->tables[GP_TABLE_COLLECTIVES]);
}
