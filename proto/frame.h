/* The frame: the unit that is numbered, sent, acknowledged and stored. See docs/format.md. */
#ifndef GP_PROTO_FRAME_H
#define GP_PROTO_FRAME_H

#include <protobuf-c/protobuf-c.h>

#include "proto/array.h"

enum {
    GP_FRAME_HEADER_BYTES = 52,
    GP_FRAME_MAX_PAYLOAD_BYTES = 2 << 20,
    GP_FRAME_MAX_UNPACKED_BYTES = 4 << 20,
    GP_FRAME_MAX_RECORDS = 8192,
    GP_MESSAGE_MAX_DECODED_BYTES = 32 << 20,
};

enum gp_frame_kind {
    GP_FRAME_DEFINITIONS = 1,
    GP_FRAME_WORK,
    GP_FRAME_CALLS,
    GP_FRAME_STATUS,
    GP_FRAME_RANGES,
    GP_FRAME_READINGS,
    GP_FRAME_MEMORY,
};

struct gp_frame {
    uint32_t kind;
    uint32_t records;
    uint64_t sequence;
    int64_t earliest_ns, latest_ns; /* on the clock of its records */
    int64_t sealed_ns;              /* when it was made, on the source's raw clock */
    const uint8_t *data;            /* borrowed: the whole frame, header first */
    size_t size;
    size_t offset; /* in the stream that was scanned */
};

/* Appends a packed message. Messages of one type that follow each other read as one, merged. */
void gp_message_append(gp_bytes *packed, const ProtobufCMessage *message);

/* Compresses a packed message and appends it to `out`, under the header fields of `frame`. */
void gp_frame_write(gp_bytes *out, const struct gp_frame *frame, const gp_bytes *packed);

/* True if the data begins with a whole frame whose checksum is right. */
bool gp_frame_read(const uint8_t *data, size_t size, struct gp_frame *frame);

/* What its payload says that it decompresses to; 0 if that is unreadable or past the limit. */
size_t gp_frame_unpacked_bytes(const struct gp_frame *frame);

/* The packed message, which lasts until this thread's next call. NULL if it is malformed or past
 * the limit. */
const gp_bytes *gp_frame_decompress(const struct gp_frame *frame);

/* A message, or NULL if it is malformed or past a limit. Release it with gp_message_free(). */
void *gp_message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size);
void *gp_frame_unpack(const struct gp_frame *frame, const ProtobufCMessageDescriptor *type);
void gp_message_free(void *message); /* accepts NULL */

/* Walks the frames of a stream, stepping over damage. Set data and size; zero the rest. */
struct gp_frame_scan {
    const uint8_t *data;
    size_t size;
    size_t offset;
    size_t damaged_bytes, first_damage; /* between frames */
    size_t tail_bytes;                  /* after the last one; known once the scan has ended */
    size_t wasted_bytes;                /* summed for checksums that were wrong */
};
bool gp_frame_next(struct gp_frame_scan *scan, struct gp_frame *frame);

#endif
