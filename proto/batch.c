#include "proto/batch.h"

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

static bool columns_fit(const struct layout *layout, void *message, size_t records)
{
    for (size_t c = 0; c < layout->fields; c++) {
        size_t count = *count_of(message, &layout->columns[c]);
        if (count && count != records)
            return false;
    }
    return records <= GP_FRAME_MAX_RECORDS;
}

void *gp_batch_read(const struct gp_frame *frame)
{
    if (frame->kind >= GP_COUNT(layouts) || !layouts[frame->kind].message)
        return NULL;
    const struct layout *layout = &layouts[frame->kind];
    void *message = gp_frame_unpack(frame, layout->message);
    if (!message || !columns_fit(layout, message, frame->records)) {
        gp_message_free(message);
        return NULL;
    }
    uint64_t *records = gp_alloc(frame->records * layout->fields, sizeof *records);
    uint64_t *record = records, *previous = NULL;
    for (size_t i = 0; i < frame->records; i++, previous = record, record += layout->fields)
        for (size_t c = 0; c < layout->fields; c++) {
            const struct column *column = &layout->columns[c];
            int64_t value = *count_of(message, column) ? (*values_of(message, column))[i] : 0;
            record[column->field] = (uint64_t)value + base_of(column, record, previous);
        }
    gp_message_free(message);
    return records;
}
