/* Several runs, held against each other. docs/comparing.md and docs/scaling.md define the tables'
 * columns. */
#ifndef GP_STUDY_STUDY_H
#define GP_STUDY_STUDY_H

#include "aggregator/analysis/table.h"

enum gp_study_table {
    GP_STUDY_RUNS,           /* in the order given */
    GP_STUDY_CONFIGURATIONS, /* runs with their replicates: the best first, or by world size */
    GP_STUDY_KERNELS,        /* those that moved most from the baseline; likewise the next */
    GP_STUDY_COLLECTIVES,
    GP_STUDY_SETUP,    /* what differs: a row for each setting and configuration */
    GP_STUDY_MACHINES, /* a row for each configuration, in the order of their first runs */
    GP_STUDY_STEPS,    /* of each run, for curves */
    GP_STUDY_TABLES,
};

/* It owns its contents. */
struct gp_study {
    const char *scaling; /* "weak", "strong" or "mixed"; NULL for a comparison */
    bool simulated;
    struct gp_table tables[GP_STUDY_TABLES];
    gp_strings findings, warnings;
};

void gp_study_free(struct gp_study *study);

#endif
