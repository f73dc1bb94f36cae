/* Findings on ranks that wait for others. */
#include <inttypes.h>
#include <string.h>

#include "aggregator/analysis/analyses.h"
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
        gp_wording_quote(out, gp_table_borrow_cell(t, row, "name")->text);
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

/* The caller frees it. */
static char *list_companions(const struct gp_blame *blame)
{
    gp_numbers ranks = {0};
    GP_EACH (worker, blame->companions)
        GP_PUSH(ranks) = (*worker)->source->rank;
    char *list = gp_text_ranks(&ranks);
    free(ranks.items);
    return list;
}

static void add_straggler(struct gp_diagnosis *d, const struct gp_straggler *who, double stake_ns)
{
    const struct gp_profile *profile = d->profile;
    const struct gp_worker *worker = who->worst;
    const struct cause *cause = find_cause(who->cause, worker->is_gpu);
    struct gp_reason reason = gp_reason_find(profile, who);
    gp_strings *out = gp_diagnosis_add(
        d, (struct gp_finding){"straggler", stake_ns, .always = true,
                               .advice = reason.advice ? reason.advice : cause->advice});
    if (who->is_host)
        gp_strings_extend(out, "Host %s, whose ranks took turns at being last,",
                          worker->source->host ? worker->source->host : "?");
    else
        gp_strings_extend(out, "Rank %" PRId64, worker->source->rank);
    gp_strings_extend(out, " held the others up: %s. It was last to %" PRId64, cause->why,
                      who->times_last);
    if (!who->is_host) /* a host's ranks may each attend other collectives */
        gp_strings_extend(out, " of %" PRId64, worker->meetings);
    gp_strings_extend(out, " collectives, where they waited %s for it on average.",
                      gp_text_duration((double)who->caused_ns / (double)who->times_last).text);
    if (who->pattern && !who->is_host)
        gp_strings_extend(out, " This %s: it was late in %" PRId64 " of %" PRId64 " steps.",
                          strcmp(who->pattern, "steady") == 0 ? "is steady" : "comes and goes",
                          worker->lateness.late_steps, worker->lateness.met_steps);
    if (!who->is_host)
        tell_place(out, worker);
    if (reason.text)
        gp_strings_extend(out, " %s", reason.text);
    free(reason.text);
    if (strcmp(who->cause, "host") != 0)
        tell_difference(out, d, worker);
    if (who != profile->blame.stragglers.items)
        return;
    tell_relays(out, profile);
    if (profile->blame.companions.count) {
        char *list = list_companions(&profile->blame);
        gp_strings_extend(out, " The gain needs %s on time too, just ahead of it in every step.",
                          list);
        free(list);
    }
}

static void add_group(struct gp_diagnosis *d, double stake_ns)
{
    const struct gp_worker *worst = d->profile->blame.group.worst;
    const struct cause *cause = find_cause(d->profile->blame.group.cause, true);
    char *list = list_companions(&d->profile->blame);
    gp_strings_extend(
        gp_diagnosis_add(d, (struct gp_finding){"late_ranks", stake_ns, .always = true,
                                                .advice = cause->advice}),
        "Together, %s held the others up, so none of them stands out. Rank %" PRId64
        " came %s after the median: %s.",
        list, worst->source->rank, gp_diagnosis_amount(d, (double)worst->lateness.behind_ns).text,
        cause->why);
    free(list);
}

static void add_rotation(struct gp_diagnosis *d, double stake_ns)
{
    const struct gp_blame *blame = &d->profile->blame;
    const char *why = "in which it computed for longer";
    const char *advice = "Even out each step's work, as by batching samples of like length.";
    if (strcmp(blame->rotating_cause, "host") == 0) {
        why = "while its GPU waited for the host";
        advice = "Look for pauses that each process takes at its own time, such as garbage "
                 "collection or a data loader that runs dry.";
    } else if (strcmp(blame->rotating_cause, "device") == 0) {
        why = "in which the same kernels ran longer on its GPU";
        advice =
            "Look for throttling by power or heat, or for kernels whose time depends on the data.";
    }
    gp_numbers ranks = {0};
    GP_EACH (rank, blame->rotating_ranks)
        GP_PUSH(ranks) = *rank;
    char *list = gp_text_ranks(&ranks);
    gp_strings_extend(gp_diagnosis_add(d, (struct gp_finding){"rotating_straggler", stake_ns,
                                                              .always = true, .advice = advice}),
                      "The straggler rotates among %s: each was late in some steps, %s.", list,
                      why);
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
    const char *why = "their work is uneven, or ranks at different stages wait by design";
    const char *opening =
        d->findings.count ? "With no straggler, ranks would still wait" : "Ranks waited";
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
        "%s at collectives, with no compute to hide it: %s.", opening, why);
}

/* Mending one of several may gain nothing, so they share the gain of mending all. */
static void add_stragglers(struct gp_diagnosis *d, double stake_ns)
{
    const struct gp_blame *blame = &d->profile->blame;
    double certain_ns = 0;
    GP_EACH (who, blame->stragglers)
        certain_ns += (double)who->certain_ns;
    for (size_t i = 0; i < GP_MIN(blame->stragglers.count, MAX_STRAGGLERS_TOLD); i++)
        add_straggler(d, &blame->stragglers.items[i],
                      stake_ns * (double)blame->stragglers.items[i].certain_ns / certain_ns);
    if (blame->stragglers.count > MAX_STRAGGLERS_TOLD)
        gp_strings_extend(&d->evidence, " There are %zu stragglers in all.",
                          blame->stragglers.count);
}

void gp_diagnose_waiting(struct gp_diagnosis *d)
{
    const struct gp_blame *blame = &d->profile->blame;
    double stake_ns = (1 - d->on_time) * gp_diagnosis_overall(d, "span_ns");
    if (blame->rotating_ranks.count)
        add_rotation(d, stake_ns);
    else if (blame->stragglers.count)
        add_stragglers(d, stake_ns);
    else if (blame->group.cause)
        add_group(d, stake_ns);
    add_rest(d, gp_diagnosis_stake(d, (struct gp_scenario){.evenly = true}));
}
