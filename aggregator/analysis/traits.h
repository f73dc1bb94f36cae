/* What can be told of a compute kernel from its name and its totals. */
#ifndef GP_ANALYSIS_TRAITS_H
#define GP_ANALYSIS_TRAITS_H

#include "aggregator/analysis/totals.h"
#include "aggregator/timeline/source.h"

/* Whether its name is that of a kernel for tensor cores, or for AMD's matrix cores. */
bool gp_traits_uses_tensor_cores(const char *name);

/* Launches that ran beside communication: their time, and what they would have taken alone. */
struct gp_slowdown {
    double beside_ns, alone_ns;
};

/* Adds the shape's launches, if it is known how long they take alone. */
void gp_slowdown_add(struct gp_slowdown *into, const struct gp_source *source,
                     const struct gp_known_shape *known, const struct gp_shape_totals *totals);

#endif
