/* Detaching CUPTI, and subscribing again, each stop every launch in the process until its GPUs are
 * idle. A kernel in flight may need one of those launches, here or through a peer, and the job
 * would then hang. So new NCCL calls are first held back, and the work that is already queued is
 * awaited in a way that can give up. */
#include <pthread.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/gpu.h"
#include "proto/clock.h"

#define POLL_NS GP_MS
#define STILL_NS (20 * GP_MS) /* for a launch that NCCL has left to another thread */
#define LONGEST_HOLD_NS (5 * GP_SECOND)

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuDeviceGetCount)                                                                            \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease_v2)                                                                \
    X(cuCtxSetCurrent)                                                                             \
    X(cuEventCreate)                                                                               \
    X(cuEventQuery)                                                                                \
    X(cuEventDestroy_v2)

static struct {
    DRIVER_FUNCTIONS(GP_DECLARE)
    CUresult (*cuCtxRecordEvent)(CUcontext, CUevent); /* from CUDA 12.5 */
} driver;

static atomic_bool held, gate_used, cancelled;
static const char *_Atomic obstacle;
static _Atomic int inside; /* threads in NCCL */
static _Thread_local int depth;
static _Atomic int64_t moved_ns;

/* Asking after a whole context's work would ruin a capture, so none may begin meanwhile. */
static pthread_mutex_t obstacle_lock = PTHREAD_MUTEX_INITIALIZER;

void gp_gpu_enter_nccl(void)
{
    if (depth++)
        return;
    gate_used = true;
    /* A thread that is inside may be waiting for this one. */
    for (int64_t waited_ns = 0;
         held && !inside && gp_tracer_active() && waited_ns < LONGEST_HOLD_NS; waited_ns += POLL_NS)
        gp_clock_sleep(POLL_NS);
    inside++;
}

void gp_gpu_leave_nccl(void)
{
    if (depth && !--depth) {
        moved_ns = gp_clock_now();
        inside--;
    }
}

void gp_quiet_note_nccl_launch(void)
{
    if (!gate_used)
        gp_quiet_forbid("this NCCL gives no sign before it launches");
    moved_ns = gp_clock_now();
}

void gp_quiet_forbid(const char *cause)
{
    pthread_mutex_lock(&obstacle_lock);
    obstacle = cause;
    pthread_mutex_unlock(&obstacle_lock);
}

const char *gp_quiet_borrow_obstacle(void)
{
#define FIND(name)                                                                                 \
    if (!driver.name && !(driver.name = gp_driver_find(#name)))                                    \
        return "detaching it safely needs a driver for CUDA 12.5 or later";
    DRIVER_FUNCTIONS(FIND)
    FIND(cuCtxRecordEvent)
    return obstacle;
}

static bool pause_before(int64_t deadline_ns)
{
    gp_clock_sleep(POLL_NS);
    return gp_clock_now() < deadline_ns && !cancelled && !obstacle &&
           gp_tracer_wanted_until() != INT64_MAX;
}

static bool await_context(CUcontext context, int64_t deadline_ns)
{
    CUevent event = NULL;
    pthread_mutex_lock(&obstacle_lock);
    bool recorded = !obstacle && driver.cuCtxSetCurrent(context) == CUDA_SUCCESS &&
                    driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
                    driver.cuCtxRecordEvent(context, event) == CUDA_SUCCESS;
    pthread_mutex_unlock(&obstacle_lock);
    CUresult state = recorded ? driver.cuEventQuery(event) : CUDA_ERROR_UNKNOWN;
    while (state == CUDA_ERROR_NOT_READY && pause_before(deadline_ns))
        state = driver.cuEventQuery(event);
    if (event)
        driver.cuEventDestroy_v2(event);
    driver.cuCtxSetCurrent(NULL);
    return state == CUDA_SUCCESS;
}

static bool await_device(CUdevice device, int64_t deadline_ns)
{
    CUcontext context;
    int active = 0;
    if (driver.cuDevicePrimaryCtxGetState(device, &(unsigned){0}, &active) != CUDA_SUCCESS)
        return false;
    if (!active || driver.cuDevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS)
        return !active;
    bool done = await_context(context, deadline_ns);
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return done;
}

static bool await_work(int64_t deadline_ns)
{
    int devices = 0;
    /* Otherwise another thread's capture would fail at this one's queries. */
    driver.cuThreadExchangeStreamCaptureMode(
        &(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
    bool done = driver.cuDeviceGetCount(&devices) == CUDA_SUCCESS;
    for (CUdevice device = 0; done && device < devices; device++)
        done = await_device(device, deadline_ns);
    return done;
}

bool gp_quiet_await(int64_t patience_ns)
{
    int64_t deadline_ns = gp_clock_now() + patience_ns;
    held = true;
    do {
        int64_t before_ns = moved_ns;
        if (!inside && gp_clock_now() - before_ns > STILL_NS && await_work(deadline_ns) &&
            !inside && moved_ns == before_ns && !obstacle)
            return true;
    } while (pause_before(deadline_ns));
    held = false;
    return false;
}

void gp_quiet_release(void)
{
    held = false;
}

void gp_quiet_cancel(void)
{
    cancelled = true;
}
