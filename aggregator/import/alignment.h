/* Imported traces have no probes, so their collectives must tell how far apart their clocks are.
 * docs/import.md gives the method. */
#ifndef GP_IMPORT_ALIGNMENT_H
#define GP_IMPORT_ALIGNMENT_H

#include "aggregator/import/groups.h"

/* Sets the clock of each part that is in a meeting. */
void gp_alignment_find(struct gp_trace_job *job, const gp_trace_meetings *meetings);

#endif
