#include "proto/progress.h"

#include <stdatomic.h>
#include <unistd.h>

#include "proto/array.h"
#include "proto/clock.h"

#define PERIOD_NS (250 * GP_MS)

static struct {
    const char *activity;
    int64_t total;
    _Atomic int64_t done, due_ns;
    _Atomic bool shown;
} progress;

void gp_progress_begin(const char *activity, int64_t total)
{
    progress.activity = activity;
    progress.total = isatty(STDERR_FILENO) ? total : 0;
    progress.done = 0;
    progress.due_ns = gp_clock_now() + PERIOD_NS;
}

void gp_progress_add(int64_t amount)
{
    if (progress.total <= 0)
        return;
    int64_t done = atomic_fetch_add(&progress.done, amount) + amount;
    int64_t due_ns = progress.due_ns, now_ns = gp_clock_now();
    if (now_ns < due_ns ||
        !atomic_compare_exchange_strong(&progress.due_ns, &due_ns, now_ns + PERIOD_NS))
        return;
    progress.shown = true;
    fprintf(stderr, "\rgpuprof: %s: %3.0f%%", progress.activity,
            GP_MIN(100.0, 100.0 * (double)done / (double)progress.total));
}

void gp_progress_end(void)
{
    if (progress.shown)
        fprintf(stderr, "\r%*s\r", (int)(strlen("gpuprof: : 100%") + strlen(progress.activity)),
                "");
    progress.shown = false;
    progress.total = 0;
}
