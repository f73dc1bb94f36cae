/* Everything that `gpuprof top` and the metrics say: the report on a run's latest stretch, and how
 * the run stands now. */
#ifndef GP_LIVE_VIEW_H
#define GP_LIVE_VIEW_H

#include "aggregator/analysis/report.h"
#include "aggregator/live/trend.h"

/* All zeroes is no view, and may be freed. */
struct gp_view {
    struct gp_report report;      /* a brief one */
    struct gp_table now;          /* one row */
    const struct gp_trend *trend; /* borrowed */
    bool live;                    /* the run is not closed */
    bool abandoned;               /* yet its aggregator is dead */
};

/* Adds the run's steps to the trend. The work on it began at `began_ns`, on the raw clock. */
GP_NODISCARD bool gp_view_make(struct gp_view *view, struct gp_run *run, bool abandoned,
                               struct gp_trend *trend, int64_t began_ns, struct gp_error *err);
void gp_view_free(struct gp_view *view);

/* A share of the time of a row of the ranks' or the overall table. The shares add up to 1. */
enum gp_share {
    GP_SHARE_COMPUTE,
    GP_SHARE_COMMUNICATION, /* exposed, and not known to be waiting */
    GP_SHARE_WAIT,
    GP_SHARE_COPIES,
    GP_SHARE_IDLE,
    GP_SHARE_COUNT,
};

/* False if the row has no time. The wait is NaN where communication does not reveal it. */
bool gp_view_share_out(const struct gp_table *table, size_t row, double shares[GP_SHARE_COUNT]);

#endif
