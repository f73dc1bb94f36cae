/* How one GPU's compute and communication keep company: which kernels ran beside communication,
 * and how much of that was left when the backward pass had ended. */
#ifndef GP_ANALYSIS_COMPANY_H
#define GP_ANALYSIS_COMPANY_H

#include "aggregator/analysis/totals.h"
#include "aggregator/timeline/cursor.h"

/* A compute kernel that may still be running, and the communication before its start. */
struct gp_companion {
    int64_t start_ns, end_ns, correlation, comm_ns;
    struct gp_shape_totals *totals;
};

/* The first launched of those that ended with the same communication before them. */
struct gp_milestone {
    int64_t correlation, comm_ns;
};

/* Set the steps, and `comm_until_ns` to minus GP_SANE_LIMIT; zero the rest. */
struct gp_company {
    const gp_intervals *steps;
    int64_t tails, tails_ns; /* the covered steps that have one, and their sum */

    int64_t comm_ns, comm_until_ns; /* the union of the communication so far, and its end */
    GP_ARRAY(struct gp_companion) running;
    GP_ARRAY(struct gp_milestone) ended; /* the latest few */

    const struct gp_interval *step;
    int64_t largest_bytes, tail_ns; /* of that step, so far */
};

/* Kernels must come in order of their start. `totals` is NULL for one that is not covered. */
void gp_company_add(struct gp_company *company, const struct gp_event *kernel,
                    struct gp_shape_totals *totals);

/* In place of that, for a streak. `shapes` has the totals by id, or is NULL if it is not covered.
 */
void gp_company_add_streak(struct gp_company *company, struct gp_streak streak,
                           struct gp_shape_totals *shapes);

/* Frees everything but the totals. */
void gp_company_finish(struct gp_company *company);

#endif
