/* The NCCL profiler plugin, in versions 2 to 6. NCCL takes the newest that it knows. */
#include "agent/tracer/gpu.h"
#include "agent/tracer/nccl/chain.h"
#include "agent/tracer/nccl/plans.h"
#include "agent/tracer/setup.h"

enum {
    MAX_COMMUNICATORS = 1 << 16,
    WANTED = NCCL_GROUP | NCCL_COLLECTIVE | NCCL_MESSAGE,
    WANTED_FROM_V5 = NCCL_KERNEL_LAUNCH | NCCL_COPY_COLLECTIVE,
};

/* A context is an index and not a pointer, since NCCL may hand over one of another process's. */
static struct context {
    struct gp_nccl_communicator communicator;
    struct gp_chain chain;
    int version;
    int *mask; /* NCCL's, which all its communicators share */
} * _Atomic contexts[MAX_COMMUNICATORS];

static _Thread_local unsigned calls_in_group, broadcasts_in_group;

/* Between a call and its launch NCCL may connect to other ranks, and wait for them without end. */
static _Thread_local struct {
    void *handle; /* of the GroupApi, whose stop is the call's end; NULL if none will come */
    struct gp_note *note;
    bool pinned;
} open_call;

static struct context *context_at(const void *handle)
{
    return contexts[(uintptr_t)handle % MAX_COMMUNICATORS];
}

static void ask_for_events(const struct context *context)
{
    int mask = WANTED | (context->version >= 5 ? WANTED_FROM_V5 : 0) | gp_chain_mask();
    if (__atomic_load_n(context->mask, __ATOMIC_RELAXED) != mask)
        __atomic_store_n(context->mask, mask, __ATOMIC_RELAXED);
}

static void define(struct gp_nccl_communicator *communicator, const struct nccl_opening *opening)
{
    struct gp_ring_communicator *definition = &communicator->base.definition;
    *definition = (struct gp_ring_communicator){
        .hash = opening->hash,
        .library = GP_LIBRARY_NCCL,
        .size = (uint32_t)opening->size,
        .rank = (uint32_t)opening->rank,
        .nodes = (uint32_t)opening->nodes,
    };
    snprintf(definition->name, sizeof definition->name, "%s", opening->name ? opening->name : "");
    gp_tracer_open(&communicator->base);
}

static struct gp_operation task_before_v4(struct context *context, const struct nccl_event *event)
{
    struct gp_nccl_communicator *communicator = &context->communicator;
    const struct nccl_owner *owner = &event->message_v2.owner;
    if (!communicator->base.id)
        define(communicator, &(struct nccl_opening){owner->hash, .rank = event->rank});
    const struct nccl_collective *collective = &event->collective_v3.collective;
    if (event->type.narrow == NCCL_MESSAGE)
        return gp_operation_of_message(communicator, &event->message_v2.message);
    if (context->version == 2) /* its numbers move with replays, but only on some ranks */
        return gp_operation_of_collective(communicator, collective, &event->collective_v2.method,
                                          GP_NO_SEQUENCE);
    return gp_operation_of_collective(communicator, collective, &event->collective_v3.method,
                                      (int64_t)collective->sequence);
}

static void on_task(struct context *context, uint64_t type, const struct nccl_event *event)
{
    const struct nccl_collective *collective = &event->collective_v4.collective;
    struct gp_operation operation;
    if (context->version < 4)
        operation = task_before_v4(context, event);
    else if (type == NCCL_MESSAGE)
        operation = gp_operation_of_message(&context->communicator, &event->message_v4.message);
    else
        operation =
            gp_operation_of_collective(&context->communicator, collective,
                                       &event->collective_v4.method, (int64_t)collective->sequence);
    gp_plans_add(&operation);
}

static void unpin_call(void)
{
    if (open_call.pinned)
        gp_tracer_unpin(open_call.note);
    open_call.pinned = false;
}

/* Only a lone collective that runs at once is sure of its place in the communicator's order. */
static void pin_call(const struct gp_operation *operation, const struct nccl_event *event)
{
    if (!open_call.handle)
        return;
    bool placed = operation->communicator && !event->call.captured && gp_plans_are_recorded();
    unpin_call();
    open_call.note = gp_operation_pin(placed ? operation : &(struct gp_operation){0});
    open_call.pinned = true;
}

/* Kernels on symmetric memory, and broadcasts from NCCL 2.29 on, have no KernelLaunch and no Group.
 * What such a kernel holds is certain only if the program asked for nothing else with it. */
static void on_call(struct context *context, uint64_t type, const struct nccl_event *event)
{
    struct gp_operation operation = {0};
    if (type == NCCL_COLLECTIVE_API)
        operation = gp_operation_of_call(&context->communicator, &event->call);
    broadcasts_in_group += operation.communicator && operation.call.op == GP_OP_BROADCAST;
    if (++calls_in_group > 1)
        operation.communicator = NULL;
    gp_plans_expect(&operation);
    if (calls_in_group <= 2)
        pin_call(&operation, event);
    if (context->version >= 6 && broadcasts_in_group && broadcasts_in_group < calls_in_group)
        GP_NOTICE_ONCE(
            "the job groups broadcasts with other calls, which NCCL 2.29 and 2.30 do not "
            "report. An operation in the same kernel then seems slower than it was");
}

static void on_event(struct context *context, void **handle, uint64_t type,
                     const struct nccl_event *event)
{
    switch (type) {
    case NCCL_GROUP_API:
        calls_in_group = broadcasts_in_group = 0;
        unpin_call();
        break;
    case NCCL_COLLECTIVE_API:
    case NCCL_MESSAGE_API:
        on_call(context, type, event);
        break;
    case NCCL_KERNEL_LAUNCH:
        unpin_call();
        gp_plans_expect(NULL);
        gp_gpu_enter_nccl();
        gp_gpu_leave_nccl();
        break;
    case NCCL_GROUP:
        gp_plans_begin_group((const void *)handle);
        break;
    case NCCL_COLLECTIVE:
    case NCCL_MESSAGE:
        on_task(context, type, event);
        break;
    case NCCL_COPY_COLLECTIVE:
        GP_NOTICE_ONCE("some collectives ran on copy engines, and appear only as copies");
        break;
    default:
        break;
    }
}

static int start(void *index, void **handle, const struct nccl_event *event)
{
    struct context *context = context_at(index);
    *handle = NULL;
    if (!context)
        return 0;
    uint64_t type = context->version < 5 ? event->type.narrow : event->type.wide;
    if (gp_tracer_active())
        on_event(context, handle, type, event);
    gp_chain_start(&context->chain, handle, type, event);
    if (type == NCCL_GROUP_API)
        open_call.handle = *handle;
    ask_for_events(context);
    return 0;
}

/* All of a Group's operations start before anything stops. */
static int stop(void *handle)
{
    if (gp_tracer_active())
        gp_plans_end_group();
    if (handle == open_call.handle)
        unpin_call();
    gp_chain_stop(handle);
    return 0;
}

static int state(void *handle, int new_state, void *arguments)
{
    gp_chain_state(handle, new_state, arguments);
    return 0;
}

static int finalize(void *index)
{
    struct context *context = context_at(index);
    if (context)
        gp_chain_close(&context->chain);
    return 0;
}

/* Always succeeds: NCCL's handling of a failure differs between releases. */
static int init(int version, void **index, int *mask, const struct nccl_opening *opening,
                const void *caller)
{
    static _Atomic uintptr_t opened;
    uintptr_t number = ++opened;
    bool traced = gp_tracer_attach();
    struct context *context = number < MAX_COMMUNICATORS ? calloc(1, sizeof *context) : NULL;
    *index = NULL;
    if (!context) {
        GP_NOTICE_ONCE("NCCL communicators after the first %zu are not traced", number - 1);
        return 0;
    }
    gp_setup_send_nccl(caller);
    if (traced && version >= 4)
        define(&context->communicator, opening);
    context->chain = gp_chain_open(version, opening);
    context->version = version;
    context->mask = mask;
    contexts[number] = context;
    memcpy((void *)index, &number, sizeof number);
    ask_for_events(context);
    gp_plans_start();
    gp_gpu_follow_nccl();
    return 0;
}

#define CALLER __builtin_return_address(0)

static int init_v2(void **index, int *mask)
{
    return init(2, index, mask, &(struct nccl_opening){0}, CALLER);
}

static int init_v3(void **index, int *mask)
{
    return init(3, index, mask, &(struct nccl_opening){0}, CALLER);
}

static int init_v4(void **index, int *mask, const char *name, uint64_t hash, int nodes, int size,
                   int rank, void *logger)
{
    return init(4, index, mask, &(struct nccl_opening){hash, name, nodes, size, rank, logger},
                CALLER);
}

static int init_v5(void **index, uint64_t hash, int *mask, const char *name, int nodes, int size,
                   int rank, void *logger)
{
    return init(5, index, mask, &(struct nccl_opening){hash, name, nodes, size, rank, logger},
                CALLER);
}

static int init_v6(void **index, uint64_t hash, int *mask, const char *name, int nodes, int size,
                   int rank, void *logger)
{
    return init(6, index, mask, &(struct nccl_opening){hash, name, nodes, size, rank, logger},
                CALLER);
}

#define PLUGIN(version, form)                                                                      \
    GP_EXPORT const struct nccl_plugin ncclProfiler_v##version = {                                 \
        "gpuprof", {.form = init_v##version}, start, stop, state, finalize}

PLUGIN(2, v2);
PLUGIN(3, v2);
PLUGIN(4, v4);
PLUGIN(5, v5);
PLUGIN(6, v5);
