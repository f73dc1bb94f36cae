/* The runs of a study, and the configurations that they are replicates of. */
#ifndef GP_STUDY_ENTRIES_H
#define GP_STUDY_ENTRIES_H

#include "aggregator/analysis/report.h"
#include "aggregator/study/estimate.h"
#include "aggregator/study/study.h"

struct gp_entry {
    struct gp_report report;
    struct gp_estimate step;
    double work; /* in a step; NaN if it was not given */
    double workers;
};

typedef GP_ARRAY(struct gp_entry) gp_entries;

/* Fails if the run has no steps. With a `work` of 0, the run's own counts. */
GP_NODISCARD bool gp_entries_add(gp_entries *entries, const struct gp_cover *cover, int64_t work,
                                 struct gp_error *err);
void gp_entries_free(gp_entries *entries);

/* A cell of one of its tables of one row; NaN or NULL if it is unknown. */
double gp_entry_number(const struct gp_entry *entry, enum gp_table_id table, const char *key);
const char *gp_entry_borrow_text(const struct gp_entry *entry, const char *key); /* of the run */

/* Its world size; or its GPUs, where a process has several. */
double gp_entry_size(const struct gp_entry *entry);

struct gp_configuration {
    char *name;
    GP_ARRAY(const struct gp_entry *) runs;
    struct gp_estimate step;
    struct gp_estimate cost; /* the step time over its work, if every run gives that */
    double work;
};

typedef GP_ARRAY(struct gp_configuration) gp_configurations;

/* In the order of their first runs: by world size, or else by label. */
gp_configurations gp_configurations_find(const gp_entries *entries, bool by_size);
void gp_configurations_free(gp_configurations *all);
const struct gp_configuration *gp_configurations_borrow(const gp_configurations *all,
                                                        const struct gp_entry *entry);

/* The mean over its runs of a time of "overall", for a step. One that is unknown counts as 0. */
double gp_configuration_per_step(const struct gp_configuration *of, const char *key);

/* These add a row, with the columns that every study has. */
void gp_entry_add_row(struct gp_table *t, const struct gp_entry *entry,
                      const struct gp_configuration *of);
void gp_configuration_add_row(struct gp_table *t, const struct gp_configuration *of);

#define GP_CONFIGURATION_COLUMNS                                                                   \
    {"name", GP_UNIT_TEXT}, {"runs", GP_UNIT_NUMBER}, {"world_size", GP_UNIT_NUMBER},              \
        {"hosts", GP_UNIT_NUMBER}, {"work_per_step", GP_UNIT_NUMBER}, {"step_ns", GP_UNIT_NS},     \
        {"step_low_ns", GP_UNIT_NS}, {"step_high_ns", GP_UNIT_NS},                                 \
    {                                                                                              \
        "throughput_per_s", GP_UNIT_RATIO                                                          \
    }

/* study.c: the set-up, the steps and the runs' own warnings. */
void gp_study_begin(struct gp_study *study, const gp_entries *entries,
                    const gp_configurations *all);

/* machines.c. The second holds each against the first, and needs the table. */
struct gp_table gp_machines_tabulate(const gp_configurations *all);
void gp_machines_tell(struct gp_study *study, const gp_configurations *all);

/* compare.c. The first run is the baseline. */
void gp_study_compare(struct gp_study *study, const gp_entries *entries);

/* scaling.c. `kind` is "weak", "strong", or NULL if the runs must tell. */
GP_NODISCARD bool gp_study_scale(struct gp_study *study, const gp_entries *entries,
                                 const char *kind, struct gp_error *err);

#endif
