#include "aggregator/analysis/whatif.h"

#include <math.h>

#include "aggregator/analysis/analyses.h"
#include "proto/text.h"

#define CHECK_PERCENT 1.0
#define NOTABLE_SHARE 0.01

enum {
    REPLAYED_NODES = 4 << 20
};

static const struct gp_column result_columns[] = {
    {"path", GP_UNIT_TEXT},
    {"simulated", GP_UNIT_FLAG},
    {"without_stragglers", GP_UNIT_FLAG},
    {"bandwidth", GP_UNIT_RATIO},
    {"steps", GP_UNIT_NUMBER},
    {"measured_step_ns", GP_UNIT_NS},
    {"predicted_step_ns", GP_UNIT_NS},
    {"speedup", GP_UNIT_RATIO},
    {"check.replayed_steps", GP_UNIT_NUMBER},
    {"check.replayed_step_ns", GP_UNIT_NS},
    {"check.error_pct", GP_UNIT_PERCENT},
    {0},
};

static const struct gp_column scenario_columns[] = {
    {"change", GP_UNIT_TEXT}, {"predicted_step_ns", GP_UNIT_NS}, {"speedup", GP_UNIT_RATIO}, {0}};

static const struct {
    const char *name;
    struct gp_change change;
} usual[] = {
    {"without stragglers", {true, 1}},
    {"half the bandwidth", {false, 0.5}},
    {"twice the bandwidth", {false, 2}},
    {"instant transfers", {false, INFINITY}},
    {"without stragglers, instant transfers", {true, INFINITY}},
};

static double predict(const struct gp_profile *profile, struct gp_change change)
{
    struct gp_scenario scenario = {change.without_stragglers,
                                   .transfer_saving = 1 - 1 / change.bandwidth};
    return gp_replay_run(&profile->replay, &scenario);
}

static gp_numbers list_late_ranks(const struct gp_profile *profile)
{
    gp_numbers ranks = {0};
    GP_EACH (worker, profile->peers)
        if (gp_blame_includes(&profile->blame, *worker))
            GP_PUSH(ranks) = (*worker)->source->rank;
    return ranks;
}

static void tell_change(gp_strings *out, struct gp_change change, gp_numbers *late)
{
    bool mended = change.without_stragglers && late->count;
    if (mended) {
        char *ranks = gp_text_ranks(late);
        gp_strings_extend(out, "With %s on time", ranks);
        free(ranks);
    }
    if (change.bandwidth != 1)
        gp_strings_extend(out, "%s %g times the bandwidth", mended ? " and" : "With",
                          change.bandwidth);
}

static void tell(struct gp_whatif *whatif, const struct gp_profile *profile,
                 struct gp_change change, gp_numbers *late)
{
    const struct gp_table *t = &whatif->result;
    gp_strings *out = &whatif->findings;
    double measured_ns = gp_table_number(t, 0, "measured_step_ns");
    gp_strings_add(out, "%s", profile->run->simulated ? "Simulated: " : "");
    if (change.without_stragglers && !late->count)
        gp_strings_extend(out, "No rank is a straggler. ");
    tell_change(out, change, late);
    if (change.bandwidth != 1 || (change.without_stragglers && late->count))
        gp_strings_extend(out, ", a step would take %s in place of %s: a speed-up of %.2f.",
                          gp_text_duration(gp_table_number(t, 0, "predicted_step_ns")).text,
                          gp_text_duration(measured_ns).text, gp_table_number(t, 0, "speedup"));
    else
        gp_strings_extend(out, "A step took %s.", gp_text_duration(measured_ns).text);
    gp_strings_add(out,
                   "Check: replayed with no change, %.0f of the %.0f steps take %s each, which "
                   "is %.2f%% from their measured time.",
                   gp_table_number(t, 0, "check.replayed_steps"), gp_table_number(t, 0, "steps"),
                   gp_text_duration(gp_table_number(t, 0, "check.replayed_step_ns")).text,
                   fabs(gp_table_number(t, 0, "check.error_pct")));
}

static void warn(struct gp_whatif *whatif, const struct gp_profile *profile)
{
    struct gp_table overall = gp_overall_tabulate(profile);
    double unmatched = gp_table_number(&overall, 0, "exposed_unmatched_ns") /
                       gp_table_number(&overall, 0, "span_ns");
    gp_strings *out = &whatif->warnings;
    gp_table_free(&overall);
    if (!(fabs(gp_table_number(&whatif->result, 0, "check.error_pct")) <= CHECK_PERCENT))
        gp_strings_add(out, "The replay fails its check, so its predictions are not to be trusted");
    if (unmatched > NOTABLE_SHARE)
        gp_strings_add(out,
                       "%.0f%% of the time is communication that was not matched across "
                       "ranks. Its waiting is taken for transfer, so bandwidth seems to "
                       "matter more than it does",
                       100 * unmatched);
    if (!profile->peers.items[0]->is_gpu)
        gp_strings_add(out, "A non-blocking MPI call's transfer lasts until the program looks, so "
                            "what bandwidth would change is only a rough guide");
    gp_profile_warn(profile, out);
}

/* Of the steps that were replayed, by the steps' own edges. */
static double measure_steps(const struct gp_profile *profile, size_t first, size_t count)
{
    double total_ns = 0;
    for (size_t i = first; i < first + count; i++)
        total_ns += (double)profile->cover->steps.times_ns[profile->cover->first_step + i];
    return total_ns / (double)count;
}

static void tabulate(struct gp_whatif *whatif, const struct gp_profile *profile,
                     struct gp_change change, bool has_late)
{
    const struct gp_replay *replay = &profile->replay;
    struct gp_table *t = &whatif->result;
    double measured_ns = measure_steps(profile, 0, profile->cover->step_count);
    double ratio = predict(profile, change);
    double replayed_ns = predict(profile, (struct gp_change){false, 1}) * replay->measured_ns /
                         (double)replay->spans;
    gp_table_add_row(t);
    gp_table_set_text(t, "path", profile->run->path);
    gp_table_set_integer(t, "simulated", profile->run->simulated);
    gp_table_set_integer(t, "without_stragglers", change.without_stragglers);
    gp_table_set_real(t, "bandwidth", change.bandwidth);
    gp_table_set_integer(t, "steps", (int64_t)profile->cover->step_count);
    gp_table_set_rounded(t, "measured_step_ns", measured_ns);
    gp_table_set_rounded(t, "predicted_step_ns", ratio * measured_ns);
    gp_table_set_real(t, "speedup", 1 / ratio);
    gp_table_set_integer(t, "check.replayed_steps", (int64_t)replay->spans);
    gp_table_set_rounded(t, "check.replayed_step_ns", replayed_ns);
    gp_table_set_real(
        t, "check.error_pct",
        100 * (replayed_ns / measure_steps(profile, replay->lead_in, replay->spans) - 1));
    for (size_t i = 0; i < GP_COUNT(usual); i++) {
        if (usual[i].change.without_stragglers && !has_late)
            continue;
        ratio = predict(profile, usual[i].change);
        gp_table_add_row(&whatif->scenarios);
        gp_table_set_text(&whatif->scenarios, "change", usual[i].name);
        gp_table_set_rounded(&whatif->scenarios, "predicted_step_ns", ratio * measured_ns);
        gp_table_set_real(&whatif->scenarios, "speedup", 1 / ratio);
    }
}

bool gp_whatif_make(struct gp_whatif *whatif, const struct gp_cover *cover, struct gp_change change,
                    struct gp_error *err)
{
    struct gp_profile profile;
    *whatif = (struct gp_whatif){.result = gp_table_new(result_columns),
                                 .scenarios = gp_table_new(scenario_columns)};
    if (!gp_cover_require_steps(cover, err))
        return false;
    gp_profile_take(&profile, cover, REPLAYED_NODES, NULL);
    bool ok = profile.replay.measured_ns > 0 ||
              gp_fail(err, "nothing ran in the steps of %s", cover->run->path);
    if (ok) {
        gp_numbers late = list_late_ranks(&profile);
        tabulate(whatif, &profile, change, late.count);
        tell(whatif, &profile, change, &late);
        warn(whatif, &profile);
        free(late.items);
    }
    gp_profile_free(&profile);
    return ok;
}

void gp_whatif_free(struct gp_whatif *whatif)
{
    gp_table_free(&whatif->result);
    gp_table_free(&whatif->scenarios);
    gp_strings_free(&whatif->findings);
    gp_strings_free(&whatif->warnings);
}
