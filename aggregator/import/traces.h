/* Turns PyTorch Profiler's traces into the sources of a run. */
#ifndef GP_IMPORT_TRACES_H
#define GP_IMPORT_TRACES_H

#include "proto/folder.h"

/* Each path is a trace or a folder of them. What a reader must be warned of goes into the sources.
 * Free them even on failure. */
GP_NODISCARD bool gp_traces_import(const char *const *paths, size_t count, gp_source_images *out,
                                   struct gp_error *err);

#endif
