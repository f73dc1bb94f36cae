/* Runs a program under Nsight Compute, for the metrics that a roofline needs. */
#ifndef GP_ROOFLINE_NCU_H
#define GP_ROOFLINE_NCU_H

#include "proto/array.h"

struct gp_ncu_order {
    const char *ncu;                  /* NULL to look for it */
    const char *kernel, *comm_kernel; /* regular expressions, or NULL */
    int64_t launches, skipped;
    char **program; /* its stdout goes to stderr */
};

/* Has it write its table to `csv`, and sets *status to its exit status, or to 128 and a signal. */
GP_NODISCARD bool gp_ncu_run(const struct gp_ncu_order *order, const char *csv, int *status,
                             struct gp_error *err);

#endif
