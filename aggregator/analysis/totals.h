/* What is added up for each shape of a source, over the time that is covered. */
#ifndef GP_ANALYSIS_TOTALS_H
#define GP_ANALYSIS_TOTALS_H

#include "aggregator/analysis/durations.h"

struct gp_shape_totals {
    int64_t count, time_ns, shortest_ns, longest_ns, bytes;
    uint64_t key;     /* a kernel's name, grid and block, which are the same on every rank */
    int64_t stall_ns; /* for which the GPU had stalled before it */
    struct gp_durations *durations; /* of a kernel's name, on all ranks */
    struct gp_duration_tally tally; /* what is yet to be added to those */

    /* Compute that ran with no communication, and mostly beside some. */
    struct gp_total {
        int64_t count, time_ns;
        double squares;
    } alone, beside;
};

#endif
