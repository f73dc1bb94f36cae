/* Records to frames and back: one packed column for each field, delta-coded where that pays. */
#ifndef GP_PROTO_BATCH_H
#define GP_PROTO_BATCH_H

#include "proto/frame.h"
#include "proto/record.h"

/* The size of a record in a frame of this kind: a gp_work, gp_call or gp_range. */
size_t gp_batch_record_bytes(enum gp_frame_kind kind);

/* Appends a frame to `out`. The caller sets the kind, records, sequence and sealed_ns. */
void gp_batch_write(gp_bytes *out, struct gp_frame frame, const void *records);

/* The records of a frame of one of those kinds, which the caller frees. NULL if the frame is
 * malformed. */
void *gp_batch_read(const struct gp_frame *frame);

#endif
