/* The sentences that open a report, made from its tables. docs/diagnosis.md gives the rules. */
#ifndef GP_ANALYSIS_FINDINGS_H
#define GP_ANALYSIS_FINDINGS_H

#include "aggregator/analysis/findings/wording.h"
#include "aggregator/analysis/profile.h"
#include "aggregator/analysis/report.h"
#include "aggregator/analysis/stalls.h"
#include "proto/text.h"

/* opening.c: fills in the findings and the diagnosis. */
void gp_findings_write(struct gp_report *report, const struct gp_profile *profile);

/* coverage.c */
void gp_findings_tell_coverage(struct gp_report *report, const struct gp_profile *profile);
void gp_findings_tell_phases(gp_strings *out, const struct gp_table *t);

/* stalls.c. The table's column "text" has a few sentences on each stall. */
struct gp_table gp_stalls_tabulate(const struct gp_stalls *stalls);
void gp_findings_tell_stuck(gp_strings *out, const struct gp_table *t);
void gp_findings_tell_cleared(gp_strings *out, const struct gp_table *t);

/* machine.c */
void gp_findings_tell_alerts(gp_strings *out, const struct gp_table *t);
void gp_findings_tell_machine(gp_strings *out, const struct gp_table *tables);

/* Something that could be mended. */
struct gp_finding {
    const char *kind;
    double stake_ns; /* for a rank, over the time covered */
    bool always;     /* told however little is at stake */
    size_t evidence; /* an index of the diagnosis's texts */
    const char *advice;
};

struct gp_diagnosis {
    const struct gp_profile *profile;
    const struct gp_table *tables;
    double on_time; /* the replay without stragglers, as a share of the time measured */
    GP_ARRAY(struct gp_finding) findings;
    gp_strings evidence;
};

/* diagnosis.c: the findings, by the time at stake. Adds a sentence for each to `out`. */
struct gp_table gp_diagnosis_tabulate(const struct gp_report *report,
                                      const struct gp_profile *profile, gp_strings *out);

/* Begins a finding, whose evidence is then added to the text that this returns. */
gp_strings *gp_diagnosis_add(struct gp_diagnosis *d, struct gp_finding finding);

/* What the scenario would save a rank once the stragglers are on time, over the time covered. */
double gp_diagnosis_stake(const struct gp_diagnosis *d, struct gp_scenario scenario);

/* A column of the table "overall"; NaN if it is unknown. */
double gp_diagnosis_overall(const struct gp_diagnosis *d, const char *key);

/* A rank's time over all that is covered, as "1.25 ms a step" if steps are what is covered. */
struct gp_quantity gp_diagnosis_amount(const struct gp_diagnosis *d, double ns);

/* waiting.c, transfer.c and idle.c */
void gp_diagnose_waiting(struct gp_diagnosis *d);
void gp_diagnose_transfer(struct gp_diagnosis *d);
void gp_diagnose_idle(struct gp_diagnosis *d);

#endif
