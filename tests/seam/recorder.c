/* Takes the tracer's place in a job, and writes all that CUPTI and NCCL give it, byte for byte, to
 * the tape $TAPE_FOLDER/RANK.jsonl. It shares no code with the tracer. tape.py has the format. */
#include <cupti.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_BYTES = 1 << 20,
    NCCL_EVENT_BYTES = 112,
};

static FILE *tape;

/* `texts` are the offsets of its string pointers, ending with 0. */
static void write_struct(const char *kind, uint64_t context, const uint8_t *data, size_t size,
                         const size_t *texts)
{
    flockfile(tape);
    fprintf(tape, "{\"%s\": \"", kind);
    for (size_t i = 0; i < size; i++)
        fprintf(tape, "%02x", data[i]);
    fprintf(tape, "\", \"context\": %" PRIu64 ", \"texts\": {", context);
    for (const size_t *offset = texts; *offset; offset++) {
        const char *text;
        memcpy(&text, data + *offset, sizeof text);
        fprintf(tape, "%s\"%zu\": \"%s\"", offset == texts ? "" : ", ", *offset, text ? text : "");
    }
    fputs("}}\n", tape);
    funlockfile(tape);
}

static void CUPTIAPI on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = calloc(BUFFER_BYTES, 1);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI on_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t valid_bytes)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    int more = cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS;
    while (more) {
        const CUpti_Activity *one = record;
        more = cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS;
        const uint8_t *end = more ? (uint8_t *)record : buffer + valid_bytes;
        const size_t texts[] = {one->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
                                    ? offsetof(CUpti_ActivityKernel9, name)
                                    : 0,
                                0};
        write_struct("record", 0, (const uint8_t *)one, (size_t)(end - (const uint8_t *)one),
                     texts);
    }
    free(buffer);
}

static void CUPTIAPI on_launch(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *data)
{
    (void)user, (void)domain, (void)id;
    const CUpti_CallbackData *call = data;
    if (call->callbackSite == CUPTI_API_ENTER)
        fprintf(tape, "{\"launch\": %" PRIu32 ", \"kernel\": \"%s\"}\n", call->correlationId,
                call->symbolName);
}

static void finish(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    fflush(tape);
}

int InitializeInjection(void)
{
    char path[4096];
    const char *folder = getenv("TAPE_FOLDER"), *rank = getenv("OMPI_COMM_WORLD_RANK");
    snprintf(path, sizeof path, "%s/%s.jsonl", folder ? folder : ".", rank ? rank : "0");
    tape = fopen(path, "we");
    CUpti_SubscriberHandle subscriber;
    if (!tape || cuptiSubscribe(&subscriber, on_launch, NULL) != CUPTI_SUCCESS)
        abort();
    for (uint32_t id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) {
        const char *name = "";
        cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
        if (name && strstr(name, "cuLaunchKernelEx"))
            cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
    cuptiActivityRegisterCallbacks(on_request, on_complete);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
    atexit(finish);
    return 1;
}

static int init(void **context, uint64_t hash, int *mask, const char *name, int nodes, int size,
                int rank, void *logger)
{
    static char contexts[1024];
    static _Atomic size_t opened;
    (void)name, (void)logger;
    *context = &contexts[opened++ % sizeof contexts];
    *mask = 0x807; /* Group, Coll, P2p and KernelLaunch */
    fprintf(tape,
            "{\"init\": %" PRIuPTR ", \"hash\": %" PRIu64 ", \"nodes\": %d, \"size\": %d, "
            "\"rank\": %d}\n",
            (uintptr_t)*context, hash, nodes, size, rank);
    return 0;
}

static int start(void *context, void **handle, const uint64_t *event)
{
    static const size_t none[] = {0}, collective[] = {32, 72, 88, 96, 0}, message[] = {24, 40, 0};
    *handle = context;
    write_struct("event", (uintptr_t)context, (const uint8_t *)event, NCCL_EVENT_BYTES,
                 *event == 2                                         ? collective
                 : *event == 4 || *event == 0x200 || *event == 0x400 ? message
                                                                     : none);
    return 0;
}

static int ignore(void *handle)
{
    (void)handle;
    return 0;
}

static int ignore_state(void *handle, int state, void *arguments)
{
    (void)handle, (void)state, (void)arguments;
    return 0;
}

const struct {
    const char *name;
    __typeof__(&init) init;
    __typeof__(&start) start;
    __typeof__(&ignore) stop;
    __typeof__(&ignore_state) state;
    __typeof__(&ignore) finalize;
} ncclProfiler_v5 = {"recorder", init, start, ignore, ignore_state, ignore};
