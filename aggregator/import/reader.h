/* Reads one trace file into its parts. */
#ifndef GP_IMPORT_READER_H
#define GP_IMPORT_READER_H

#include "aggregator/import/part.h"

/* Set the file's path and zero the rest. Its ending tells how it went. */
void gp_trace_file_read(struct gp_trace_file *file);

#endif
