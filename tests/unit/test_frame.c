#include "tests/unit/unit.h"

#include "proto/batch.h"

TEST(any_values_survive_a_batch)
{
    const int64_t edges[] = {0, 1, -1, INT64_MAX, INT64_MIN, INT64_C(1798761600000000000)};
    for (enum gp_frame_kind kind = GP_FRAME_WORK; kind <= GP_FRAME_CALLS; kind++) {
        size_t size = GP_FRAME_MAX_RECORDS * gp_batch_record_bytes(kind);
        int64_t *fields = gp_alloc(size, 1);
        for (size_t i = 0; i < size / sizeof *fields; i++)
            fields[i] = draw(2) ? edges[draw(GP_COUNT(edges))] : draw(INT64_MAX);
        gp_bytes bytes = {0};
        gp_batch_write(&bytes, (struct gp_frame){.kind = kind, .records = GP_FRAME_MAX_RECORDS},
                       fields);
        struct gp_frame frame;
        assert_true(gp_frame_read(bytes.items, bytes.count, &frame));
        void *read = gp_batch_read(&frame);
        assert_non_null(read);
        assert_memory_equal(read, fields, size);
        free(read);
        free(fields);
        free(bytes.items);
    }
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
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_values_survive_a_batch),
                                       cmocka_unit_test(damage_stays_in_one_frame),
                                       cmocka_unit_test(a_cut_keeps_every_whole_frame)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
