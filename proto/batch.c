#include "proto/batch.h"

#include <string.h>

#include "proto/gpuprof.pb-c.h"

/* What a column's values are stored relative to. */
enum base {
    ZERO,
    PREVIOUS,     /* the same field of the record before */
    PREVIOUS_END, /* which makes a start the gap before it */
    OWN_START,    /* which makes an end a duration */
};

struct column {
    size_t field; /* its index among the record's fields */
    enum base base;
    size_t count_offset, values_offset; /* in the message */
};

enum {
    START,
    END
};

#define COLUMN(record, message, name, base)                                                        \
    {                                                                                              \
        offsetof(record, name) / sizeof(int64_t), base, offsetof(message, n_##name),               \
            offsetof(message, name)                                                                \
    }
#define WORK(name, base) COLUMN(struct gp_work, Gp__WorkBatch, name, base)
#define CALL(name, base) COLUMN(struct gp_call, Gp__CallBatch, name, base)
#define RANGE(name, base) COLUMN(struct gp_range, Gp__RangeBatch, name, base)
#define MEMORY(name, base) COLUMN(struct gp_memory, Gp__MemoryBatch, name, base)

static const struct column work_columns[] = {
    WORK(start_ns, PREVIOUS_END),
    WORK(end_ns, OWN_START),
    WORK(shape, ZERO),
    WORK(bytes, ZERO),
    WORK(correlation, PREVIOUS),
    WORK(launch_ns, PREVIOUS),
    WORK(thread, PREVIOUS),
};

static const struct column call_columns[] = {
    CALL(start_ns, PREVIOUS_END),
    CALL(end_ns, OWN_START),
    CALL(role, ZERO),
    CALL(op, ZERO),
    CALL(communicator, ZERO),
    CALL(position, PREVIOUS),
    CALL(sequence, PREVIOUS),
    CALL(bytes, ZERO),
    CALL(type, ZERO),
    CALL(algorithm, ZERO),
    CALL(protocol, ZERO),
    CALL(peer, ZERO),
    CALL(tag, ZERO),
    CALL(correlation, PREVIOUS),
    CALL(thread, PREVIOUS),
    CALL(name, ZERO),
    CALL(flags, ZERO),
};

static const struct column range_columns[] = {
    RANGE(start_ns, PREVIOUS_END),
    RANGE(end_ns, OWN_START),
    RANGE(kind, ZERO),
    RANGE(name, ZERO),
    RANGE(number, ZERO),
    RANGE(domain, ZERO),
    RANGE(thread, PREVIOUS),
    RANGE(depth, ZERO),
};

static const struct column memory_columns[] = {
    MEMORY(start_ns, PREVIOUS_END), MEMORY(end_ns, OWN_START), MEMORY(kind, ZERO),
    MEMORY(device, ZERO),           MEMORY(bytes, ZERO),       MEMORY(total, PREVIOUS),
    MEMORY(reserved, PREVIOUS),
};

_Static_assert(GP_COUNT(memory_columns) * sizeof(int64_t) == sizeof(struct gp_memory),
               "every field");
_Static_assert(GP_COUNT(range_columns) * sizeof(int64_t) == sizeof(struct gp_range), "every field");
_Static_assert(GP_COUNT(work_columns) * sizeof(int64_t) == sizeof(struct gp_work), "every field");
_Static_assert(GP_COUNT(call_columns) * sizeof(int64_t) == sizeof(struct gp_call), "every field");

static const struct layout {
    const ProtobufCMessageDescriptor *message;
    const struct column *columns;
    size_t fields;
} layouts[] = {
    [GP_FRAME_WORK] = {&gp__work_batch__descriptor, work_columns, GP_COUNT(work_columns)},
    [GP_FRAME_CALLS] = {&gp__call_batch__descriptor, call_columns, GP_COUNT(call_columns)},
    [GP_FRAME_RANGES] = {&gp__range_batch__descriptor, range_columns, GP_COUNT(range_columns)},
    [GP_FRAME_MEMORY] = {&gp__memory_batch__descriptor, memory_columns, GP_COUNT(memory_columns)},
};

size_t gp_batch_record_bytes(enum gp_frame_kind kind)
{
    return layouts[kind].fields * sizeof(int64_t);
}

static size_t *count_of(void *message, const struct column *column)
{
    return (size_t *)((char *)message + column->count_offset);
}

static int64_t **values_of(void *message, const struct column *column)
{
    return (int64_t **)((char *)message + column->values_offset);
}

/* Unsigned, so that differences wrap and any values survive the round trip. */
static uint64_t base_of(const struct column *column, const uint64_t *record,
                        const uint64_t *previous)
{
    switch (column->base) {
    case PREVIOUS:
        return previous ? previous[column->field] : 0;
    case PREVIOUS_END:
        return previous ? previous[END] : 0;
    case OWN_START:
        return record[START];
    default:
        return 0;
    }
}

static void find_extent(struct gp_frame *frame, const int64_t *record, size_t fields)
{
    frame->earliest_ns = frame->latest_ns = 0;
    for (size_t i = 0; i < frame->records; i++, record += fields) {
        if (record[START] <= 0 || record[END] < record[START])
            continue;
        if (!frame->earliest_ns || record[START] < frame->earliest_ns)
            frame->earliest_ns = record[START];
        frame->latest_ns = GP_MAX(frame->latest_ns, record[END]);
    }
}

void gp_batch_write(gp_bytes *out, struct gp_frame frame, const void *records)
{
    const struct layout *layout = &layouts[frame.kind];
    ProtobufCMessage *message = gp_alloc(1, layout->message->sizeof_message);
    int64_t *storage = gp_alloc(frame.records * layout->fields, sizeof *storage);
    protobuf_c_message_init(layout->message, message);

    for (size_t c = 0; c < layout->fields; c++) {
        const struct column *column = &layout->columns[c];
        int64_t *values = storage + c * frame.records;
        const uint64_t *record = records, *previous = NULL;
        bool used = false;
        for (size_t i = 0; i < frame.records; i++, previous = record, record += layout->fields) {
            values[i] = (int64_t)(record[column->field] - base_of(column, record, previous));
            used |= values[i] != 0;
        }
        *count_of(message, column) = used ? frame.records : 0;
        *values_of(message, column) = values;
    }
    find_extent(&frame, records, layout->fields);
    gp_bytes packed = {0};
    gp_message_append(&packed, message);
    gp_frame_write(out, &frame, &packed);
    free(packed.items);
    free(storage);
    free(message);
}

/* Reading is most of a report's time, so it goes straight from the wire format to the records,
 * and not through protobuf-c's arrays. */
struct reader {
    const uint8_t *next, *end;
};

enum {
    MAX_FIELDS = GP_COUNT(call_columns),
    BLOCK_RECORDS = 128, /* stay in the cache while each of their columns is read */
};

static inline bool take_varint(struct reader *in, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && in->next < in->end; shift += 7) {
        uint8_t byte = *in->next++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Gives the bytes of the next field's value. */
static bool take_field(struct reader *in, uint64_t *tag, struct reader *value)
{
    uint64_t size = 0;
    if (!take_varint(in, tag) || *tag >> 3 == 0)
        return false;
    *value = *in;
    switch (*tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        if (!take_varint(in, &size))
            return false;
        value->end = in->next;
        return true;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!take_varint(in, &size))
            return false;
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = (*tag & 7) == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
        break;
    default:
        return false;
    }
    if (size > (size_t)(in->end - in->next))
        return false;
    *value = (struct reader){in->next, in->next + size};
    in->next += size;
    return true;
}

/* A column's field number is 1 more than its place in the record. False unless each is one packed
 * field. */
static bool find_columns(const gp_bytes *packed, size_t fields, struct reader *columns)
{
    memset(columns, 0, fields * sizeof *columns);
    for (struct reader in = {packed->items, packed->items + packed->count}, value;
         in.next < in.end;) {
        uint64_t tag;
        if (!take_field(&in, &tag, &value))
            return false;
        size_t c = (tag >> 3) - 1;
        if (c >= fields || value.next == value.end)
            continue;
        if ((tag & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || columns[c].next)
            return false;
        columns[c] = value;
    }
    return true;
}

/* A value ends with its only byte that lacks the high bit. */
static bool holds(struct reader column, size_t count)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    for (uint64_t word; column.end - column.next > 8; column.next += 8) {
        memcpy(&word, column.next, 8);
        count -= (~word >> 7 & ones) * ones >> 56;
    }
    while (column.next < column.end)
        count -= *column.next++ < 0x80;
    return !count && column.end[-1] < 0x80;
}

static inline uint64_t take_zigzag(const uint8_t **next)
{
    const uint8_t *at = *next;
    uint64_t value = *at++;
    if (value >= 0x80) {
        value += ((uint64_t)*at - 1) << 7;
        if (*at++ >= 0x80) {
            value += ((uint64_t)*at - 1) << 14;
            for (int shift = 21; *at++ >= 0x80 && shift < 64; shift += 7)
                value += ((uint64_t)*at - 1) << shift;
        }
    }
    *next = at;
    return value;
}

/* Fills one field of so many records, from a column that holds enough values. Each is
 * added to *sum, if that is given. */
static inline __attribute__((always_inline)) void
take_values(struct reader *column, uint64_t *field, size_t fields, size_t count, uint64_t *sum)
{
    const uint8_t *next = column->next;
    uint64_t value = sum ? *sum : 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t zigzag = take_zigzag(&next);
        field[i * fields] = value = (sum ? value : 0) + (zigzag >> 1 ^ -(zigzag & 1));
    }
    column->next = next;
    if (sum)
        *sum = value;
}

/* `latest` is the record before, of which it keeps what the next block needs. */
static void take_block(const struct layout *layout, struct reader *columns, uint64_t *records,
                       size_t count, uint64_t *latest)
{
    const size_t fields = layout->fields;
    memset(records, 0, count * fields * sizeof *records);
    for (size_t c = 0; c < fields; c++)
        if (columns[c].next && layout->columns[c].base == PREVIOUS)
            take_values(&columns[c], records + c, fields, count, &latest[c]);
        else if (columns[c].next)
            take_values(&columns[c], records + c, fields, count, NULL);
    uint64_t at_ns = latest[END];
    for (uint64_t *record = records; record < records + count * fields; record += fields) {
        record[START] = at_ns += record[START];
        record[END] = at_ns += record[END];
    }
    latest[END] = at_ns;
}

/* Protobuf also lets a column come in parts, or value by value. Packing it again joins those. */
static bool repack(const struct layout *layout, const gp_bytes *packed, gp_bytes *out)
{
    ProtobufCMessage *message = gp_message_unpack(layout->message, packed->items, packed->count);
    if (!message)
        return false;
    gp_message_append(out, message);
    gp_message_free(message);
    return true;
}

static void *read_columns(const struct gp_frame *frame, struct reader *columns)
{
    const struct layout *layout = &layouts[frame->kind];
    for (size_t c = 0; c < layout->fields; c++)
        if (columns[c].next && !holds(columns[c], frame->records))
            return NULL;
    uint64_t *records =
        gp_grow(NULL, &(size_t){0}, frame->records, gp_batch_record_bytes(frame->kind));
    uint64_t latest[MAX_FIELDS] = {0};
    for (size_t done = 0; done < frame->records; done += BLOCK_RECORDS)
        take_block(layout, columns, records + done * layout->fields,
                   GP_MIN(frame->records - done, BLOCK_RECORDS), latest);
    for (size_t c = 0; c < layout->fields; c++)
        if (columns[c].next != columns[c].end) { /* a value was longer than any can be */
            free(records);
            return NULL;
        }
    return records;
}

void *gp_batch_read(const struct gp_frame *frame)
{
    bool known = frame->kind < GP_COUNT(layouts) && layouts[frame->kind].message;
    const gp_bytes *packed =
        known && frame->records <= GP_FRAME_MAX_RECORDS ? gp_frame_decompress(frame) : NULL;
    if (!packed)
        return NULL;
    const struct layout *layout = &layouts[frame->kind];
    struct reader columns[MAX_FIELDS];
    gp_bytes joined = {0};
    bool found =
        find_columns(packed, layout->fields, columns) ||
        (repack(layout, packed, &joined) && find_columns(&joined, layout->fields, columns));
    void *records = found ? read_columns(frame, columns) : NULL;
    free(joined.items);
    return records;
}
