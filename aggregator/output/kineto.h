/* gpuprof's facts in the words of Kineto, the PyTorch Profiler's tracer. */
#ifndef GP_OUTPUT_KINETO_H
#define GP_OUTPUT_KINETO_H

#include "aggregator/output/export.h"
#include "aggregator/output/trace_file.h"
#include "aggregator/timeline/cursor.h"
#include "aggregator/timeline/labels.h"

#define GP_KINETO_STEP "ProfilerStep"

struct gp_kineto_work {
    const char *category, *name;
    const char *launch; /* the runtime's usual function for it; the true one is not recorded */
};

struct gp_kineto_work gp_kineto_work(const struct gp_known_shape *known);
const char *gp_kineto_borrow_range_category(const struct gp_label *label, const char *name);

/* Holistic Trace Analysis tells steps and kinds of kernel by their names alone. These give a name
 * that it takes for what gpuprof does, which the caller frees, or NULL if the true one serves. */
char *gp_kineto_respell_kernel(const char *name, enum gp_activity activity);
char *gp_kineto_respell_range(const char *name);

/* Opens a file and writes its header. `source` is NULL for a file of several ranks. */
void gp_kineto_open(struct gp_trace_file *file, const char *path, const struct gp_export *what,
                    const struct gp_source *source, bool compressed);

/* Adds the arguments of an event that has operations. */
void gp_kineto_describe_operations(struct gp_trace_file *file, const struct gp_source *source,
                                   const struct gp_event *event);

#endif
