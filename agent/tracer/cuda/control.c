/* Starts CUPTI, flushes it, and turns it on and off for windows.
 *
 * Turning activity records off leaves half of their cost; only cuptiFinalize() removes it. The
 * tracer then subscribes again at once, which costs a launch 0.15 us. That keeps
 * graphs followed and other profilers out, and lets the next window start without a stall. */
#include <pthread.h>
#include <signal.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/cuda/pace.h"
#include "agent/tracer/gpu.h"
#include "agent/tracer/setup.h"
#include "proto/clock.h"

#define TICK_NS (50 * GP_MS)

/* Each try at detaching waits twice as long as the one before, and is followed by a longer rest. */
#define FIRST_PATIENCE_NS (400 * GP_MS)
enum {
    MAX_TRIES = 4,
    REST_FACTOR = 2,
    MAX_FAILED_WINDOWS = 2, /* in a row. Each try holds up the job's NCCL calls */
};

enum state {
    RESTING,
    TRACING,
    CLOSING, /* records are off, and a safe moment to detach is still to be found */
    OVER,
};

/* This is held across CUPTI's calls, so no callback takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum state state = OVER;
static atomic_bool ranges_made;
static int64_t next_try_ns;
static int tries, failed_windows;

static void enter(enum state next)
{
    state = next;
    gp_callbacks_need(GP_NEED_RANGES, ranges_made && next == TRACING);
    if (next == TRACING) /* and for good: see gp_callbacks_resubscribe() */
        gp_callbacks_need(GP_NEED_MEMORY, true);
}

void gp_gpu_follow_ranges(void)
{
    if (!ranges_made) {
        ranges_made = true;
        if (gp_tracer_active())
            gp_callbacks_need(GP_NEED_RANGES, state == TRACING);
    }
}

static void open_window(void)
{
    bool started = gp_activity_start();
    enter(started ? TRACING : OVER);
    gp_tracer_mark_gpu(started, gp_clock_now());
    gp_rivals_reset();
}

static void close_window(void)
{
    gp_tracer_mark_gpu(false, gp_clock_now());
    bool stopped = gp_activity_stop();
    gp_rivals_reset();
    tries = 0;
    next_try_ns = 0;
    enter(stopped ? CLOSING : RESTING);
}

static bool detach_in_quiet(void)
{
    gp_cupti.cuptiActivityFlushAll(0);
    if (gp_buffers_count_lent() || !gp_callbacks_resubscribe())
        return false;
    gp_buffers_reclaim();
    failed_windows = 0;
    enter(gp_callbacks_subscribed() ? RESTING : OVER);
    return true;
}

static void try_to_detach(void)
{
    const char *cause = gp_quiet_borrow_obstacle();
    if (!cause && tries == MAX_TRIES) {
        cause = "the GPU's work did not end in time, and detaching then could hang the job";
        if (++failed_windows == MAX_FAILED_WINDOWS)
            gp_quiet_forbid(cause);
    }
    if (cause) {
        GP_NOTICE_ONCE("CUPTI stays attached between some windows, and keeps about half of its "
                       "cost there: %s",
                       cause);
        enter(RESTING);
        return;
    }
    int64_t patience_ns = FIRST_PATIENCE_NS << tries;
    if (!gp_quiet_await(patience_ns) || !detach_in_quiet()) {
        next_try_ns = gp_clock_now() + REST_FACTOR * patience_ns;
        tries++;
    }
    gp_quiet_release();
}

static void tick(bool flush)
{
    bool wanted = gp_tracer_wanted_until() == INT64_MAX;
    if (wanted && state != TRACING)
        open_window();
    else if (!wanted && state == TRACING)
        close_window();
    if (state == CLOSING && gp_clock_now() >= next_try_ns)
        try_to_detach();
    if (!flush)
        return;
    if (state == TRACING || gp_buffers_count_lent())
        gp_cupti.cuptiActivityFlushAll(0);
    gp_devices_describe();
    if (state == TRACING && gp_rivals_took_records())
        enter(OVER);
}

static void *tend(void *unused)
{
    for (int64_t ticks = 1; state != OVER; ticks++) {
        gp_clock_sleep(TICK_NS);
        pthread_mutex_lock(&lock);
        if (state != OVER)
            tick(ticks % (GP_FLUSH_PERIOD_NS / TICK_NS) == 0);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void flush_at_exit(void)
{
    if (!gp_tracer_active() || state == OVER) /* a flush in a forked child would hang */
        return;
    gp_quiet_cancel();
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    if (pthread_mutex_timedlock(&lock, &deadline) != 0) {
        gp_tracer_notice("CUPTI did not answer at exit, so the last GPU work is missing");
        return;
    }
    if ((state == TRACING || gp_buffers_count_lent()) &&
        gp_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) == CUPTI_SUCCESS)
        gp_rivals_check_at_exit();
    gp_devices_describe();
    state = OVER;
    pthread_mutex_unlock(&lock);
}

static void start_tending(void)
{
    /* The job's signals must go to the job's threads. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, tend, NULL) == 0) {
        pthread_setname_np(thread, "gpuprof");
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    atexit(flush_at_exit);
}

static void start(void)
{
    if (!gp_tracer_attach())
        return;
    gp_setup_send_variables();
    if (!gp_cupti_load() || !gp_callbacks_subscribe())
        return;
    state = RESTING;
    if (gp_tracer_wanted_until() != INT64_MAX)
        gp_tracer_mark_gpu(false, gp_clock_now());
    else
        open_window();
    start_tending();
}

/* The driver calls this inside cuInit(), so it may make no CUDA call. */
GP_EXPORT int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return 1;
}
