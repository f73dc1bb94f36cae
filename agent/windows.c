#include "agent/windows.h"

#include "proto/clock.h"
#include "proto/define.h"
#include "proto/intervals.h"

/* CUPTI traces only what is launched after it starts, and a host may run well ahead of its GPU. */
#define LEAD_NS (500 * GP_MS)

/* So that the other members of a window's last collectives are recorded too. */
#define TRAIL_NS (100 * GP_MS)

/* The first window that ends after this time. If none does, one that never starts. */
static struct gp_interval planned(const struct gp_schedule *schedule, int64_t after_ns)
{
    int64_t start_ns = schedule->origin_ns + schedule->delay_ns;
    int64_t past_ns = after_ns - (start_ns + schedule->duration_ns);
    /* An agent may start before the one from whose start the run is counted. */
    if (!schedule->duration_ns || past_ns < 0)
        return (struct gp_interval){schedule->delay_ns ? start_ns : 0,
                                    schedule->duration_ns ? start_ns + schedule->duration_ns
                                                          : INT64_MAX};
    if (!schedule->every_ns)
        return (struct gp_interval){INT64_MAX, INT64_MAX};
    start_ns += (past_ns / schedule->every_ns + 1) * schedule->every_ns;
    return (struct gp_interval){start_ns, start_ns + schedule->duration_ns};
}

bool gp_schedule_has_windows(const struct gp_schedule *schedule)
{
    return schedule->delay_ns || schedule->duration_ns;
}

bool gp_schedule_wants(const struct gp_schedule *schedule, int64_t now_ns)
{
    return now_ns >= planned(schedule, now_ns - TRAIL_NS).start_ns - LEAD_NS;
}

void gp_windows_define(const struct gp_windows *windows, bool scheduled, gp_bytes *definitions)
{
    /* A job with no schedule is taken to be traced throughout, until its first window ends. */
    if (!windows->count || (!scheduled && windows->count == 1 && windows->open))
        return;
    Gp__Window window = GP__WINDOW__INIT;
    window.id = windows->count;
    window.start_ns = windows->start_ns;
    window.end_ns = windows->open ? 0 : windows->end_ns;
    GP_DEFINE(definitions, windows, &window);
}

static void close_if_over(struct gp_windows *windows, struct gp_interval next, int64_t now_ns,
                          int64_t gpu_since_ns)
{
    /* The plan moves when the agent learns the run's origin. */
    int64_t end_ns = now_ns >= next.start_ns ? next.end_ns : GP_MIN(windows->end_ns, now_ns);
    if (gpu_since_ns < 0)
        end_ns = GP_MIN(end_ns, -gpu_since_ns);
    windows->end_ns = GP_MAX(windows->start_ns, end_ns);
    windows->open = now_ns < windows->end_ns;
}

void gp_windows_follow(struct gp_windows *windows, const struct gp_schedule *schedule,
                       int64_t now_ns, struct gp_ring *ring, gp_bytes *definitions)
{
    bool wanted = gp_schedule_wants(schedule, now_ns);
    if (wanted != (ring->wanted_until_ns == INT64_MAX)) {
        ring->wanted_until_ns = wanted ? INT64_MAX : now_ns;
        windows->wanted_since_ns = now_ns;
    }
    int64_t gpu_since_ns = ring->gpu_since_ns;
    gpu_since_ns = GP_MAX(gpu_since_ns, -INT64_MAX); /* whatever the job wrote, it is negated */
    struct gp_interval next = planned(schedule, now_ns);
    if (windows->open) {
        close_if_over(windows, next, now_ns, gpu_since_ns);
        if (!windows->open)
            gp_windows_define(windows, gp_schedule_has_windows(schedule), definitions);
    }
    if (windows->open || gpu_since_ns < 0 || now_ns < next.start_ns)
        return;

    const int64_t bounds_ns[] = {ring->start_ns, windows->wanted_since_ns, gpu_since_ns,
                                 windows->end_ns};
    for (size_t i = 0; i < GP_COUNT(bounds_ns); i++)
        next.start_ns = GP_MAX(next.start_ns, bounds_ns[i]);
    windows->count++;
    windows->open = true;
    windows->start_ns = next.start_ns;
    windows->end_ns = next.end_ns;
    gp_windows_define(windows, gp_schedule_has_windows(schedule), definitions);
}
