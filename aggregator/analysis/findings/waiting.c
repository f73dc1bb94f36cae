/* Findings on ranks that wait for others. */
#include <inttypes.h>
#include <string.h>

#include "aggregator/analysis/findings/findings.h"
#include "aggregator/analysis/lateness.h"

enum {
    MAX_STRAGGLERS_TOLD = 3
};

static const struct cause {
    const char *name, *why, *advice;
} causes[] = {
    {"host", "its GPU sat idle, waiting for the host",
     "Look at what only that process does (logging, checkpoints, slower data), and at its CPU "
     "affinity and its neighbours."},
    {"device", "the same kernels ran slower on its GPU",
     "Check that GPU's clocks, temperature and power limit with `nvidia-smi -q -d PERFORMANCE`, "
     "and whether another process uses it."},
    {"compute", "it had more GPU work",
     "Even out the work: equal batches, samples of like length together, and no extra duties for "
     "one rank."},
    {"compute", "it spent longer outside MPI", "Even out the work, and check its CPU affinity."},
};

static const struct cause *find_cause(const char *name, bool is_gpu)
{
    const struct cause *cause = is_gpu ? causes : &causes[GP_COUNT(causes) - 1];
    while (strcmp(cause->name, name) != 0)
        cause++;
    return cause;
}

/* Waits in MPI beside GPU work are idle time in the breakdown. */
static double lost_by(const struct gp_diagnosis *d, const struct gp_worker *worker)
{
    struct gp_breakdown b = gp_worker_breakdown(worker);
    bool on_host = worker->is_gpu && d->profile->ledger.host_waits_count;
    return (double)(on_host ? GP_MIN(worker->wait_ns, b.idle_ns) : b.exposed_wait_ns);
}

/* The mean over the workers, but for a straggler's, of the waiting that no compute hid. */
static double mean_loss(const struct gp_diagnosis *d, const struct gp_straggler *but_for)
{
    double total_ns = 0, workers = 0;
    GP_EACH (worker, d->profile->peers)
        if (!but_for || !gp_straggler_includes(but_for, *worker)) {
            total_ns += lost_by(d, *worker);
            workers++;
        }
    return workers > 0 ? total_ns / workers : 0;
}

static void tell_place(gp_strings *out, const struct gp_worker *worker)
{
    const struct gp_device *device = gp_source_borrow_device(worker->source, worker->device);
    if (worker->is_gpu) {
        gp_strings_extend(out, " It has GPU %" PRIu32, worker->device);
        if (device && (device->pci_address || device->name))
            gp_strings_extend(out, " (%s)",
                              device->pci_address ? device->pci_address : device->name);
    }
    if (worker->source->host)
        gp_strings_extend(out, worker->is_gpu ? " of %s" : " It runs on %s", worker->source->host);
    gp_strings_extend(out, "%s", worker->is_gpu || worker->source->host ? "." : "");
}

static void tell_difference(gp_strings *out, const struct gp_diagnosis *d,
                            const struct gp_worker *worker)
{
    const struct gp_table *t = &d->tables[GP_TABLE_DIFFERENCES];
    for (size_t row = 0; row < t->row_count; row++) {
        if (gp_table_number(t, row, "rank") != (double)worker->source->rank ||
            gp_table_number(t, row, "gpu_index") != worker->device)
            continue;
        gp_strings_extend(out, " The largest difference is in ");
        gp_diagnosis_quote(out, gp_table_borrow_cell(t, row, "name")->text);
        gp_strings_extend(
            out, ": %s, against %s on the others.",
            gp_diagnosis_amount(d, gp_table_number(t, row, "time_ns")).text,
            gp_text_duration(gp_table_number(t, row, "others_time_ns") /
                             (d->profile->cover->whole ? 1 : (double)d->profile->cover->step_count))
                .text);
        return;
    }
}

static void tell_relays(gp_strings *out, const struct gp_profile *profile)
{
    gp_numbers relays = {0};
    GP_EACH (worker, profile->peers) {
        const struct gp_lateness *own = &(*worker)->lateness;
        if (own->passed_on_ns > own->caused_ns &&
            (double)own->passed_on_ns > GP_STRAGGLER_SHARE * (double)profile->covered_ns)
            GP_PUSH(relays) = (*worker)->source->rank;
    }
    if (relays.count) {
        char *ranks = gp_text_ranks(&relays);
        gp_strings_extend(out, " Others waited for %s too, which had only been held up elsewhere.",
                          ranks);
        free(ranks);
    }
    free(relays.items);
}

/* Its share of the others' loss. Without it they would wait as much as it does, not less. */
static double stake_of(const struct gp_diagnosis *d, const struct gp_straggler *who)
{
    const struct gp_blame *blame = &d->profile->blame;
    double others_ns = mean_loss(d, who);
    double stake_ns = others_ns * (double)who->certain_ns / (double)blame->certain_ns;
    return blame->stragglers.count > 1 || who->is_host
               ? stake_ns
               : GP_MIN(stake_ns, others_ns - lost_by(d, who->worst));
}

static double add_straggler(struct gp_diagnosis *d, const struct gp_straggler *who)
{
    const struct gp_profile *profile = d->profile;
    const struct gp_worker *worker = who->worst;
    const struct cause *cause = find_cause(who->cause, worker->is_gpu);
    double stake_ns = stake_of(d, who);
    gp_strings *out = gp_diagnosis_add(
        d, (struct gp_finding){"straggler", stake_ns, .always = true, .advice = cause->advice});
    if (who->is_host)
        gp_strings_extend(out, "Host %s, whose ranks took turns,",
                          worker->source->host ? worker->source->host : "?");
    else
        gp_strings_extend(out, "Rank %" PRId64, worker->source->rank);
    gp_strings_extend(out,
                      " held the others up: %s. It was last to %" PRId64 " of %" PRId64
                      " collectives, where they waited %s for it on average.",
                      cause->why, who->times_last, worker->meetings,
                      gp_text_duration((double)who->caused_ns / (double)who->times_last).text);
    if (who->pattern && !who->is_host)
        gp_strings_extend(out, " This %s: it was late in %" PRId64 " of %zu steps.",
                          strcmp(who->pattern, "steady") == 0 ? "is steady" : "comes and goes",
                          worker->lateness.late_steps, profile->cover->step_count);
    if (!who->is_host)
        tell_place(out, worker);
    if (strcmp(who->cause, "host") != 0)
        tell_difference(out, d, worker);
    if (who == profile->blame.stragglers.items)
        tell_relays(out, profile);
    return stake_ns;
}

static void add_rotation(struct gp_diagnosis *d)
{
    const struct gp_blame *blame = &d->profile->blame;
    bool idle = strcmp(blame->rotating_cause, "host") == 0;
    gp_strings *out = gp_diagnosis_add(
        d,
        (struct gp_finding){
            "rotating_straggler", mean_loss(d, NULL), .always = true,
            .advice = idle ? "Look for pauses that each process takes at its own time, such as "
                             "garbage collection or a data loader that runs dry."
                           : "Even out each step's work, as by batching samples of like length."});
    gp_numbers ranks = {0};
    GP_EACH (rank, blame->rotating_ranks)
        GP_PUSH(ranks) = *rank;
    char *list = gp_text_ranks(&ranks);
    gp_strings_extend(out, "The straggler rotates among %s: each was late in some steps, %s.", list,
                      idle ? "while its GPU waited for the host"
                           : "in which it computed for longer");
    free(list);
    free(ranks.items);
}

/* The waiting that no straggler accounts for. */
static void add_rest(struct gp_diagnosis *d, double stake_ns)
{
    const struct gp_profile *profile = d->profile;
    double wait_ns = 0, error_ns = 0;
    bool sharing = false;
    GP_EACH (worker, profile->peers) {
        wait_ns += (double)(*worker)->wait_ns;
        error_ns += 2 * (double)(*worker)->meetings * (double)(*worker)->source->clock.error_ns;
        sharing |= (*worker)->source->is_sharing;
    }
    const char *why = "different ranks were last, or ranks at different stages wait by design";
    const char *advice = "Make the ranks' work more alike, or let them meet less often.";
    if (sharing) {
        why = "they take turns on one GPU or on too few processors";
        advice = "Give each rank its own.";
    } else if (2 * error_ns > wait_ns) {
        why = "the waits are about as large as the error of the clocks, so they may not be real";
        advice = profile->run->imported ? "A recording by gpuprof-agent would measure the clocks."
                                        : "Let UDP through, if it is blocked, for better clocks.";
    }
    gp_strings_extend(
        gp_diagnosis_add(d, (struct gp_finding){"waiting", stake_ns, .advice = advice}),
        "%s at collectives, with no compute to hide it: %s.",
        profile->blame.stragglers.count ? "There was further waiting" : "Ranks waited", why);
}

void gp_diagnose_waiting(struct gp_diagnosis *d)
{
    const struct gp_blame *blame = &d->profile->blame;
    if (blame->rotating_ranks.count) {
        add_rotation(d);
        return;
    }
    double rest_ns = mean_loss(d, NULL);
    for (size_t i = 0; i < GP_MIN(blame->stragglers.count, MAX_STRAGGLERS_TOLD); i++)
        rest_ns -= add_straggler(d, &blame->stragglers.items[i]);
    if (blame->stragglers.count > MAX_STRAGGLERS_TOLD)
        gp_strings_extend(&d->evidence, " There are %zu stragglers in all.",
                          blame->stragglers.count);
    else
        add_rest(d, rest_ns);
}
