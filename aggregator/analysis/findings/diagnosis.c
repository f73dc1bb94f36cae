/* Ranks the findings by the time at stake. */
#include <math.h>
#include <string.h>

#include "aggregator/analysis/findings/findings.h"

#define LEAST_PERCENT 2.0 /* of the time */

static const struct gp_column columns[] = {
    {"kind", GP_UNIT_TEXT},
    {"at_stake_ns", GP_UNIT_NS},
    {"at_stake_per_step_ns", GP_UNIT_NS},
    {"at_stake_pct", GP_UNIT_PERCENT},
    {"evidence", GP_UNIT_TEXT},
    {"advice", GP_UNIT_TEXT},
    {0},
};

gp_strings *gp_diagnosis_add(struct gp_diagnosis *d, struct gp_finding finding)
{
    finding.evidence = d->evidence.count;
    finding.stake_ns = finding.stake_ns > 0 ? finding.stake_ns : 0;
    GP_PUSH(d->findings) = finding;
    gp_strings_add(&d->evidence, "%s", "");
    return &d->evidence;
}

double gp_diagnosis_overall(const struct gp_diagnosis *d, const char *key)
{
    return gp_table_number(&d->tables[GP_TABLE_OVERALL], 0, key);
}

double gp_diagnosis_stake(const struct gp_diagnosis *d, struct gp_scenario scenario)
{
    scenario.without_stragglers = true;
    return (d->on_time - gp_replay_run(&d->profile->replay, &scenario)) *
           gp_diagnosis_overall(d, "span_ns");
}

static double per_step(const struct gp_diagnosis *d, double ns)
{
    const struct gp_cover *cover = d->profile->cover;
    return cover->whole ? NAN : ns / (double)cover->step_count;
}

struct gp_quantity gp_diagnosis_amount(const struct gp_diagnosis *d, double ns)
{
    if (d->profile->cover->whole)
        return gp_text_duration(ns);
    struct gp_quantity amount = gp_text_duration(per_step(d, ns));
    size_t used = strlen(amount.text);
    snprintf(amount.text + used, sizeof amount.text - used, " a step");
    return amount;
}

static int compare_findings(const void *left, const void *right)
{
    const struct gp_finding *a = left, *b = right;
    return a->stake_ns != b->stake_ns ? GP_COMPARE(b->stake_ns, a->stake_ns)
                                      : GP_COMPARE(a->evidence, b->evidence);
}

struct gp_table gp_diagnosis_tabulate(const struct gp_report *report,
                                      const struct gp_profile *profile, gp_strings *out)
{
    struct gp_table t = gp_table_new(columns);
    struct gp_diagnosis d = {.profile = profile, .tables = report->tables};
    double span_ns = gp_diagnosis_overall(&d, "span_ns");
    if (!(span_ns > 0))
        return t;
    d.on_time = gp_replay_run(&profile->replay, &(struct gp_scenario){.without_stragglers = true});
    gp_diagnose_waiting(&d);
    gp_diagnose_transfer(&d);
    gp_diagnose_idle(&d);
    GP_SORT(d.findings, compare_findings);
    GP_EACH (finding, d.findings) {
        const char *evidence = d.evidence.items[finding->evidence];
        double percent = gp_percent(finding->stake_ns, span_ns);
        if (percent < LEAST_PERCENT && !finding->always)
            continue;
        gp_table_add_row(&t);
        gp_table_set_text(&t, "kind", finding->kind);
        gp_table_set_rounded(&t, "at_stake_ns", finding->stake_ns);
        gp_table_set_rounded(&t, "at_stake_per_step_ns", per_step(&d, finding->stake_ns));
        gp_table_set_real(&t, "at_stake_pct", percent);
        gp_table_set_text(&t, "evidence", evidence);
        gp_table_set_text(&t, "advice", finding->advice);
        gp_strings_add(out, "%s (%.0f%%): %s %s", gp_diagnosis_amount(&d, finding->stake_ns).text,
                       percent, evidence, finding->advice);
    }
    gp_strings_free(&d.evidence);
    free(d.findings.items);
    return t;
}
