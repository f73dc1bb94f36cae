/* Writes each rank's parts as one source, in the frames that an agent would have sent. */
#ifndef GP_IMPORT_WRITER_H
#define GP_IMPORT_WRITER_H

#include "aggregator/import/part.h"
#include "proto/folder.h"

gp_source_images gp_writer_write(const struct gp_trace_job *job);

#endif
