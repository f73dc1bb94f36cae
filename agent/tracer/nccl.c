/* The NCCL profiler plugin, versions 4 (NCCL 2.27) and 5 (2.28 and later).
 *
 * NCCL launches a kernel and then, on the same thread, reports a Group with the operations that
 * the kernel holds. So the thread's latest launch, claimed as the Group starts, is their kernel. */
#include "agent/tracer/gpu.h"
#include "agent/tracer/tracer.h"
#include "proto/clock.h"

/* NCCL installs no header for its plugin interface. These are the parts in use. */

enum {
    EVENT_GROUP = 1,
    EVENT_COLLECTIVE = 2,
    EVENT_MESSAGE = 4,
};

struct collective_event {
    uint64_t sequence;
    const char *function;
    const void *send_buffer, *receive_buffer;
    size_t count;
    int root;
    const char *type;
    uint8_t channels, warps;
    const char *algorithm, *protocol;
};

struct message_event {
    const char *function;
    const void *buffer;
    const char *type;
    size_t count;
    int peer;
};

struct event {
    union {
        uint8_t v4;
        uint64_t v5;
    } type;
    void *parent;
    int rank;
    union {
        struct collective_event collective;
        struct message_event message;
    };
};

_Static_assert(offsetof(struct event, collective.protocol) == 96, "NCCL's layout");
_Static_assert(offsetof(struct event, message.peer) == 56, "NCCL's layout");

#define PLUGIN(init_function)                                                                      \
    const struct {                                                                                 \
        const char *name;                                                                          \
        __typeof__(&(init_function)) init;                                                         \
        int (*start)(void *context, void **handle, const struct event *event);                     \
        int (*stop)(void *handle);                                                                 \
        int (*state)(void *handle, int state, void *arguments);                                    \
        int (*finalize)(void *context);                                                            \
    }

static const struct function {
    const char *name;
    enum gp_op op;
    bool counts_one_rank; /* its count is one rank's share of the larger buffer */
} functions[] = {
    {"AllReduce", GP_OP_ALLREDUCE, false},
    {"AllGather", GP_OP_ALLGATHER, true},
    {"ReduceScatter", GP_OP_REDUCESCATTER, true},
    {"Broadcast", GP_OP_BROADCAST, false},
    {"Reduce", GP_OP_REDUCE, false},
    {"Send", GP_OP_SEND, false},
    {"Recv", GP_OP_RECV, false},
};

static const struct type {
    const char *name, *shown;
    int64_t bytes;
} types[] = {
    {"ncclFloat32", "float32", 4},
    {"ncclBfloat16", "bfloat16", 2},
    {"ncclFloat16", "float16", 2},
    {"ncclInt8", "int8", 1},
    {"ncclFloat64", "float64", 8},
    {"ncclInt32", "int32", 4},
    {"ncclUint32", "uint32", 4},
    {"ncclInt64", "int64", 8},
    {"ncclUint64", "uint64", 8},
    {"ncclFloat8e4m3", "float8e4m3", 1},
    {"ncclFloat8e5m2", "float8e5m2", 1},
    {"ncclUint8", "uint8", 1},
    {"Unknown", "uint8", 1}, /* NCCL has no name for this one type */
};

static _Thread_local uint32_t group_launch;

/* Fills in what collectives and messages share. False, with a notice, for one that is new to us:
 * a guess at its size would become a wrong bandwidth. */
static bool describe(struct gp_call *call, struct gp_tracer_communicator *communicator,
                     const char *function_name, const char *type_name, size_t count)
{
    const struct function *function = NULL;
    const struct type *type = NULL;
    for (size_t i = 0; function_name && !function && i < sizeof functions / sizeof *functions; i++)
        function = strcmp(functions[i].name, function_name) == 0 ? &functions[i] : NULL;
    for (size_t i = 0; type_name && !type && i < sizeof types / sizeof *types; i++)
        type = strcmp(types[i].name, type_name) == 0 ? &types[i] : NULL;
    if (!function || !type) {
        static atomic_flag told = ATOMIC_FLAG_INIT;
        if (!atomic_flag_test_and_set(&told))
            gp_tracer_notice("NCCL's %s of %s is unknown to this gpuprof, and is left out",
                             function_name ? function_name : "operation",
                             type_name ? type_name : "no type");
        return false;
    }
    int64_t now = gp_clock_now();
    *call = (struct gp_call){
        .start_ns = now,
        .end_ns = now,
        .role = GP_ROLE_ENQUEUE,
        .op = function->op,
        .communicator = gp_tracer_communicator_id(communicator),
        .bytes = (int64_t)count * type->bytes *
                 (function->counts_one_rank ? communicator->definition.size : 1),
        .type = gp_tracer_name(type->shown),
        .correlation = group_launch,
        .thread = gp_tracer_thread(),
    };
    return true;
}

static void on_collective(struct gp_tracer_communicator *communicator,
                          const struct collective_event *event)
{
    struct gp_call call;
    int64_t position = communicator->position++;
    if (!describe(&call, communicator, event->function, event->type, event->count))
        return;
    call.position = position;
    call.sequence = (int64_t)event->sequence;
    call.algorithm = gp_tracer_name(event->algorithm);
    call.protocol = gp_tracer_name(event->protocol);
    if (call.op == GP_OP_BROADCAST || call.op == GP_OP_REDUCE)
        call.peer = event->root;
    if (call.op == GP_OP_BROADCAST || call.op == GP_OP_ALLGATHER)
        call.type = 0; /* NCCL reports these as int8, whatever the caller gave */
    gp_tracer_call(&call);
}

static void on_message(struct gp_tracer_communicator *communicator,
                       const struct message_event *event)
{
    struct gp_call call;
    if (!describe(&call, communicator, event->function, event->type, event->count)) {
        gp_tracer_lose_order(communicator->id);
        return;
    }
    call.peer = event->peer;
    gp_tracer_order(&call);
    gp_tracer_call(&call);
}

static int on_event(void *context, void **handle, uint64_t type, const struct event *event)
{
    /* Without a handle for a Group, NCCL 2.27 would not report its contents. For the others, no
     * handle spares us the call at their end. */
    *handle = type == EVENT_GROUP ? context : NULL;
    if (!context || !gp_tracer_active())
        return 0;
    if (type == EVENT_GROUP)
        group_launch = gp_cupti_claim_launch();
    else if (type == EVENT_COLLECTIVE)
        on_collective(context, &event->collective);
    else if (type == EVENT_MESSAGE)
        on_message(context, &event->message);
    return 0;
}

static int start_v4(void *context, void **handle, const struct event *event)
{
    return on_event(context, handle, event->type.v4, event);
}

static int start_v5(void *context, void **handle, const struct event *event)
{
    return on_event(context, handle, event->type.v5, event);
}

/* Always succeeds: NCCL's handling of a failure differs between releases. */
static int init_v5(void **context, uint64_t hash, int *mask, const char *name, int nodes, int size,
                   int rank, void *logger)
{
    (void)logger;
    struct gp_tracer_communicator *communicator =
        gp_tracer_attach() ? calloc(1, sizeof *communicator) : NULL;
    *context = communicator;
    if (!communicator)
        return 0;
    communicator->definition = (struct gp_ring_communicator){
        .hash = hash,
        .library = GP_LIBRARY_NCCL,
        .size = (uint32_t)size,
        .rank = (uint32_t)rank,
        .nodes = (uint32_t)nodes,
    };
    snprintf(communicator->definition.name, sizeof communicator->definition.name, "%s",
             name ? name : "");
    gp_tracer_open(communicator);
    *mask = EVENT_GROUP | EVENT_COLLECTIVE | EVENT_MESSAGE;
    return 0;
}

static int init_v4(void **context, int *mask, const char *name, uint64_t hash, int nodes, int size,
                   int rank, void *logger)
{
    return init_v5(context, hash, mask, name, nodes, size, rank, logger);
}

static int stop(void *handle)
{
    (void)handle;
    return 0;
}

static int state(void *handle, int new_state, void *arguments)
{
    (void)handle, (void)new_state, (void)arguments;
    return 0;
}

static int finalize(void *context)
{
    free(context);
    return 0;
}

GP_EXPORT PLUGIN(init_v4) ncclProfiler_v4 = {"gpuprof", init_v4, start_v4, stop, state, finalize};
GP_EXPORT PLUGIN(init_v5) ncclProfiler_v5 = {"gpuprof", init_v5, start_v5, stop, state, finalize};
