/* Gives imported operations the communicators and sequence numbers that traces lack. */
#ifndef GP_IMPORT_GROUPS_H
#define GP_IMPORT_GROUPS_H

#include "aggregator/import/pairing.h"

/* The collectives that no member can end before all have begun, which tell of the clocks. */
typedef GP_ARRAY(gp_operation_list) gp_trace_meetings;

/* The caller frees the meetings, and each one's list. */
gp_trace_meetings gp_groups_match(struct gp_trace_job *job);

#endif
