/* Mutates a stream of frames. A changed byte would get no further than the checksum, so this mostly
 * opens a frame, changes a field of a record or a message, and seals it again. */
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "proto/batch.h"
#include "proto/gpuprof.pb-c.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/draw.h"

enum {
    CHECKSUM_AT = 4, /* as in docs/format.md */
    SUMMED_FROM = 8,
    PAYLOAD_BYTES_AT = 12,
    SLACK_BYTES = 64,
    MAX_MESSAGE_BYTES = 1 << 20,
};

static int64_t spoil(int64_t value)
{
    uint64_t step = UINT64_C(1) << draw(40);
    switch (draw(4)) {
    case 0:
        return draw(16);
    case 1:
        return edge((unsigned)draw(1 << 16));
    default:
        return (int64_t)(draw(2) ? (uint64_t)value + step : (uint64_t)value - step);
    }
}

static void spoil_bytes(gp_bytes *bytes)
{
    GP_RESERVE(*bytes, bytes->count + SLACK_BYTES);
    bytes->count = LLVMFuzzerMutate(bytes->items, bytes->count, bytes->count + SLACK_BYTES);
}

static size_t width_of(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_BOOL:
    case PROTOBUF_C_TYPE_ENUM:
        return sizeof(uint32_t);
    default:
        return sizeof(uint64_t);
    }
}

/* One of the field's values. A list may gain one of zeroes for the purpose. */
static void *choose_value(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    char *place = (char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return place;
    size_t *count = (size_t *)((char *)message + field->quantifier_offset), width = width_of(field);
    char **items = (char **)place;
    if (*count && draw(8))
        return *items + (size_t)draw((int64_t)*count) * width;
    *items = gp_grow(*items, &(size_t){*count}, *count + 1, width);
    return memset(*items + (*count)++ * width, 0, width);
}

static void spoil_value(void *value, const ProtobufCFieldDescriptor *field)
{
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        ProtobufCBinaryData *text = value;
        gp_bytes bytes = {text->data, text->len, text->len};
        spoil_bytes(&bytes);
        *text = (ProtobufCBinaryData){bytes.count, bytes.items};
        return;
    }
    int64_t number = 0;
    memcpy(&number, value, width_of(field));
    number = spoil(number);
    memcpy(value, &number, width_of(field));
}

static void spoil_message(ProtobufCMessage *message)
{
    for (;;) {
        const ProtobufCFieldDescriptor *field =
            &message->descriptor->fields[draw(message->descriptor->n_fields)];
        void *value = choose_value(message, field);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE) {
            spoil_value(value, field);
            return;
        }
        const ProtobufCMessageDescriptor *type = field->descriptor;
        ProtobufCMessage **inner = value;
        if (!*inner)
            protobuf_c_message_init(type, *inner = gp_alloc(1, type->sizeof_message));
        message = *inner;
    }
}

/* Each of these four appends a changed copy of the frame, if it can make one. */

static void change_message(gp_bytes *out, struct gp_frame frame)
{
    static const ProtobufCMessageDescriptor *const types[] = {
        [GP_FRAME_DEFINITIONS] = &gp__definitions__descriptor,
        [GP_FRAME_WORK] = &gp__work_batch__descriptor,
        [GP_FRAME_CALLS] = &gp__call_batch__descriptor,
        [GP_FRAME_STATUS] = &gp__status__descriptor,
        [GP_FRAME_RANGES] = &gp__range_batch__descriptor,
        [GP_FRAME_READINGS] = &gp__readings__descriptor,
        [GP_FRAME_MEMORY] = &gp__memory_batch__descriptor,
    };
    bool known = frame.kind && frame.kind < GP_COUNT(types);
    ProtobufCMessage *message = known ? gp_frame_unpack(&frame, types[frame.kind]) : NULL;
    if (!message)
        return;
    gp_bytes packed = {0};
    spoil_message(message);
    gp_message_append(&packed, message);
    if (packed.count < MAX_MESSAGE_BYTES)
        gp_frame_write(out, &frame, &packed);
    free(packed.items);
    gp_message_free(message);
}

static void change_records(gp_bytes *out, struct gp_frame frame)
{
    int64_t *records = frame.records ? gp_batch_read(&frame) : NULL;
    if (!records) {
        change_message(out, frame);
        return;
    }
    int64_t fields = (int64_t)(gp_batch_record_bytes(frame.kind) / sizeof *records);
    int64_t *column = records + draw(fields), first = draw(frame.records);
    int64_t value = draw(4) ? spoil(column[first * fields]) : column[draw(frame.records) * fields];
    for (int64_t i = first, end = draw(4) ? first + 1 : frame.records; i < end; i++)
        column[i * fields] = value;
    gp_batch_write(out, frame, records);
    free(records);
}

static void change_unpacked(gp_bytes *out, struct gp_frame frame)
{
    size_t size = gp_frame_unpacked_bytes(&frame);
    gp_bytes packed = {gp_alloc(size, 1), size, size};
    if (size < MAX_MESSAGE_BYTES &&
        ZSTD_decompress(packed.items, size, frame.data + GP_FRAME_HEADER_BYTES,
                        frame.size - GP_FRAME_HEADER_BYTES) == size) {
        int64_t *times[] = {&frame.earliest_ns, &frame.latest_ns, &frame.sealed_ns};
        int64_t *time = times[draw(GP_COUNT(times))];
        if (draw(3))
            spoil_bytes(&packed);
        else
            *time = spoil(*time);
        gp_frame_write(out, &frame, &packed);
    }
    free(packed.items);
}

static void change_stored(gp_bytes *out, struct gp_frame frame)
{
    gp_bytes bytes = {0};
    gp_bytes_append(&bytes, frame.data, frame.size);
    spoil_bytes(&bytes);
    if (bytes.count >= GP_FRAME_HEADER_BYTES && draw(4)) {
        uint32_t size = (uint32_t)(bytes.count - GP_FRAME_HEADER_BYTES);
        memcpy(bytes.items + PAYLOAD_BYTES_AT, &size, sizeof size);
        uint32_t sum = (uint32_t)crc32(0, bytes.items + SUMMED_FROM, bytes.count - SUMMED_FROM);
        memcpy(bytes.items + CHECKSUM_AT, &sum, sizeof sum);
    }
    gp_bytes_append(out, bytes.items, bytes.count);
    free(bytes.items);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static void (*const changes[])(gp_bytes *, struct gp_frame) = {change_records,  change_records,
                                                                   change_records,  change_message,
                                                                   change_unpacked, change_stored};
    draw_from((uint64_t)seed + 1);
    struct gp_frame_scan scan = {.data = data, .size = size};
    struct gp_frame chosen = {0};
    int64_t seen = 0;
    for (struct gp_frame frame; gp_frame_next(&scan, &frame);)
        chosen = draw(++seen) ? chosen : frame;
    if (!chosen.data)
        return LLVMFuzzerMutate(data, size, max_size);

    gp_bytes out = {0};
    size_t from = (size_t)(chosen.data - data), to = from + chosen.size;
    if (!draw(16)) { /* the frame stays, and its copy comes later */
        from = to;
        chosen.sequence += 1000 + (uint64_t)draw(1000);
    }
    if (draw(32))
        changes[draw(GP_COUNT(changes))](&out, chosen);
    gp_bytes_append(&out, data + to, size - to);
    if (out.count && from + out.count <= max_size) {
        memcpy(data + from, out.items, out.count);
        size = from + out.count;
    }
    free(out.items);
    return size;
}
