/* A source's sensor readings, a frame at a time. */
#ifndef GP_TIMELINE_READINGS_H
#define GP_TIMELINE_READINGS_H

#include "aggregator/timeline/source.h"
#include "proto/sensors.h"

/* Gives each in the order of its taking, on the run's clock and with a clean port's name. Returns
 * how many it left out as impossible. */
uint64_t gp_readings_visit(const struct gp_source *source,
                           void (*visit)(void *context, const struct gp_reading *reading),
                           void *context);

#endif
