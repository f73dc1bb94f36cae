#include "agent/tracer/nccl/operations.h"

#include "proto/clock.h"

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

static atomic_bool replays_lost, messages_lost;

static struct gp_operation describe(struct gp_nccl_communicator *communicator,
                                    struct nccl_call asked)
{
    const struct function *function = NULL;
    const struct type *type = NULL;
    for (size_t i = 0; asked.function && !function && i < sizeof functions / sizeof *functions; i++)
        function = strcmp(functions[i].name, asked.function) == 0 ? &functions[i] : NULL;
    for (size_t i = 0; asked.type && !type && i < sizeof types / sizeof *types; i++)
        type = strcmp(types[i].name, asked.type) == 0 ? &types[i] : NULL;
    if (!function || !type) {
        GP_NOTICE_ONCE("NCCL's %s of %s is unknown to this gpuprof, and is left out",
                       asked.function ? asked.function : "operation",
                       asked.type ? asked.type : "no type");
        return (struct gp_operation){0};
    }
    int64_t shares = function->counts_one_rank ? communicator->base.definition.size : 1;
    bool rooted = function->op == GP_OP_BROADCAST || function->op == GP_OP_REDUCE;
    struct gp_call call = {
        .start_ns = gp_clock_now(),
        .role = GP_ROLE_ENQUEUE,
        .op = function->op,
        .sequence = GP_NO_SEQUENCE,
        .bytes = (int64_t)asked.count * type->bytes * (shares ? shares : 1),
        .type = gp_tracer_name(type->shown),
        .peer = rooted ? asked.root : 0,
        .flags = shares ? 0 : GP_CALL_SHARE,
    };
    return (struct gp_operation){communicator, call};
}

struct gp_operation gp_operation_of_collective(struct gp_nccl_communicator *communicator,
                                               const struct nccl_collective *collective,
                                               const struct nccl_method *method, int64_t sequence)
{
    struct gp_operation operation =
        describe(communicator, (struct nccl_call){collective->function, collective->count,
                                                  collective->type, .root = collective->root});
    struct gp_call *call = &operation.call;
    call->sequence = sequence;
    call->algorithm = gp_tracer_name(method->algorithm);
    call->protocol = gp_tracer_name(method->protocol);
    if (call->op == GP_OP_BROADCAST || call->op == GP_OP_ALLGATHER)
        call->type = 0; /* NCCL reports these as int8, whatever the caller gave */
    return operation;
}

struct gp_operation gp_operation_of_message(struct gp_nccl_communicator *communicator,
                                            const struct nccl_message *message)
{
    struct gp_operation operation = describe(
        communicator, (struct nccl_call){message->function, message->count, .type = message->type});
    operation.call.peer = message->peer;
    if (!operation.communicator)
        gp_tracer_lose_order(communicator->base.id);
    return operation;
}

static void number(struct gp_call *call, struct gp_nccl_communicator *communicator)
{
    call->sequence = GP_FIRST_OWN_SEQUENCE + communicator->sequences[call->op]++;
}

struct gp_operation gp_operation_of_call(struct gp_nccl_communicator *communicator,
                                         const struct nccl_call *call)
{
    struct gp_operation operation = describe(communicator, *call);
    if (operation.communicator)
        number(&operation.call, communicator);
    return operation;
}

/* NCCL's own numbers stand still during replays, or move on some ranks only. */
static void number_replay(struct gp_call *call, struct gp_nccl_communicator *communicator,
                          int64_t place)
{
    communicator->replays += place == 1;
    call->sequence = communicator->replays - 1;
    call->position = communicator->base.position;
    call->tag = place;
    call->flags |= GP_CALL_REPLAYED | (replays_lost ? GP_CALL_UNORDERED : 0);
}

void gp_operation_record(const struct gp_operation *operation, struct gp_execution *execution)
{
    struct gp_nccl_communicator *communicator = operation->communicator;
    struct gp_call call = operation->call;
    if (execution->replayed || (execution->launch_ns && execution->launch_ns < call.start_ns))
        call.start_ns = execution->launch_ns;
    call.end_ns = call.start_ns;
    call.communicator = gp_tracer_communicator_id(&communicator->base);
    call.correlation = execution->launch;
    call.thread = execution->thread;
    if (call.op == GP_OP_SEND || call.op == GP_OP_RECV) {
        call.flags |= messages_lost ? GP_CALL_UNORDERED : 0;
        gp_tracer_order(&call);
    } else if (execution->replayed) {
        number_replay(&call, communicator, ++execution->collectives);
    } else {
        call.position = communicator->base.position++;
        if (call.sequence == GP_NO_SEQUENCE)
            number(&call, communicator);
        communicator->upcoming[call.op] = call.sequence + 1;
    }
    gp_tracer_call(&call);
}

struct gp_note *gp_operation_pin(const struct gp_operation *operation)
{
    struct gp_nccl_communicator *communicator = operation->communicator;
    struct gp_call call = {.start_ns = gp_clock_now()};
    if (communicator) {
        call = operation->call;
        call.communicator = gp_tracer_communicator_id(&communicator->base);
        call.position = communicator->base.position;
        call.sequence = communicator->upcoming[call.op];
    }
    call.name = gp_tracer_name("an NCCL call");
    return gp_tracer_pin(&call, GP_ROLE_ENQUEUE);
}

void gp_operations_lose_replays(void)
{
    replays_lost = true;
}

void gp_operations_lose_messages(void)
{
    messages_lost = true;
}
