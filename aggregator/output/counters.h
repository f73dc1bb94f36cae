/* A source's sensors and memory as curves over time, for the timelines and the page. */
#ifndef GP_OUTPUT_COUNTERS_H
#define GP_OUTPUT_COUNTERS_H

#include "aggregator/timeline/source.h"

/* A value holds until the next one of its curve. Its texts last only for the call. */
struct gp_point {
    const char *subject; /* "GPU 0", "process", "mlx5_0/1" */
    const char *group;   /* "GPU", "process", "port" */
    const char *title, *unit;
    int64_t at_ns;
    double value;
};

void gp_counters_visit(const struct gp_source *source,
                       void (*visit)(void *context, const struct gp_point *point), void *context);

/* "GPU 0 power (W)". The caller frees it. */
char *gp_point_name(const struct gp_point *point);

#endif
