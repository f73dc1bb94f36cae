#include "aggregator/analysis/report.h"

#include "aggregator/analysis/analyses.h"
#include "aggregator/analysis/findings/findings.h"
#include "aggregator/analysis/stalls.h"

/* The findings replay them several times. */
enum {
    REPLAYED_NODES = 1 << 18
};

static const struct gp_column run_columns[] = {
    {"path", GP_UNIT_TEXT},
    {"label", GP_UNIT_TEXT},
    {"command", GP_UNIT_TEXT},
    {"simulated", GP_UNIT_FLAG},
    {"imported", GP_UNIT_FLAG},
    {"complete", GP_UNIT_FLAG},
    {"attempt", GP_UNIT_NUMBER},
    {"world_size", GP_UNIT_NUMBER},
    {"hosts", GP_UNIT_NUMBER},
    {"covered_ns", GP_UNIT_NS},
    {"covers", GP_UNIT_TEXT},
    {"windowed", GP_UNIT_FLAG},
    {"left_out.records", GP_UNIT_NUMBER},
    {"left_out.collectives", GP_UNIT_NUMBER},
    {"left_out.messages", GP_UNIT_NUMBER},
    {"left_out.operations_without_kernel", GP_UNIT_NUMBER},
    {0},
};

static bool is_complete(const struct gp_run *run)
{
    GP_EACH (source, run->sources)
        if (!gp_source_is_complete(source))
            return false;
    return !run->live && gp_run_has_every_rank(run);
}

static struct gp_table tabulate_run(const struct gp_profile *profile)
{
    const struct gp_run *run = profile->run;
    const struct gp_ledger *ledger = &profile->ledger;
    struct gp_table t = gp_table_new(run_columns);
    gp_table_add_row(&t);
    gp_table_set_text(&t, "path", run->path);
    if (run->sources.count) {
        gp_table_set_text(&t, "label", run->sources.items->label);
        gp_table_set_text(&t, "command", run->sources.items->command);
        gp_table_set_integer(&t, "world_size", run->world_size);
    }
    if (run->hosts)
        gp_table_set_integer(&t, "hosts", (int64_t)run->hosts);
    gp_table_set_integer(&t, "imported", run->imported);
    gp_table_set_integer(&t, "simulated", run->simulated);
    gp_table_set_integer(&t, "complete", is_complete(run));
    gp_table_set_text(&t, "covers", profile->cover->whole ? "all" : "steps");
    gp_table_set_integer(&t, "windowed", run->windowed);
    gp_table_set_integer(&t, "attempt", run->attempt);
    if (profile->peers.count)
        gp_table_set_integer(&t, "covered_ns", profile->covered_ns);
    gp_table_set_integer(&t, "left_out.records",
                         (int64_t)(profile->omissions.invalid + profile->omissions.crowded));
    gp_table_set_integer(&t, "left_out.collectives", ledger->incomplete + ledger->contradictory);
    gp_table_set_integer(&t, "left_out.messages", ledger->unpaired_messages);
    gp_table_set_integer(&t, "left_out.operations_without_kernel",
                         (int64_t)profile->omissions.orphan_operations);
    return t;
}

static const struct {
    const char *name;
    struct gp_table (*tabulate)(const struct gp_profile *);
} analyses[GP_TABLE_COUNT] = {
    [GP_TABLE_RUN] = {"run", tabulate_run},
    [GP_TABLE_RANKS] = {"ranks", gp_ranks_tabulate},
    [GP_TABLE_IMBALANCE] = {"imbalance", gp_imbalance_tabulate},
    [GP_TABLE_STRAGGLERS] = {"imbalance.stragglers", gp_stragglers_tabulate},
    [GP_TABLE_COLLECTIVES] = {"collectives", gp_bandwidth_tabulate},
    [GP_TABLE_KERNELS] = {"kernels", gp_kernels_tabulate},
    [GP_TABLE_COPIES] = {"copies", gp_copies_tabulate},
    [GP_TABLE_STEPS] = {"steps", gp_steps_tabulate},
    [GP_TABLE_EACH_STEP] = {"steps.each", gp_each_step_tabulate},
    [GP_TABLE_OUTLIERS] = {"steps.outliers", gp_outliers_tabulate},
    [GP_TABLE_CHANGES] = {"steps.changes", gp_changes_tabulate},
    [GP_TABLE_WINDOWS] = {"windows", gp_windows_tabulate},
    [GP_TABLE_TALLIES] = {"tallies", gp_tallies_tabulate},
    [GP_TABLE_PHASES] = {"phases", gp_phases_tabulate},
    [GP_TABLE_OPERATORS] = {"operators", gp_operators_tabulate},
    [GP_TABLE_OVERALL] = {"overall", gp_overall_tabulate},
    [GP_TABLE_DIFFERENCES] = {"imbalance.differences", gp_differences_tabulate},
    [GP_TABLE_FITS] = {"fits", gp_fits_tabulate},
    [GP_TABLE_SETUP] = {"setup", gp_setup_tabulate},
    [GP_TABLE_CLEARED] = {"cleared_stalls", gp_cleared_tabulate},
    [GP_TABLE_STUCK] = {"stuck", NULL},
    [GP_TABLE_GPUS] = {"gpus", gp_gpus_tabulate},
    [GP_TABLE_PROCESSES] = {"processes", gp_processes_tabulate},
    [GP_TABLE_PORTS] = {"ports", gp_ports_tabulate},
    [GP_TABLE_MEMORY] = {"memory", gp_memory_tabulate},
    [GP_TABLE_MACHINE] = {"machine", NULL},
    [GP_TABLE_ALERTS] = {"alerts", NULL},
    [GP_TABLE_DIAGNOSIS] = {"diagnosis", NULL},
};

const char *gp_report_borrow_table_name(enum gp_table_id id)
{
    return analyses[id].name;
}

static void add_stuck(struct gp_report *report, const struct gp_run *run)
{
    struct gp_stalls stalls;
    gp_stalls_find(&stalls, run);
    report->tables[GP_TABLE_STUCK] = gp_stalls_tabulate(&stalls);
    report->knows_stuck = stalls.known || stalls.all.count || is_complete(run);
    gp_stalls_free(&stalls);
}

static void make(struct gp_report *report, const struct gp_cover *cover, struct gp_scene *scene,
                 bool brief)
{
    struct gp_profile profile;
    gp_profile_take(&profile, cover, brief ? 0 : REPLAYED_NODES, scene);
    *report = (struct gp_report){0};
    if (!gp_team_leads(cover->run->team)) {
        gp_profile_free(&profile);
        return;
    }
    for (size_t i = 0; i < GP_TABLE_COUNT; i++)
        if (analyses[i].tabulate)
            report->tables[i] = analyses[i].tabulate(&profile);
    add_stuck(report, profile.run);
    report->tables[GP_TABLE_MACHINE] = gp_machine_tabulate(report->tables);
    report->tables[GP_TABLE_ALERTS] = gp_alerts_tabulate(&profile, report->tables);
    if (!brief)
        gp_findings_write(report, &profile);
    gp_profile_warn(&profile, &report->warnings);
    gp_profile_free(&profile);
}

void gp_report_make(struct gp_report *report, const struct gp_cover *cover, struct gp_scene *scene)
{
    make(report, cover, scene, false);
}

void gp_report_make_brief(struct gp_report *report, const struct gp_cover *cover)
{
    make(report, cover, NULL, true);
}

void gp_report_free(struct gp_report *report)
{
    for (size_t i = 0; i < GP_TABLE_COUNT; i++)
        gp_table_free(&report->tables[i]);
    gp_strings_free(&report->findings);
    gp_strings_free(&report->warnings);
}
