/* Which spools are of a run's job. Those of earlier jobs may lie in the same folder. */
#ifndef GP_COLLECT_KINSHIP_H
#define GP_COLLECT_KINSHIP_H

#include "proto/array.h"

/* Takes other jobs' spools off the list, and says so. Fails if none is left, or if the run is new
 * and the spools are of several jobs. */
GP_NODISCARD bool gp_kinship_sift(gp_strings *spools, const char *run, struct gp_error *err);

#endif
