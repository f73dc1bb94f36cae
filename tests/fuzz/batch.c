/* The input is a stream of frames. Whatever decodes must come back the same from the encoder. */
#include <string.h>

#include "proto/batch.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(const struct gp_frame *frame, const void *records)
{
    gp_bytes bytes = {0};
    struct gp_frame again;
    REQUIRE(frame->records <= GP_FRAME_MAX_RECORDS);
    gp_batch_write(&bytes, *frame, records);
    REQUIRE(gp_frame_read(bytes.items, bytes.count, &again));
    void *copy = gp_batch_read(&again);
    REQUIRE(copy &&
            memcmp(copy, records, frame->records * gp_batch_record_bytes(frame->kind)) == 0);
    free(copy);
    free(bytes.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gp_frame_scan scan = {.data = data, .size = size};
    size_t framed_bytes = 0;
    for (struct gp_frame frame; gp_frame_next(&scan, &frame); framed_bytes += frame.size) {
        void *records = gp_batch_read(&frame);
        if (records)
            check_round_trip(&frame, records);
        free(records);
    }
    REQUIRE(framed_bytes + scan.damaged_bytes + scan.tail_bytes == size);
    return 0;
}
