#include "agent/tracer/cuda/pace.h"

#define FILL_NS (100 * GP_MS)
#define SURVEY_NS GP_SECOND
#define PAUSE_NS GP_FLUSH_PERIOD_NS /* in which a flush delivers even a buffer that is not full */
#define LEAST_BUSY_NS (400 * GP_MS) /* a short burst says little of what follows it */

enum {
    /* In one survey. A full queue of launches takes about 110 of the least buffers, and loading
     * NCCL's kernels about 70. Neither says that the GPU is fast. */
    BURST_TAKES = 256,
    HASTY_TAKES = 32, /* more than that; then the size is too small to wait for the survey's end */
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

/* Few records cost little even in small buffers, and a job's set-up must not pass for its pace. */
static size_t find_moments_bytes(const struct gp_pace *pace, int64_t elapsed_ns)
{
    if (pace->filled_bytes >= GP_PACE_MOST_BYTES && pace->busy_ns < elapsed_ns)
        elapsed_ns = pace->busy_ns > LEAST_BUSY_NS ? pace->busy_ns : LEAST_BUSY_NS;
    return pace->filled_bytes / (size_t)(elapsed_ns / FILL_NS);
}

size_t gp_pace_choose_size(struct gp_pace *pace, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - pace->since_ns;
    if (!pace->size || elapsed_ns >= SURVEY_NS) {
        size_t wanted = pace->size ? find_moments_bytes(pace, elapsed_ns) : 0;
        *pace = (struct gp_pace){now_ns, .latest_ns = pace->latest_ns, .size = GP_PACE_LEAST_BYTES};
        while (pace->size < wanted && pace->size < GP_PACE_MOST_BYTES)
            pace->size *= 2;
    } else if (++pace->takes > BURST_TAKES && pace->takes % HASTY_TAKES == 0 &&
               pace->size < GP_PACE_MOST_BYTES) {
        pace->size *= 2;
    }
    return pace->size;
}
