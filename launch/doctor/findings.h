/* What the checks find. Findings are lines of text, so that they pass through a pipe from a child,
 * and through the run folder from another node. */
#ifndef GP_DOCTOR_FINDINGS_H
#define GP_DOCTOR_FINDINGS_H

#include "proto/array.h"

enum gp_verdict {
    GP_FINE,
    GP_ABSENT,  /* there is nothing of the kind to trace */
    GP_LIMITED, /* a job is traced, but with less than it could be */
    GP_BROKEN,  /* tracing would fail */
};

/* In the order in which they are printed. */
enum gp_topic {
    GP_TOPIC_PROGRAM,
    GP_TOPIC_LAUNCHER,
    GP_TOPIC_TRACER,
    GP_TOPIC_DRIVER,
    GP_TOPIC_GPUS,
    GP_TOPIC_CUPTI,
    GP_TOPIC_SENSORS,
    GP_TOPIC_NCCL,
    GP_TOPIC_MPI,
    GP_TOPIC_MEMORY,
    GP_TOPIC_SPOOL,
    GP_TOPIC_VARIABLES,
    GP_TOPIC_FOLDER,
    GP_TOPIC_AGGREGATOR,
    GP_TOPIC_CLOCKS,
    GP_TOPIC_COUNT,
};

GP_PRINTF(4)
void gp_find(gp_bytes *findings, enum gp_topic topic, enum gp_verdict verdict, const char *format,
             ...);

/* The text is followed by the longest such duration of all who find the same. */
void gp_find_duration(gp_bytes *findings, enum gp_topic topic, enum gp_verdict verdict,
                      const char *text, int64_t duration_ns);

/* Prints the findings of one or more tasks, each finding once, in one write. With `only_faults`,
 * prints only what is wrong, and names the host. Returns false if tracing would fail. */
bool gp_findings_print(const gp_bytes *findings, size_t tasks, bool only_faults);

#endif
