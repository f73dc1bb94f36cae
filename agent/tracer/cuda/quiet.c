/* Detaching CUPTI, and subscribing again, each stop every launch in the process until its GPUs are
 * idle. A collective in flight may need one of those launches, here or through a peer, and the job
 * would then hang. So the job's own thread first waits for the GPU, in a way that can give up. */
#include <pthread.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/gpu.h"
#include "proto/clock.h"

#define POLL_NS (2 * GP_MS)
#define STILL_NS (20 * GP_MS) /* since another thread launched, or entered NCCL to */
#define LONGEST_HOLD_NS GP_SECOND

enum {
    MAX_STREAMS = 256
};
#define SEVERAL_THREADS UINT32_MAX

/* Communication that was launched between windows has no record to tell of its end. */
static struct stream {
    CUcontext context;
    CUstream handle;
} streams[MAX_STREAMS];
static size_t stream_count;
static bool overflowed;

/* The latest launch, and the latest by any other thread than that one's. */
static uint32_t latest_thread, replaying_thread;
static int64_t latest_ns, other_ns;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool held;

void gp_quiet_note_launch(void)
{
    pthread_mutex_lock(&lock);
    if (latest_thread != gp_tracer_thread())
        other_ns = latest_ns;
    latest_thread = gp_tracer_thread();
    latest_ns = gp_clock_now();
    pthread_mutex_unlock(&lock);
}

void gp_quiet_note_replay(void)
{
    pthread_mutex_lock(&lock);
    bool same = !replaying_thread || replaying_thread == gp_tracer_thread();
    replaying_thread = same ? gp_tracer_thread() : SEVERAL_THREADS;
    pthread_mutex_unlock(&lock);
}

void gp_quiet_note_untraced(CUcontext context, CUstream handle)
{
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < stream_count && (streams[i].context != context || streams[i].handle != handle))
        i++;
    overflowed |= i == MAX_STREAMS;
    if (i == stream_count && i < MAX_STREAMS)
        streams[stream_count++] = (struct stream){context, handle};
    pthread_mutex_unlock(&lock);
}

void gp_quiet_forget(CUstream handle)
{
    pthread_mutex_lock(&lock);
    for (size_t i = stream_count; i-- > 0;)
        if (!handle || streams[i].handle == handle)
            streams[i] = streams[--stream_count];
    pthread_mutex_unlock(&lock);
}

static bool is_busy(struct stream stream)
{
    __typeof__(&cuCtxPushCurrent_v2) push = GP_DRIVER(cuCtxPushCurrent_v2);
    __typeof__(&cuCtxPopCurrent_v2) pop = GP_DRIVER(cuCtxPopCurrent_v2);
    __typeof__(&cuStreamQuery) query = GP_DRIVER(cuStreamQuery);
    if (!push || !pop || !query || push(stream.context) != CUDA_SUCCESS)
        return true;
    bool busy = query(stream.handle) == CUDA_ERROR_NOT_READY;
    pop(&(CUcontext){0});
    return busy;
}

/* The lock keeps a stream from being destroyed under the query. */
static bool others_are_still(void)
{
    pthread_mutex_lock(&lock);
    int64_t moved_ns = latest_thread == gp_tracer_thread() ? other_ns : latest_ns;
    bool still = gp_clock_now() - moved_ns > STILL_NS && !overflowed;
    while (still && stream_count && !gp_callbacks_capturing() &&
           !is_busy(streams[stream_count - 1]))
        stream_count--;
    still &= !stream_count && !gp_callbacks_capturing();
    pthread_mutex_unlock(&lock);
    return still;
}

/* A plain flush keeps back every buffer that holds unfinished work. */
static bool is_quiet(void)
{
    gp_cupti.cuptiActivityFlushAll(0);
    return !gp_buffers_count_lent() && others_are_still();
}

/* A replay that CUPTI did not report would put this rank's count of them out of step. */
bool gp_quiet_suits_this_thread(void)
{
    pthread_mutex_lock(&lock);
    bool suits = !replaying_thread || replaying_thread == gp_tracer_thread();
    pthread_mutex_unlock(&lock);
    return suits && !gp_callbacks_capturing();
}

bool gp_quiet_await(int64_t patience_ns)
{
    for (int64_t deadline_ns = gp_clock_now() + patience_ns;; gp_clock_sleep(POLL_NS)) {
        if (is_quiet()) {
            held = true;
            if (others_are_still())
                return true;
            held = false;
        }
        if (gp_clock_now() >= deadline_ns)
            return false;
    }
}

void gp_quiet_release(void)
{
    held = false;
}

void gp_gpu_enter_nccl(void)
{
    if (!gp_tracer_active() || (gp_tracer_wanted_until() == INT64_MAX && !held))
        return;
    gp_quiet_note_launch();
    for (int64_t waited_ns = 0; held && waited_ns < LONGEST_HOLD_NS; waited_ns += POLL_NS)
        gp_clock_sleep(POLL_NS);
}
