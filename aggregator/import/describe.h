/* PyTorch's words for copies and collectives. */
#ifndef GP_IMPORT_DESCRIBE_H
#define GP_IMPORT_DESCRIBE_H

#include "aggregator/import/part.h"

/* Sets the link, and what is known of the host's memory. */
void gp_describe_copy(const char *name, struct gp_trace_shape *shape);

/* These are false for an event that has nothing to do with communication. Otherwise they fill in
 * what the event tells, which may be nothing. The second is for an event on the host. */
bool gp_describe_kernel(struct gp_trace_file *file, const struct gp_fields *event,
                        struct gp_trace_operation *operation);
bool gp_describe_request(struct gp_trace_file *file, const struct gp_fields *event,
                         struct gp_trace_operation *operation);

/* Fills in what `into` lacks. */
void gp_describe_further(struct gp_trace_operation *into, const struct gp_trace_operation *more);

#endif
