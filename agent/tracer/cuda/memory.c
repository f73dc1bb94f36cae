/* Device memory. CUPTI has records of cudaMalloc and its kin, but none of the virtual memory calls,
 * which NCCL and PyTorch's expandable segments use. So those are followed here: such memory lasts
 * until its handle is released and its last mapping is gone. */
#include <pthread.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/lookup.h"
#include "proto/clock.h"

struct block {
    int64_t bytes, device, holders;
};

struct mapping {
    uint64_t handle, bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gp_lookup blocks = {.value_bytes = sizeof(struct block)};     /* by handle */
static struct gp_lookup mappings = {.value_bytes = sizeof(struct mapping)}; /* by address */

static void note_change(int64_t wall_ns, int64_t device, int64_t bytes, enum gp_memory_kind kind)
{
    gp_tracer_work(&(struct gp_ring_work){wall_ns, wall_ns, bytes, .correlation = kind,
                                          .shape = {GP_RING_MEMORY, .device = (uint32_t)device}});
}

bool gp_memory_take_record(const CUpti_ActivityMemory3 *record, int64_t wanted_until_ns)
{
    bool frees = record->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    if (record->memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE &&
        record->memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_ARRAY)
        return false;
    if ((int64_t)record->timestamp <= wanted_until_ns)
        note_change((int64_t)record->timestamp, record->deviceId,
                    frees ? -(int64_t)record->bytes : (int64_t)record->bytes,
                    record->memoryPoolConfig.memoryPoolType ? GP_MEMORY_POOLED : GP_MEMORY_DIRECT);
    return true;
}

/* The rest need the lock. */

static void note_now(const struct block *block, int64_t sign)
{
    if (gp_tracer_wanted_until() == INT64_MAX)
        note_change(gp_clock_read(CLOCK_REALTIME), block->device, sign * block->bytes,
                    GP_MEMORY_DIRECT);
}

static void create(const cuMemCreate_params *call)
{
    if (call->prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return;
    struct block *block = gp_lookup_get(&blocks, *call->handle);
    if (!block) {
        gp_tracer_drop(GP_LANE_WORK, 1);
        return;
    }
    *block = (struct block){(int64_t)call->size, call->prop->location.id, .holders = 1};
    note_now(block, 1);
}

/* A handle that is not known is another process's, or the host's. */
static void hold(uint64_t handle, int64_t more)
{
    struct block *block = gp_lookup_find(&blocks, handle);
    if (!block || (block->holders += more))
        return;
    note_now(block, -1);
    gp_lookup_remove(&blocks, block);
}

static void map(const cuMemMap_params *call)
{
    struct mapping *mapping = gp_lookup_get(&mappings, call->ptr);
    if (!mapping)
        return;
    *mapping = (struct mapping){call->handle, call->size};
    hold(call->handle, 1);
}

/* One call may undo several mappings that lie side by side. */
static void unmap(const cuMemUnmap_params *call)
{
    struct mapping *mapping;
    for (uint64_t at = call->ptr;
         at - call->ptr < call->size && (mapping = gp_lookup_find(&mappings, at));) {
        at += mapping->bytes;
        hold(mapping->handle, -1);
        gp_lookup_remove(&mappings, mapping);
    }
}

void gp_memory_note_call(enum gp_memory_call which, const void *parameters)
{
    pthread_mutex_lock(&lock);
    if (which == GP_MEMORY_CREATE)
        create(parameters);
    else if (which == GP_MEMORY_MAP)
        map(parameters);
    else if (which == GP_MEMORY_RETAIN)
        hold(*((const cuMemRetainAllocationHandle_params *)parameters)->handle, 1);
    else if (which == GP_MEMORY_UNMAP)
        unmap(parameters);
    else
        hold(((const cuMemRelease_params *)parameters)->handle, -1);
    pthread_mutex_unlock(&lock);
}
