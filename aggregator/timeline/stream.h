/* A source's frames, in a file or in memory. A file is indexed once, and each frame is read when it
 * is needed, so that a run takes neither memory nor descriptors by its size. */
#ifndef GP_TIMELINE_STREAM_H
#define GP_TIMELINE_STREAM_H

#include "aggregator/team/parcel.h"
#include "proto/frame.h"

struct gp_stream {
    char *path;
    bool in_memory;
    gp_bytes image; /* if it is */
};

/* These have offsets, and no data. */
typedef GP_ARRAY(struct gp_frame) gp_frames;

struct gp_index {
    gp_frames frames; /* in order of their numbers, each once */
    gp_bytes notes;   /* the data of those that are notes, one after another */
    size_t size, damaged_bytes, first_damage, tail_bytes;
};

/* What describes a source, and is read when the run is opened. */
static inline bool gp_frame_is_note(const struct gp_frame *frame)
{
    return frame->kind == GP_FRAME_DEFINITIONS || frame->kind == GP_FRAME_STATUS;
}

/* Damage is noted, and is no failure. Free the index in any case. */
GP_NODISCARD bool gp_stream_index(const struct gp_stream *stream, struct gp_index *index,
                                  struct gp_error *err);
void gp_index_carry(struct gp_parcel *parcel, struct gp_index *index);
void gp_index_free(struct gp_index *index);

/* What gp_batch_read() and gp_frame_unpack() give. They end the program if the file has gone. */
void *gp_stream_read_batch(const struct gp_stream *stream, const struct gp_frame *frame);
void *gp_stream_unpack(const struct gp_stream *stream, const struct gp_frame *frame,
                       const ProtobufCMessageDescriptor *type);

#endif
