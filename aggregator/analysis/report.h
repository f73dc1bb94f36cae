/* Everything that `gpuprof report` says, in any format. It owns its contents. */
#ifndef GP_ANALYSIS_REPORT_H
#define GP_ANALYSIS_REPORT_H

#include "aggregator/analysis/scene/scene.h"
#include "aggregator/analysis/table.h"
#include "aggregator/steps/cover.h"

enum gp_table_id {
    GP_TABLE_RUN, /* one row */
    GP_TABLE_RANKS,
    GP_TABLE_IMBALANCE, /* one row */
    GP_TABLE_STRAGGLERS,
    GP_TABLE_COLLECTIVES,
    GP_TABLE_KERNELS,
    GP_TABLE_COPIES,
    GP_TABLE_STEPS, /* one row */
    GP_TABLE_EACH_STEP,
    GP_TABLE_OUTLIERS,
    GP_TABLE_CHANGES,
    GP_TABLE_WINDOWS,
    GP_TABLE_TALLIES,
    GP_TABLE_PHASES,
    GP_TABLE_OPERATORS,
    GP_TABLE_OVERALL, /* one row */
    GP_TABLE_DIFFERENCES,
    GP_TABLE_FITS,
    GP_TABLE_SETUP,
    GP_TABLE_CLEARED,
    GP_TABLE_STUCK,
    GP_TABLE_DIAGNOSIS, /* made from the others */
    GP_TABLE_COUNT,
};

/* The table's key in the JSON report, such as "kernels" or "steps.each"; "run" for the top level.
 */
const char *gp_report_borrow_table_name(enum gp_table_id id);

struct gp_report {
    struct gp_table tables[GP_TABLE_COUNT];
    gp_strings findings; /* the sentences that open it */
    size_t first_ranked; /* from this one on, they are the rows of the diagnosis */
    gp_strings warnings;
    bool knows_stuck; /* else an empty table of what is stuck says nothing */
};

void gp_report_make(struct gp_report *report, const struct gp_cover *cover);
/* Fills in the scene in the same pass. */
void gp_report_make_with(struct gp_report *report, const struct gp_cover *cover,
                         struct gp_scene *scene);
/* Without findings or a diagnosis, which take the longest. */
void gp_report_make_brief(struct gp_report *report, const struct gp_cover *cover);
void gp_report_free(struct gp_report *report);

#endif
