/* GPU work by the NVTX ranges that launched it: the program's phases, and PyTorch's operators. */
#ifndef GP_ANALYSIS_ATTRIBUTION_H
#define GP_ANALYSIS_ATTRIBUTION_H

#include "aggregator/steps/cover.h"
#include "aggregator/timeline/scopes.h"

/* All the ranges of one text, on all ranks. */
struct gp_range_totals {
    char *name, *parent; /* the second is the phase around the first of them, or NULL */
    size_t depth;
    bool inferred; /* from PyTorch's operators; it has no ranges of its own */
    int64_t count, host_ns;
    int64_t sources;
    struct gp_launched work;
};

struct gp_attribution {
    struct gp_map phases, operators; /* from texts to totals */
    int64_t work_ns;                 /* all that is covered, of the sources that have ranges */
};

void gp_attribution_take(struct gp_attribution *attribution, const struct gp_cover *cover);
void gp_attribution_free(struct gp_attribution *attribution);

#endif
