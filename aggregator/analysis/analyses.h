/* The analyses. Each turns a profile into one table; docs/metrics.md defines their terms. */
#ifndef GP_ANALYSIS_ANALYSES_H
#define GP_ANALYSIS_ANALYSES_H

#include "aggregator/analysis/profile.h"
#include "aggregator/analysis/report.h"

/* ranks.c */
struct gp_table gp_ranks_tabulate(const struct gp_profile *profile);
struct gp_table gp_imbalance_tabulate(const struct gp_profile *profile);
struct gp_table gp_stragglers_tabulate(const struct gp_profile *profile);

/* causes.c */
struct gp_table gp_differences_tabulate(const struct gp_profile *profile);

/* overall.c */
struct gp_table gp_overall_tabulate(const struct gp_profile *profile);

/* bandwidth.c */
struct gp_table gp_bandwidth_tabulate(const struct gp_profile *profile);
double gp_bandwidth_bus_factor(const struct gp_meeting_kind *kind); /* NaN if it has none */

/* fits.c */
struct gp_table gp_fits_tabulate(const struct gp_profile *profile);

/* kernels.c */
struct gp_table gp_kernels_tabulate(const struct gp_profile *profile);

/* copies.c */
struct gp_table gp_copies_tabulate(const struct gp_profile *profile);

/* step_times.c */
struct gp_table gp_steps_tabulate(const struct gp_profile *profile);
struct gp_table gp_each_step_tabulate(const struct gp_profile *profile);
struct gp_table gp_outliers_tabulate(const struct gp_profile *profile);
struct gp_table gp_changes_tabulate(const struct gp_profile *profile);

/* cleared.c */
struct gp_table gp_cleared_tabulate(const struct gp_profile *profile);

/* setup.c */
struct gp_table gp_setup_tabulate(const struct gp_profile *profile);

/* windows.c */
struct gp_table gp_windows_tabulate(const struct gp_profile *profile);
struct gp_table gp_tallies_tabulate(const struct gp_profile *profile);

/* phases.c */
struct gp_table gp_phases_tabulate(const struct gp_profile *profile);
struct gp_table gp_operators_tabulate(const struct gp_profile *profile);

/* machine/sensors.c */
struct gp_table gp_gpus_tabulate(const struct gp_profile *profile);
struct gp_table gp_processes_tabulate(const struct gp_profile *profile);
struct gp_table gp_ports_tabulate(const struct gp_profile *profile);
struct gp_table gp_machine_tabulate(const struct gp_table *tables);

/* machine/memory.c */
struct gp_table gp_memory_tabulate(const struct gp_profile *profile);

/* machine/alerts.c */
struct gp_table gp_alerts_tabulate(const struct gp_profile *profile, const struct gp_table *tables);

/* machine/reasons.c. All zeroes if the sensors show none. The caller frees the text. */
struct gp_reason {
    const char *kind;
    char *text;
    const char *advice; /* NULL where that of its cause stands */
};
struct gp_reason gp_reason_find(const struct gp_profile *profile, const struct gp_straggler *who);

#endif
