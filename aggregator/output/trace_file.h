/* Writes one file in Chrome's JSON trace format as it comes: a header, then an event a line. */
#ifndef GP_OUTPUT_TRACE_FILE_H
#define GP_OUTPUT_TRACE_FILE_H

#include <yajl/yajl_gen.h>
#include <zlib.h>

#include "proto/array.h"

/* All zeroes is one that is not open. */
struct gp_trace_file {
    gzFile out;
    yajl_gen json;
    int cause; /* an errno, of the first failure. It outlasts the file, and the next one */
};

/* Leaves the header open for more fields. After a failure, the calls below write nothing. */
void gp_trace_open(struct gp_trace_file *file, const char *path, bool compressed);
void gp_trace_end_header(struct gp_trace_file *file);
void gp_trace_close(struct gp_trace_file *file);

/* The key is NULL for an item of a list. Nothing is written for NULL text. */
void gp_trace_text(struct gp_trace_file *file, const char *key, const char *text);
void gp_trace_integer(struct gp_trace_file *file, const char *key, int64_t value);
void gp_trace_real(struct gp_trace_file *file, const char *key, double value); /* finite */
void gp_trace_flag(struct gp_trace_file *file, const char *key, bool value);
void gp_trace_time(struct gp_trace_file *file, const char *key, int64_t ns); /* as microseconds */
void gp_trace_begin_object(struct gp_trace_file *file, const char *key);
void gp_trace_end_object(struct gp_trace_file *file);
void gp_trace_begin_list(struct gp_trace_file *file, const char *key);
void gp_trace_end_list(struct gp_trace_file *file);

/* Ends an event's arguments, and the event. */
void gp_trace_end_event(struct gp_trace_file *file);

#endif
