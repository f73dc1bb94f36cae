/* What every format says about a source or an event. */
#ifndef GP_OUTPUT_FACTS_H
#define GP_OUTPUT_FACTS_H

#include "aggregator/timeline/cursor.h"
#include "aggregator/timeline/run.h"

#define GP_BYTES_UNKNOWN INT64_C(-1)

/* "rank 03 (host)", padded so that a viewer's order by name is the order by rank. The caller frees
 * it. */
char *gp_facts_name_source(const struct gp_run *run, const struct gp_source *source);

/* The kernel's name, a word for a copy, or the MPI function. */
const char *gp_facts_borrow_name(const struct gp_source *source, const struct gp_event *event);

/* "compute", "communication", "memory", "mpi_call" or "mpi_request". */
const char *gp_facts_borrow_category(const struct gp_event *event);

/* Of a copy or a memset. */
int64_t gp_facts_work_bytes(const struct gp_event *event);

/* Of one of the event's operations. */
int64_t gp_facts_operation_bytes(const struct gp_source *source, const struct gp_event *event,
                                 const struct gp_call *operation);

/* A number that all members of a collective share, as both ends of a message do. False if the
 * operation cannot be matched. */
bool gp_facts_key(const struct gp_source *source, const struct gp_call *operation, uint64_t *key);

/* An event's operations as one. The size is the whole event's, as in the report. */
struct gp_carried {
    const struct gp_communicator *communicator; /* of the first */
    int64_t op, bytes;
    const char *type; /* NULL unless they all have this one */
};

/* The event must have operations. */
struct gp_carried gp_facts_carried(const struct gp_source *source, const struct gp_event *event);

#endif
