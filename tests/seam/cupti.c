/* A stand-in for CUPTI, which replay.py drives through the seam_ functions. Like the real one, it
 * reports only what has been enabled, and holds a partly filled buffer until it is flushed. */
#include <cupti.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The driver's calls. Their ids are not the real ones, so a client must ask for their names. */
static const char *const names[] = {
    NULL,
    "cuLaunchKernelEx",
    "cuLaunchHostFunc",
    "cuGraphLaunch",
    "cuGraphInstantiateWithFlags",
    "cuGraphExecDestroy",
    "cuGraphExecUpdate_v2",
    "cuStreamBeginCapture_v2",
    "cuStreamEndCapture",
    "cuStreamSynchronize",
    "cuMemCreate",
    "cuMemMap",
    "cuMemMapArrayAsync",
    "cuMemUnmap",
    "cuMemRelease",
    "cuMemRetainAllocationHandle",
};

enum {
    CALLS = sizeof names / sizeof *names,
    SLOT_BYTES = 256, /* for a record of any kind */
};

static CUpti_CallbackFunc on_call;
static CUpti_BuffersCallbackRequestFunc on_request;
static CUpti_BuffersCallbackCompleteFunc on_complete;
static _Atomic bool calls_wanted[CALLS], nodes_wanted, kinds_wanted[CUPTI_ACTIVITY_KIND_COUNT];
static _Atomic bool taken;
static _Atomic int detachments;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *current;
static size_t used;
size_t seam_capacity; /* of the latest buffer */
static _Atomic size_t dropped_records;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    if (on_call)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *subscriber = userdata;
    on_call = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    (void)subscriber;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && cbid < CALLS)
        calls_wanted[cbid] = enable;
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        nodes_wanted = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || !cbid || cbid >= CALLS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = names[cbid];
    return CUPTI_SUCCESS;
}

/* It forgets its client, and the buffer that it holds. */
CUptiResult cuptiFinalize(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < CALLS; i++)
        calls_wanted[i] = false;
    for (size_t i = 0; i < CUPTI_ACTIVITY_KIND_COUNT; i++)
        kinds_wanted[i] = false;
    nodes_wanted = false;
    on_call = NULL;
    current = NULL;
    used = 0;
    detachments++;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

uint32_t seam_version = 130001;

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = seam_version;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
    *nodeId = *(const uint64_t *)node;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_SUCCESS ? "success" : "simulated failure";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    (void)attr;
    return valueSize && value ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    on_request = funcBufferRequested;
    on_complete = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    /* Another client may turn this one on, so it is always delivered. */
    kinds_wanted[kind] = kinds_wanted[CUPTI_ACTIVITY_KIND_SYNCHRONIZATION] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    kinds_wanted[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + SLOT_BYTES : buffer;
    if (next >= buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context, (void)streamId;
    *dropped = dropped_records;
    dropped_records -= *dropped;
    return CUPTI_SUCCESS;
}

static void deliver(void)
{
    if (current)
        on_complete(NULL, 0, current, seam_capacity, used);
    current = NULL;
    used = 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    (void)flag;
    pthread_mutex_lock(&lock);
    deliver();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

/* Whether the client heard of it. */
int seam_call(const char *name, int site, uint32_t correlation, const char *kernel,
              const void *parameters)
{
    CUpti_CallbackData data = {
        .callbackSite = (CUpti_ApiCallbackSite)site,
        .functionParams = parameters,
        .functionReturnValue = &(CUresult){CUDA_SUCCESS},
        .symbolName = kernel,
        .correlationId = correlation,
    };
    for (uint32_t id = 1; id < CALLS; id++)
        if (calls_wanted[id] && strcmp(names[id], name) == 0) {
            on_call(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
            return true;
        }
    return false;
}

/* A graph's node is made, or cloned from an original. */
void seam_node(uint64_t node, uint64_t original)
{
    CUpti_GraphData graph = {.node = (CUgraphNode)&node, .originalNode = (CUgraphNode)&original};
    if (nodes_wanted)
        on_call(NULL, CUPTI_CB_DOMAIN_RESOURCE,
                original ? CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED
                         : CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                &(CUpti_ResourceData){.resourceDescriptor = &graph});
}

/* Another profiler registers its own buffer callbacks. */
void seam_take_records(void)
{
    cuptiActivityFlushAll(0);
    taken = true;
}

int seam_count_detachments(void)
{
    return detachments;
}

void seam_record(const CUpti_Activity *record, size_t size)
{
    if (!kinds_wanted[record->kind] || taken)
        return;
    pthread_mutex_lock(&lock);
    if (!current)
        on_request(&current, &seam_capacity, &(size_t){0});
    for (size_t i = 0; i < SLOT_BYTES; i++)
        if (size > SLOT_BYTES || current[used + i]) /* the client promised zeroed buffers */
            abort();
    memcpy(current + used, record, size);
    used += SLOT_BYTES;
    if (used + SLOT_BYTES > seam_capacity)
        deliver();
    pthread_mutex_unlock(&lock);
}

void seam_drop(size_t records)
{
    dropped_records += records;
}
