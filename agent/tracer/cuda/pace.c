#include "agent/tracer/cuda/pace.h"

#include "proto/clock.h"

#define FILL_NS (100 * GP_MS)
#define SURVEY_NS GP_SECOND
#define PAUSE_NS (250 * GP_MS)      /* in which a flush delivers even a buffer that is not full */
#define LEAST_BUSY_NS (400 * GP_MS) /* a short burst says little of what follows it */

enum {
    HASTY_TAKES = 32, /* in one survey; then the size is too small to wait for its end */
};

void gp_pace_add_work(struct gp_pace_span *span, int64_t start_ns, int64_t end_ns)
{
    if (!start_ns || end_ns < start_ns) /* it had not run */
        return;
    if (!span->first_ns)
        span->first_ns = span->last_ns = start_ns;
    if (start_ns - span->last_ns > PAUSE_NS)
        span->paused_ns += start_ns - span->last_ns;
    if (end_ns > span->last_ns)
        span->last_ns = end_ns;
}

/* Buffers of several threads may span the same time. To count it for each errs towards small
 * buffers, and rightly: each thread fills one of its own. */
void gp_pace_add_buffer(struct gp_pace *pace, const struct gp_pace_span *span, size_t filled_bytes)
{
    pace->filled_bytes += filled_bytes;
    if (!span->first_ns)
        return;
    int64_t gap_ns = span->first_ns - pace->latest_ns;
    pace->busy_ns += span->last_ns - span->first_ns - span->paused_ns;
    pace->busy_ns += gap_ns > 0 && gap_ns <= PAUSE_NS ? gap_ns : 0;
    pace->latest_ns = span->last_ns;
}

size_t gp_pace_choose_size(struct gp_pace *pace, int64_t now_ns)
{
    bool over = !pace->size || now_ns - pace->since_ns >= SURVEY_NS;
    if (!over && ++pace->takes < HASTY_TAKES)
        return pace->size;
    int64_t busy_ns = pace->busy_ns > LEAST_BUSY_NS ? pace->busy_ns : LEAST_BUSY_NS;
    size_t wanted = over ? pace->filled_bytes / (size_t)(busy_ns / FILL_NS) : 2 * pace->size;
    size_t size = GP_PACE_LEAST_BYTES;
    while (size < wanted && size < GP_PACE_MOST_BYTES)
        size *= 2;
    *pace = (struct gp_pace){.since_ns = now_ns, .latest_ns = pace->latest_ns, .size = size};
    return size;
}
