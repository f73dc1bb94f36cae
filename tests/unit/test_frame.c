#include "tests/unit/unit.h"

#include <string.h>

#include "proto/batch.h"
#include "proto/gpuprof.pb-c.h"

/* For each field of a record, what gpuprof.proto says that its column is relative to: nothing, the
 * same field before (delta), the end before (gap) or its own start (length). */
static const struct model {
    enum gp_frame_kind kind;
    const char *bases;
} models[] = {
    {GP_FRAME_WORK, "gl--ddd"},
    {GP_FRAME_CALLS, "gl---dd------dd--"},
    {GP_FRAME_RANGES, "gl----d-"},
    {GP_FRAME_MEMORY, "gl---dd"},
};

static void put_varint(gp_bytes *out, uint64_t value)
{
    for (; value > 127; value >>= 7)
        GP_PUSH(*out) = (uint8_t)(value | 128);
    GP_PUSH(*out) = (uint8_t)value;
}

/* A plain encoder, with no protobuf-c. It writes every column, a value at a time. */
static gp_bytes encode(const struct model *model, const uint64_t *records, size_t count)
{
    static const uint64_t zeroes[32];
    size_t fields = strlen(model->bases);
    gp_bytes packed = {0};
    GP_RESERVE(packed, 1);
    for (size_t f = 0; f < fields; f++)
        for (size_t i = 0; i < count; i++) {
            const uint64_t *own = records + i * fields, *before = i ? own - fields : zeroes;
            char base = model->bases[f];
            uint64_t value = own[f] - (base == 'd'   ? before[f]
                                       : base == 'g' ? before[1]
                                       : base == 'l' ? own[0]
                                                     : 0);
            put_varint(&packed, (f + 1) << 3);
            put_varint(&packed, value << 1 ^ -(value >> 63));
        }
    return packed;
}

/* A column is all zeroes, small, at the edges, or anything. */
static uint64_t *draw_records(size_t fields, size_t count)
{
    uint64_t *records = gp_alloc(count * fields, sizeof *records);
    for (size_t f = 0; f < fields; f++)
        for (int64_t manner = draw(4), i = 0; manner && i < (int64_t)count; i++)
            records[i * fields + f] = manner == 1   ? draw(100)
                                      : manner == 2 ? edge((unsigned)draw(1 << 16))
                                                    : draw(INT64_MAX);
    return records;
}

static struct gp_frame check_decodes_to(const gp_bytes *bytes, const void *records, size_t size)
{
    struct gp_frame frame;
    assert_true(gp_frame_read(bytes->items, bytes->count, &frame));
    void *read = gp_batch_read(&frame);
    assert_non_null(read);
    assert_memory_equal(read, records, size);
    free(read);
    return frame;
}

static void check_extent(const struct gp_frame *frame, const int64_t *records, size_t fields)
{
    int64_t earliest_ns = INT64_MAX, latest_ns = 0;
    for (const int64_t *one = records; one < records + frame->records * fields; one += fields)
        if (0 < one[0] && one[0] <= one[1]) {
            earliest_ns = GP_MIN(earliest_ns, one[0]);
            latest_ns = GP_MAX(latest_ns, one[1]);
        }
    assert_int_equal(frame->earliest_ns, latest_ns ? earliest_ns : 0);
    assert_int_equal(frame->latest_ns, latest_ns);
}

TEST(any_records_survive_the_codec_and_its_model)
{
    for (size_t round = 0; round < 600; round++) {
        const struct model *model = &models[round % GP_COUNT(models)];
        size_t count = round < GP_COUNT(models) ? GP_FRAME_MAX_RECORDS : (size_t)draw(300);
        size_t fields = strlen(model->bases);
        uint64_t *records = draw_records(fields, count);
        struct gp_frame frame = {.kind = model->kind, .records = (uint32_t)count};
        gp_bytes bytes = {0}, packed = encode(model, records, count);
        gp_batch_write(&bytes, frame, records);
        struct gp_frame read = check_decodes_to(&bytes, records, count * fields * sizeof *records);
        check_extent(&read, (int64_t *)records, fields);
        bytes.count = 0;
        gp_frame_write(&bytes, &frame, &packed);
        check_decodes_to(&bytes, records, count * fields * sizeof *records);
        free(records);
        free(packed.items);
        free(bytes.items);
    }
}

/* A batch of two records, with one column. */
static bool decodes(const char *column)
{
    struct gp_frame frame = {.kind = GP_FRAME_WORK, .records = 2};
    gp_bytes packed = {0}, bytes = {0};
    put_varint(&packed, 3 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(&packed, strlen(column));
    gp_bytes_append(&packed, column, strlen(column));
    gp_frame_write(&bytes, &frame, &packed);
    assert_true(gp_frame_read(bytes.items, bytes.count, &frame));
    void *records = gp_batch_read(&frame);
    bool decoded = records;
    free(records);
    free(packed.items);
    free(bytes.items);
    return decoded;
}

TEST(a_column_must_have_one_whole_value_for_each_record)
{
    assert_true(decodes("\x02\x04"));
    assert_true(decodes("\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"));
    assert_false(decodes("\x82\x04"));
    assert_false(decodes("\x02\x04\x06"));
    assert_false(decodes("\x02\x04\x86"));
    assert_false(decodes("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x02"));
}

/* Each is an empty shape: 2 bytes, which decode to about 100. */
TEST(a_message_that_would_swell_is_refused)
{
    gp_bytes packed = {0};
    while (packed.count < GP_FRAME_MAX_PAYLOAD_BYTES)
        gp_bytes_append(&packed, (uint8_t[]){4 << 3 | 2, 0}, 2);
    Gp__Definitions *some = gp_message_unpack(&gp__definitions__descriptor, packed.items, 20000);
    assert_int_equal(some->n_shapes, 10000);
    gp_message_free(some);
    assert_null(gp_message_unpack(&gp__definitions__descriptor, packed.items, packed.count));
    free(packed.items);
}

static gp_bytes three_frames(size_t ends[3])
{
    gp_bytes bytes = {0};
    for (uint64_t i = 0; i < 3; i++) {
        struct gp_work work = {.start_ns = 100, .end_ns = 200, .shape = 1};
        gp_batch_write(
            &bytes, (struct gp_frame){.kind = GP_FRAME_WORK, .records = 1, .sequence = i}, &work);
        ends[i] = bytes.count;
    }
    return bytes;
}

/* A bit for each sequence number that a scan finds. */
static unsigned found_in(const uint8_t *data, size_t size)
{
    unsigned found = 0;
    struct gp_frame_scan scan = {.data = data, .size = size};
    for (struct gp_frame frame; gp_frame_next(&scan, &frame);)
        found |= 1U << frame.sequence;
    return found;
}

TEST(damage_stays_in_one_frame)
{
    size_t ends[3];
    gp_bytes bytes = three_frames(ends);
    for (size_t at = 0; at < bytes.count; at++) {
        unsigned hit = (at >= ends[0]) + (at >= ends[1]);
        bytes.items[at] ^= 0x10;
        assert_int_equal(found_in(bytes.items, bytes.count), 7U & ~(1U << hit));
        bytes.items[at] ^= 0x10;
    }
    free(bytes.items);
}

TEST(a_cut_keeps_every_whole_frame)
{
    size_t ends[3];
    gp_bytes bytes = three_frames(ends);
    for (size_t size = 0; size < bytes.count; size++)
        assert_int_equal(found_in(bytes.items, size), (size >= ends[0]) + 2 * (size >= ends[1]));
    free(bytes.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_records_survive_the_codec_and_its_model),
        cmocka_unit_test(a_column_must_have_one_whole_value_for_each_record),
        cmocka_unit_test(a_message_that_would_swell_is_refused),
        cmocka_unit_test(damage_stays_in_one_frame),
        cmocka_unit_test(a_cut_keeps_every_whole_frame)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
