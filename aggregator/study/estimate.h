/* A mean step time with its uncertainty, and the ratio of two. docs/comparing.md gives the method.
 */
#ifndef GP_STUDY_ESTIMATE_H
#define GP_STUDY_ESTIMATE_H

#include "aggregator/steps/cover.h"

/* What a single run cannot show: by how much a rerun may differ. */
#define GP_RERUN_SHARE 0.03

struct gp_estimate {
    double mean;
    double variance; /* of the mean, as a share of it; NaN if nothing tells */
    double freedom;  /* its degrees */
    size_t runs;
};

struct gp_estimate gp_estimate_of_steps(const struct gp_cover *cover);
struct gp_estimate gp_estimate_of_runs(const struct gp_estimate *runs, size_t count);

/* The ends of a 95% interval are the value times and over `factor`, which is NaN if unknown. */
struct gp_ratio {
    double value, factor;
};

struct gp_ratio gp_estimate_interval(struct gp_estimate of);
struct gp_ratio gp_estimate_ratio(struct gp_estimate above, struct gp_estimate below);

#endif
