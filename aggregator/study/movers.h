/* The kernels and collectives whose time in a step moved most from the baseline's. */
#ifndef GP_STUDY_MOVERS_H
#define GP_STUDY_MOVERS_H

#include "aggregator/study/entries.h"

/* Makes the two tables, with no rows. */
void gp_movers_begin(struct gp_study *study);

/* Counts and times are for one rank, and are multiplied by `scale` for the other configuration. */
void gp_movers_add(struct gp_study *study, const struct gp_configuration *baseline,
                   const struct gp_configuration *other, double scale);

/* The operation with the most transfer time, over all its sizes, for a rank and a step. */
struct gp_traffic {
    const char *op; /* NULL if there is none */
    double count, bytes_each, busbw;
};

struct gp_traffic gp_movers_traffic(const struct gp_configuration *of);

#endif
