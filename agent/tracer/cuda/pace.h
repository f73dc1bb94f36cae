/* Chooses the size of activity buffers. Not thread-safe.
 *
 * While a stream stays busy CUPTI delivers a buffer only once it is full, so a slow job that is
 * killed loses as much as a buffer holds. But each new buffer costs the launching thread 60 to
 * 160 us. So a buffer is what the GPU fills in a moment while it has work. */
#ifndef GP_TRACER_CUDA_PACE_H
#define GP_TRACER_CUDA_PACE_H

#include <stddef.h>
#include <stdint.h>

#include "proto/clock.h"

/* Left alone, CUPTI delivers only full buffers, which a slow job takes minutes to fill. */
#define GP_FLUSH_PERIOD_NS (250 * GP_MS)

enum {
    GP_PACE_LEAST_BYTES = 2 << 10,
    GP_PACE_MOST_BYTES = 1 << 20,
};

/* All zero at first. */
struct gp_pace {
    int64_t since_ns, busy_ns, latest_ns;
    size_t filled_bytes, takes, size;
};

/* The time that one buffer's work spans, with its pauses. All zero at first. */
struct gp_pace_span {
    int64_t first_ns, last_ns, paused_ns;
};

void gp_pace_add_work(struct gp_pace_span *span, int64_t start_ns, int64_t end_ns);
void gp_pace_add_buffer(struct gp_pace *pace, const struct gp_pace_span *span, size_t filled_bytes);

/* `now_ns` need not be on the work's clock. */
size_t gp_pace_choose_size(struct gp_pace *pace, int64_t now_ns);

#endif
