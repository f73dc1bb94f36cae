#include "proto/frame.h"

#include <assert.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "frames are little-endian, and so is every machine that runs CUDA"
#endif

enum {
    COMPRESSION_LEVEL = 3,
    MALLOC_OVERHEAD_BYTES = 32,
    /* False markers can each claim a whole payload. A scan gives up when it has summed this much
     * in vain, and so many times its stream. */
    MAX_WASTED_BYTES = 256 << 20,
    MAX_WASTED_STREAMS = 8,
};

static const uint8_t sync_marker[4] = {0xf7, 'G', 'P', 0x1e};

struct __attribute__((packed)) header {
    uint8_t sync[4];
    uint32_t checksum; /* of all that follows it */
    uint16_t kind;
    uint16_t reserved;
    uint32_t payload_bytes;
    uint32_t records;
    uint64_t sequence;
    int64_t earliest_ns, latest_ns, sealed_ns;
};
static_assert(sizeof(struct header) == GP_FRAME_HEADER_BYTES, "the header is part of the format");

static uint32_t checksum(const uint8_t *frame, size_t size)
{
    size_t skipped = offsetof(struct header, kind);
    return (uint32_t)crc32(0, frame + skipped, (uInt)(size - skipped));
}

void gp_message_append(gp_bytes *packed, const ProtobufCMessage *message)
{
    GP_RESERVE(*packed, packed->count + protobuf_c_message_get_packed_size(message));
    packed->count += protobuf_c_message_pack(message, packed->items + packed->count);
}

void gp_frame_write(gp_bytes *out, const struct gp_frame *frame, const gp_bytes *packed)
{
    size_t room = ZSTD_compressBound(packed->count);
    assert(room <= GP_FRAME_MAX_PAYLOAD_BYTES);

    GP_RESERVE(*out, out->count + sizeof(struct header) + room);
    uint8_t *start = out->items + out->count;
    size_t size = ZSTD_compress(start + sizeof(struct header), room, packed->items, packed->count,
                                COMPRESSION_LEVEL);
    if (ZSTD_isError(size)) { /* with room enough, only for want of memory */
        gp_say("cannot compress: %s", ZSTD_getErrorName(size));
        exit(1);
    }

    struct header *header = (struct header *)start;
    *header = (struct header){
        .kind = (uint16_t)frame->kind,
        .payload_bytes = (uint32_t)size,
        .records = frame->records,
        .sequence = frame->sequence,
        .earliest_ns = frame->earliest_ns,
        .latest_ns = frame->latest_ns,
        .sealed_ns = frame->sealed_ns,
    };
    memcpy(header->sync, sync_marker, sizeof sync_marker);
    header->checksum = checksum(start, sizeof *header + size);
    out->count += sizeof *header + size;
}

/* The size of the frame that the data seems to begin with, or 0. */
static size_t claimed_bytes(const uint8_t *data, size_t size)
{
    const struct header *header = (const struct header *)data;
    if (size < sizeof *header || memcmp(header->sync, sync_marker, sizeof sync_marker) != 0 ||
        header->payload_bytes > GP_FRAME_MAX_PAYLOAD_BYTES ||
        header->payload_bytes > size - sizeof *header)
        return 0;
    return sizeof *header + header->payload_bytes;
}

bool gp_frame_read(const uint8_t *data, size_t size, struct gp_frame *frame)
{
    const struct header *header = (const struct header *)data;
    size = claimed_bytes(data, size);
    if (!size || header->checksum != checksum(data, size))
        return false;
    *frame = (struct gp_frame){
        .kind = header->kind,
        .records = header->records,
        .sequence = header->sequence,
        .earliest_ns = header->earliest_ns,
        .latest_ns = header->latest_ns,
        .sealed_ns = header->sealed_ns,
        .data = data,
        .size = size,
    };
    return true;
}

/* Two bytes of a message can ask for a hundred. */
static void *allocate_within(void *allowance, size_t size)
{
    size_t *left = allowance;
    if (size + MALLOC_OVERHEAD_BYTES > *left)
        return NULL;
    *left -= size + MALLOC_OVERHEAD_BYTES;
    return malloc(size);
}

static void release(__attribute__((unused)) void *allowance, void *memory)
{
    free(memory);
}

void *gp_message_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t size)
{
    ProtobufCAllocator allocator = {allocate_within, release,
                                    &(size_t){GP_MESSAGE_MAX_DECODED_BYTES}};
    return protobuf_c_message_unpack(type, &allocator, size, data);
}

size_t gp_frame_unpacked_bytes(const struct gp_frame *frame)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame->data + GP_FRAME_HEADER_BYTES,
                                                       frame->size - GP_FRAME_HEADER_BYTES);
    return size > GP_FRAME_MAX_UNPACKED_BYTES ? 0 : size; /* as zstd's error values are */
}

const gp_bytes *gp_frame_decompress(const struct gp_frame *frame)
{
    static _Thread_local gp_bytes packed;
    static _Thread_local ZSTD_DCtx *context; /* making one takes longer than a small frame does */
    context = context ? context : ZSTD_createDCtx();
    if (!context) {
        gp_say("cannot decompress: out of memory");
        exit(1);
    }
    packed.count = gp_frame_unpacked_bytes(frame); /* if 0, only an empty payload decompresses */
    GP_RESERVE(packed, packed.count);
    size_t size = ZSTD_decompressDCtx(context, packed.items, packed.count,
                                      frame->data + GP_FRAME_HEADER_BYTES,
                                      frame->size - GP_FRAME_HEADER_BYTES);
    return size == packed.count ? &packed : NULL;
}

void *gp_frame_unpack(const struct gp_frame *frame, const ProtobufCMessageDescriptor *type)
{
    const gp_bytes *packed = gp_frame_decompress(frame);
    return packed ? gp_message_unpack(type, packed->items, packed->count) : NULL;
}

void gp_message_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

bool gp_frame_next(struct gp_frame_scan *scan, struct gp_frame *frame)
{
    size_t patience = MAX_WASTED_BYTES + MAX_WASTED_STREAMS * scan->size;
    for (size_t at = scan->offset; at < scan->size && scan->wasted_bytes < patience;) {
        if (gp_frame_read(scan->data + at, scan->size - at, frame)) {
            if (!scan->damaged_bytes)
                scan->first_damage = scan->offset;
            scan->damaged_bytes += at - scan->offset;
            frame->offset = at;
            scan->offset = at + frame->size;
            return true;
        }
        scan->wasted_bytes += claimed_bytes(scan->data + at, scan->size - at);
        const uint8_t *marker =
            memmem(scan->data + at + 1, scan->size - at - 1, sync_marker, sizeof sync_marker);
        at = marker ? (size_t)(marker - scan->data) : scan->size;
    }
    scan->tail_bytes = scan->size - scan->offset;
    return false;
}
