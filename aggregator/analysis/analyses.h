/* The analyses. Each turns a profile into one table; docs/metrics.md defines their terms. */
#ifndef GP_ANALYSIS_ANALYSES_H
#define GP_ANALYSIS_ANALYSES_H

#include "aggregator/analysis/profile.h"
#include "aggregator/analysis/report.h"

/* ranks.c */
struct gp_table gp_ranks_tabulate(const struct gp_profile *profile);
struct gp_table gp_imbalance_tabulate(const struct gp_profile *profile);

/* stragglers.c */
#define GP_STRAGGLER_SHARE 0.05 /* of the time covered */
struct gp_table gp_stragglers_tabulate(const struct gp_profile *profile);

/* bandwidth.c */
struct gp_table gp_bandwidth_tabulate(const struct gp_profile *profile);

/* work.c */
struct gp_table gp_kernels_tabulate(const struct gp_profile *profile);
struct gp_table gp_copies_tabulate(const struct gp_profile *profile);

/* step_times.c */
struct gp_table gp_steps_tabulate(const struct gp_profile *profile);
struct gp_table gp_each_step_tabulate(const struct gp_profile *profile);
struct gp_table gp_outliers_tabulate(const struct gp_profile *profile);
struct gp_table gp_changes_tabulate(const struct gp_profile *profile);

/* windows.c */
struct gp_table gp_windows_tabulate(const struct gp_profile *profile);
struct gp_table gp_tallies_tabulate(const struct gp_profile *profile);

/* phases.c */
struct gp_table gp_phases_tabulate(const struct gp_profile *profile);
struct gp_table gp_operators_tabulate(const struct gp_profile *profile);

/* coverage.c: some of the findings. */
void gp_findings_tell_coverage(struct gp_report *report, const struct gp_profile *profile);
void gp_findings_tell_phases(gp_strings *out, const struct gp_table *t);

/* findings.c: fills in the report's findings, once it has its tables. */
void gp_findings_write(struct gp_report *report, const struct gp_profile *profile);

#endif
