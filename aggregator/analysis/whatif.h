/* What the step would take with something changed. */
#ifndef GP_ANALYSIS_WHATIF_H
#define GP_ANALYSIS_WHATIF_H

#include "aggregator/analysis/table.h"
#include "aggregator/steps/cover.h"

struct gp_change {
    bool without_stragglers;
    double bandwidth; /* a factor */
};

/* It owns its contents. */
struct gp_whatif {
    struct gp_table result;    /* one row: the change that was asked for, and the check */
    struct gp_table scenarios; /* the usual changes, for comparison */
    gp_strings findings, warnings;
};

/* Free it even on failure. */
GP_NODISCARD bool gp_whatif_make(struct gp_whatif *whatif, const struct gp_cover *cover,
                                 struct gp_change change, struct gp_error *err);
void gp_whatif_free(struct gp_whatif *whatif);

#endif
