#include "proto/progress.h"

#include <stdatomic.h>
#include <unistd.h>

#include "proto/array.h"
#include "proto/clock.h"

#define PERIOD_NS (250 * GP_MS)

void gp_progress_begin(struct gp_progress *progress, const char *activity, int64_t total)
{
    bool watched = isatty(STDERR_FILENO) && total > 0;
    *progress = (struct gp_progress){activity, total,
                                     .due_ns = watched ? gp_clock_now() + PERIOD_NS : INT64_MAX};
}

void gp_progress_add(struct gp_progress *progress, int64_t amount)
{
    int64_t done = atomic_fetch_add(&progress->done, amount) + amount;
    int64_t due_ns = progress->due_ns, now_ns = gp_clock_now();
    if (now_ns < due_ns ||
        !atomic_compare_exchange_strong(&progress->due_ns, &due_ns, now_ns + PERIOD_NS))
        return;
    progress->shown = true;
    fprintf(stderr, "\rgpuprof: %s: %3.0f%%", progress->activity,
            GP_MIN(100.0, 100.0 * (double)done / (double)progress->total));
}

void gp_progress_end(struct gp_progress *progress)
{
    if (progress->shown)
        fprintf(stderr, "\r%*s\r", (int)(strlen("gpuprof: : 100%") + strlen(progress->activity)),
                "");
}
