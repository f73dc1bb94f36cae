/* Operations that ranks are stuck in as a run's recording stops. This needs no pass over its
 * records, only each source's last word on where it stands. */
#ifndef GP_ANALYSIS_STALLS_H
#define GP_ANALYSIS_STALLS_H

#include "aggregator/analysis/table.h"
#include "aggregator/timeline/run.h"

/* A member of the communicator, as the stalled operation finds it. */
struct gp_party {
    const struct gp_source *source;
    const struct gp_line_entry *entry; /* what it started at that place, if that is known */
    enum gp_part {
        GP_PART_WAITING,
        GP_PART_MISSING,
        GP_PART_SILENT, /* its agent has not been heard from, so it may be either */
        GP_PART_PASSED, /* it came, and does not wait */
    } part;
    int64_t still_since_ns; /* of its line, on its raw clock; 0 if it is silent */
};

struct gp_stall {
    const struct gp_communicator *communicator;
    const struct gp_line_entry *entry; /* as most of the waiting ranks have it */
    int64_t waited_ns;
    GP_ARRAY(struct gp_party) parties;
    bool mismatched;
    bool follows;  /* all that never came are waiting in other stalls */
    bool or_later; /* all came, and CUPTI holds back the ends that would tell which it is */
};

/* It points into the run. */
struct gp_stalls {
    const struct gp_run *run;
    GP_ARRAY(struct gp_stall) all; /* those that follow from others last; else the longest first */
    bool known;                    /* if there are none, then nothing is stuck */
    int64_t now_ns;                /* the latest that any source was heard, on the run's clock */
};

void gp_stalls_find(struct gp_stalls *stalls, const struct gp_run *run);
void gp_stalls_free(struct gp_stalls *stalls);

#endif
