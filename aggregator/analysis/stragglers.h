/* Who holds the others up, and why. docs/diagnosis.md gives the rules. */
#ifndef GP_ANALYSIS_STRAGGLERS_H
#define GP_ANALYSIS_STRAGGLERS_H

#include "aggregator/analysis/worker.h"

struct gp_profile;

/* One worker, or all those of a host. */
struct gp_straggler {
    const struct gp_worker *worst;
    bool is_host;
    int64_t workers, certain_ns, caused_ns, times_last;
    const char *cause;
    const char *pattern; /* NULL with too few steps to tell */
};

struct gp_blame {
    GP_ARRAY(struct gp_straggler) stragglers; /* worst first */
    int64_t certain_ns;                       /* that all workers caused */

    int64_t usual_behind_ns;

    /* GPUs that are steadily behind the rest but are not named, since others are as late. */
    GP_ARRAY(const struct gp_worker *) companions;
    struct gp_straggler group; /* has a cause if there are companions but no stragglers */

    /* Where no rank stands out, but one does in each step. */
    gp_numbers rotating_ranks;
    const char *rotating_cause;
};

void gp_blame_find(struct gp_profile *profile);
void gp_blame_free(struct gp_blame *blame);

/* Whether it is a GPU that is steadily behind most. Such are no measure of what is usual. */
bool gp_blame_is_behind(const struct gp_profile *profile, const struct gp_worker *worker);

/* Whether it is late in any of these ways. */
bool gp_blame_includes(const struct gp_blame *blame, const struct gp_worker *worker);

bool gp_straggler_includes(const struct gp_straggler *straggler, const struct gp_worker *worker);

/* causes.c. NULL for one that is late only because it left the collective before late. */
const char *gp_straggler_find_cause(const struct gp_straggler *straggler,
                                    const struct gp_profile *profile);

#endif
