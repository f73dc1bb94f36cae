/* CUPTI's activity records in, ring records out. */
#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/nccl/plans.h"
#include "proto/clock.h"

/* Each later version of these structs begins as these do. */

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

/* The node of an NCCL kernel in a graph, or else 0. */
static uint64_t nccl_node_of(const CUpti_ActivityKernel9 *kernel)
{
    if (!gp_plans_is_kernel(kernel->name))
        return 0;
    gp_plans_check_plugin();
    return kernel->graphNodeId;
}

/* False if it is of a kind that is not kept. */
static bool take_record(const CUpti_Activity *record, int64_t wanted_until_ns,
                        struct gp_pace_span *span)
{
    struct gp_ring_work work;
    uint64_t node = 0;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    case CUPTI_ACTIVITY_KIND_KERNEL:
        work = from_kernel((const void *)record);
        node = nccl_node_of((const void *)record);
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
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return gp_memory_take_record((const void *)record, wanted_until_ns);
    default:
        return false; /* synchronisation and the like are not work */
    }
    gp_pace_add_work(span, work.start_ns, work.end_ns);
    if (work.start_ns > wanted_until_ns)
        return true;
    gp_launches_attribute((uint32_t)work.correlation, &work);
    work.correlation = gp_launch_id((uint32_t)work.correlation, node);
    gp_devices_note(work.shape.device);
    if (work.shape.kind == GP_WORK_KERNEL && !work.shape.name)
        gp_tracer_drop(GP_LANE_WORK, 1);
    else
        gp_tracer_work(&work);
    return true;
}

static void CUPTIAPI on_buffer_requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = gp_buffers_take(size);
    *max_records = 0;
}

static void CUPTIAPI on_buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                                         size_t size, size_t valid_bytes)
{
    (void)size;
    if (!gp_tracer_active())
        return;
    int64_t until_ns = gp_tracer_wanted_until();
    if (until_ns != INT64_MAX)
        until_ns += gp_clock_read(CLOCK_REALTIME) - gp_clock_now();
    CUpti_Activity *record = NULL;
    struct gp_pace_span span = {0};
    size_t records = 0, kept = 0;
    for (; valid_bytes &&
           gp_cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS;
         records++)
        kept += take_record(record, until_ns, &span);
    size_t dropped = 0;
    if (gp_cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
        gp_tracer_drop(GP_LANE_WORK, dropped);
    /* Loading a module gives a record for each of its variables, which is no part of the pace. */
    gp_buffers_return(buffer, kept ? valid_bytes * kept / records : 0, &span);
}

static const struct {
    CUpti_ActivityKind kind;
    const char *loss;
} kinds[] = {
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels are not traced"},
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies are not traced"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies are not traced"},
    {CUPTI_ACTIVITY_KIND_MEMSET, "memsets are not traced"},
    {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations are not traced"},
};

/* Before 13.0 Update 1, disabling kernel records can deadlock with a thread that loads kernels. */
enum {
    FIRST_STOPPABLE_VERSION = 130001
};

static bool running;

bool gp_activity_start(void)
{
    if (running)
        return true;
    /* If this is refused, CUPTI zeroes the buffers itself, which is only slower. */
    gp_cupti.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                                       &(size_t){sizeof(uint8_t)}, &(uint8_t){1});
    if (!gp_cupti_check(
            gp_cupti.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed),
            "GPU work is not traced"))
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (!gp_cupti_check(gp_cupti.cuptiActivityEnable(kinds[i].kind), kinds[i].loss) && i == 0)
            return false;
    running = true;
    return true;
}

bool gp_activity_stop(void)
{
    uint32_t version = 0;
    gp_cupti.cuptiGetVersion(&version);
    if (version < FIRST_STOPPABLE_VERSION) {
        GP_NOTICE_ONCE("CUPTI stays attached between windows, at its full cost: before 13.0 "
                       "Update 1, turning it off can hang the job");
        return false;
    }
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        gp_cupti.cuptiActivityDisable(kinds[i].kind);
    running = false;
    return true;
}
