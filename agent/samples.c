#include "agent/samples.h"

#include "proto/clock.h"

#define KEEP_PERIOD_NS (250 * GP_MS)

/* The best of a few tries, in case one is interrupted. */
static struct gp_wall_sample measure(void)
{
    struct gp_wall_sample best = {0};
    int64_t best_width = INT64_MAX;
    for (int i = 0; i < 4; i++) {
        int64_t before = gp_clock_now(), wall = gp_clock_read(CLOCK_REALTIME);
        int64_t width = gp_clock_now() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct gp_wall_sample){before + width / 2, wall - before - width / 2};
        }
    }
    return best;
}

size_t gp_wall_watch(struct gp_wall_watch *watch, bool force, struct gp_wall_sample out[2])
{
    struct gp_wall_sample now = measure(), before = watch->latest;
    size_t count = 0;
    if (before.raw_ns &&
        gp_clock_is_step(now.raw_ns - before.raw_ns, now.ahead_ns - before.ahead_ns))
        out[count++] = before;
    if (count || force || now.raw_ns - watch->kept_ns >= KEEP_PERIOD_NS) {
        out[count++] = now;
        watch->kept_ns = now.raw_ns;
    }
    watch->latest = now;
    return count;
}
