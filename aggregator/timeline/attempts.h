/* torchrun counts a restart only on the nodes where a worker failed. The others restart their
 * workers too, but give them the old count. */
#ifndef GP_TIMELINE_ATTEMPTS_H
#define GP_TIMELINE_ATTEMPTS_H

#include "aggregator/timeline/run.h"

/* Gives the sources that ran together one attempt. Changes nothing where their times do not show
 * which those are. */
void gp_attempts_number(struct gp_run *run);

#endif
