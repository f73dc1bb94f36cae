/* The CUPTI adapter: activity records in, ring records out. */
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "agent/tracer/gpu.h"
#include "agent/tracer/tracer.h"
#include "proto/clock.h"

/* Left alone, CUPTI delivers only full buffers, which a slow job takes minutes to fill. */
#define FLUSH_PERIOD_NS (250 * GP_MS)

#define FUNCTIONS(X)                                                                               \
    X(cuptiSubscribe)                                                                              \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiGetResultString)                                                                        \
    X(cuptiActivitySetAttribute)                                                                   \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)                                                           \
    X(cuptiActivityFlushAll)

static struct {
#define DECLARE(name) __typeof__(name) *name;
    FUNCTIONS(DECLARE)
} api;

/* Records. Each later version of these structs begins as these do. */

#define COMMON_FIELDS(record, work_kind)                                                           \
    .start_ns = (int64_t)(record)->start, .end_ns = (int64_t)(record)->end,                        \
    .correlation = (record)->correlationId, .shape.kind = (work_kind),                             \
    .shape.device = (record)->deviceId, .shape.stream = (record)->streamId

static struct gp_ring_work from_kernel(const CUpti_ActivityKernel9 *kernel)
{
    return (struct gp_ring_work){
        COMMON_FIELDS(kernel, GP_WORK_KERNEL),
        .shape.name = gp_tracer_name(kernel->name ? kernel->name : "(unnamed)"),
        .shape.grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        .shape.block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY,
                        (uint32_t)kernel->blockZ},
    };
}

static enum gp_link link_of(uint8_t copy_kind)
{
    switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return GP_LINK_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return GP_LINK_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
        return GP_LINK_IN_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return GP_LINK_PEER;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return GP_LINK_IN_HOST;
    default:
        return GP_LINK_UNKNOWN;
    }
}

static struct gp_ring_work from_copy(const CUpti_ActivityMemcpy5 *copy)
{
    return (struct gp_ring_work){
        COMMON_FIELDS(copy, GP_WORK_COPY),
        .bytes = (int64_t)copy->bytes,
        .shape.link = link_of(copy->copyKind),
        .shape.pageable = copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                          copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
    };
}

static struct gp_ring_work from_peer_copy(const CUpti_ActivityMemcpyPtoP4 *copy)
{
    return (struct gp_ring_work){
        COMMON_FIELDS(copy, GP_WORK_COPY),
        .bytes = (int64_t)copy->bytes,
        .shape.link = GP_LINK_PEER,
        .shape.peer_device =
            copy->dstDeviceId == copy->deviceId ? copy->srcDeviceId : copy->dstDeviceId,
    };
}

static struct gp_ring_work from_memset(const CUpti_ActivityMemset4 *set)
{
    return (struct gp_ring_work){COMMON_FIELDS(set, GP_WORK_MEMSET), .bytes = (int64_t)set->bytes};
}

static void take_record(const CUpti_Activity *record)
{
    struct gp_ring_work work;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    case CUPTI_ACTIVITY_KIND_KERNEL:
        work = from_kernel((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        work = from_copy((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        work = from_peer_copy((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        work = from_memset((const void *)record);
        break;
    default:
        return; /* synchronisation and the like are not work */
    }
    gp_devices_note(work.shape.device);
    if (work.shape.kind == GP_WORK_KERNEL && !work.shape.name)
        gp_tracer_drop(GP_LANE_WORK, 1);
    else
        gp_tracer_work(&work);
}

/* Callbacks. */

static void CUPTIAPI on_buffer_requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = gp_buffers_take();
    *size = *buffer ? GP_BUFFER_BYTES : 0;
    *max_records = 0;
}

static void CUPTIAPI on_buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                                         size_t size, size_t valid_bytes)
{
    (void)size;
    if (!gp_tracer_active())
        return;
    CUpti_Activity *record = NULL;
    while (valid_bytes &&
           api.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS)
        take_record(record);
    size_t dropped = 0;
    if (api.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
        gp_tracer_drop(GP_LANE_WORK, dropped);
    gp_buffers_return(buffer);
}

static _Thread_local uint32_t latest_launch;

static void CUPTIAPI on_launch(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *data)
{
    (void)user, (void)id;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        latest_launch = ((const CUpti_CallbackData *)data)->correlationId;
}

uint32_t gp_cupti_claim_launch(void)
{
    uint32_t launch = latest_launch;
    latest_launch = 0;
    return launch;
}

/* Flushing. No CUPTI callback takes this lock, so it may be held across CUPTI's calls. */

static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool exiting;

static void *flush_regularly(void *unused)
{
    while (!exiting) {
        gp_clock_sleep(FLUSH_PERIOD_NS);
        pthread_mutex_lock(&flush_lock);
        if (!exiting) {
            api.cuptiActivityFlushAll(0);
            gp_devices_describe();
        }
        pthread_mutex_unlock(&flush_lock);
    }
    return unused;
}

static void flush_at_exit(void)
{
    if (!gp_tracer_active()) /* a flush in a forked child would hang */
        return;
    exiting = true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    if (pthread_mutex_timedlock(&flush_lock, &deadline) != 0) {
        gp_tracer_notice("CUPTI did not answer at exit, so the last GPU work is missing");
        return;
    }
    api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    gp_devices_describe();
    pthread_mutex_unlock(&flush_lock);
}

static void start_flushing(void)
{
    /* The job's signals must go to the job's threads. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, flush_regularly, NULL) == 0) {
        pthread_setname_np(thread, "gpuprof-flush");
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    atexit(flush_at_exit);
}

/* Starting. */

static bool load(void)
{
    void *library = gp_cupti_open();
    if (!library) {
        gp_tracer_notice("GPU work is not traced: found no libcupti.so.13 or .12; "
                         "set CUDA_HOME, or add its folder to LD_LIBRARY_PATH");
        return false;
    }
    const char *missing = NULL;
#define LOAD(name)                                                                                 \
    api.name = dlsym(library, #name);                                                              \
    missing = api.name ? missing : #name;
    FUNCTIONS(LOAD)
    if (missing)
        gp_tracer_notice("GPU work is not traced: this CUPTI lacks %s", missing);
    return !missing;
}

static bool check(CUptiResult result, const char *consequence)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = NULL;
    api.cuptiGetResultString(result, &name);
    const char *hint = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                           ? "; another profiler or a debugger holds CUPTI"
                       : result == CUPTI_ERROR_NOT_INITIALIZED
                           ? "; the driver may be older than this CUPTI"
                           : "";
    gp_tracer_notice("%s: CUPTI error %d (%s)%s", consequence, result, name ? name : "unknown",
                     hint);
    return false;
}

static void start(void)
{
    static const char untraced[] = "GPU work is not traced";
    static const char untied[] = "collectives cannot be tied to their kernels";
    CUpti_SubscriberHandle subscriber;
    /* Subscribing also keeps a later profiler from taking the records away. */
    if (!gp_tracer_attach() || !load() ||
        !check(api.cuptiSubscribe(&subscriber, on_launch, NULL), untraced))
        return;
    check(api.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                  CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx),
          untied);
    check(api.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                  CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz),
          untied);

    /* If this is refused, CUPTI zeroes the buffers itself, which is only slower. */
    gp_buffers_prepare();
    api.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                                  &(size_t){sizeof(uint8_t)}, &(uint8_t){1});
    if (!check(api.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed),
               untraced))
        return;
    check(api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "kernels are not traced");
    check(api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY), "copies are not traced");
    check(api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2), "peer copies are not traced");
    check(api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET), "memsets are not traced");
    start_flushing();
}

/* The driver calls this inside cuInit(), so it may make no CUDA call. */
GP_EXPORT int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return 1;
}
