/* What a reader must know before trusting a run: what is missing, lost, damaged or distorted. */
#ifndef GP_TIMELINE_HEALTH_H
#define GP_TIMELINE_HEALTH_H

#include "aggregator/timeline/run.h"

/* Adds to the run's warnings. Many ranks with one trouble share one warning. */
void gp_health_check(struct gp_run *run);

#endif
