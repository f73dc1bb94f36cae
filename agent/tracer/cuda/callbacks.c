/* CUPTI's subscription, and the driver calls that are watched through it. A watched launch costs
 * the job about 70 ns, so each call is watched only while something needs it. */
#include <pthread.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/gpu.h"
#include "agent/tracer/nccl/plans.h"
#include "proto/clock.h"

/* For a thread to get out of CUPTI, once it is out of our callback. */
#define LEAVING_NS (10 * GP_MS)

/* Seen with CUPTI 13.0: a graph's launch fails if CUPTI is finalized around it. */
#define GRAPH_OBSTACLE "the job uses CUDA graphs, which detaching can break"

enum role {
    UNWATCHED,
    KERNEL_EX, /* the call that NCCL launches with */
    KERNEL,
    MEMORY,
    GRAPH_LAUNCH,
    HOST_FUNCTION,
    HOST_NODE,
    BEGIN_CAPTURE,
    END_CAPTURE,
    INSTANTIATE,
    UPDATE_INSTANCE,
    DESTROY_INSTANCE,
    CREATE_CONTEXT,
    VIRTUAL_MEMORY, /* plus an enum gp_memory_call */
};

enum {
    ALWAYS = 1 << 30,
    MAX_CALLS = 2048,
};

/* By the start of their names, since each CUDA release adds versions of these calls. */
static const struct watch {
    const char *prefix;
    enum role role;
    unsigned needs;
} watches[] = {
    {"cuLaunchKernelEx", KERNEL_EX, GP_NEED_RANGES | GP_NEED_PROOF | GP_NEED_NCCL},
    {"cuLaunchKernel", KERNEL, GP_NEED_RANGES | GP_NEED_PROOF},
    {"cuLaunchCooperativeKernel", KERNEL, GP_NEED_RANGES},
    {"cuMemcpy", MEMORY, GP_NEED_RANGES},
    {"cuMemset", MEMORY, GP_NEED_RANGES},
    {"cuGraphLaunch", GRAPH_LAUNCH, GP_NEED_RANGES | GP_NEED_PROOF | GP_NEED_NCCL},
    {"cuLaunchHostFunc", HOST_FUNCTION, GP_NEED_NCCL},
    {"cuGraphAddHostNode", HOST_NODE, GP_NEED_NCCL},
    {"cuStreamBeginCapture", BEGIN_CAPTURE, ALWAYS},
    {"cuStreamEndCapture", END_CAPTURE, ALWAYS},
    {"cuGraphInstantiate", INSTANTIATE, GP_NEED_NCCL},
    {"cuGraphExecUpdate", UPDATE_INSTANCE, GP_NEED_NCCL},
    {"cuGraphExecDestroy", DESTROY_INSTANCE, GP_NEED_NCCL},
    {"cuCtxCreate", CREATE_CONTEXT, ALWAYS},
    {"cuGreenCtxCreate", CREATE_CONTEXT, ALWAYS},
};

/* By their whole names, since their parameters are read. */
static const struct watch memory_watches[] = {
    {"cuMemCreate", VIRTUAL_MEMORY + GP_MEMORY_CREATE, GP_NEED_MEMORY},
    {"cuMemMap", VIRTUAL_MEMORY + GP_MEMORY_MAP, GP_NEED_MEMORY},
    {"cuMemRetainAllocationHandle", VIRTUAL_MEMORY + GP_MEMORY_RETAIN, GP_NEED_MEMORY},
    {"cuMemUnmap", VIRTUAL_MEMORY + GP_MEMORY_UNMAP, GP_NEED_MEMORY},
    {"cuMemRelease", VIRTUAL_MEMORY + GP_MEMORY_RELEASE, GP_NEED_MEMORY},
};

static const struct watch *calls[MAX_CALLS]; /* by CUPTI's id */
static CUpti_SubscriberHandle subscriber;
static _Atomic bool subscribed;
static _Atomic unsigned needs;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic uint64_t kernels, graphs;
static _Atomic int threads_inside, threads_allocating, captures;
static _Atomic bool nccl_captured;
static _Thread_local uint64_t created_node;
static _Thread_local bool allocating, numbered;

/* Every call whose first argument is read here takes a pointer there. */
static void *first_argument(const CUpti_CallbackData *call)
{
    return *(void *const *)call->functionParams;
}

static bool succeeded(const CUpti_CallbackData *call)
{
    return *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS;
}

static bool is_launch(enum role role)
{
    return role <= KERNEL || role == GRAPH_LAUNCH;
}

static const void *address_of_size(const cuLaunchKernelEx_params *launch)
{
    for (void **pair = launch->extra; pair && (uintptr_t)*pair != CU_LAUNCH_PARAM_END_AS_INT;
         pair += 2)
        if ((uintptr_t)*pair == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            return pair[1];
    return NULL;
}

static void on_nccl_launched(const CUpti_CallbackData *call)
{
    const cuLaunchKernelEx_params *launch = call->functionParams;
    gp_quiet_note_nccl_launch();
    if (!created_node) {
        gp_plans_launch(address_of_size(launch),
                        numbered ? gp_launch_id(call->correlationId, 0) : 0);
        return;
    }
    nccl_captured = true;
    gp_graphs_capture(created_node, gp_plans_capture(address_of_size(launch), call->symbolName));
}

static void on_host_function(const CUpti_CallbackData *call, enum role role)
{
    const cuLaunchHostFunc_params *launch = call->functionParams;
    const cuGraphAddHostNode_params *node = call->functionParams;
    if (role == HOST_FUNCTION)
        gp_plans_announce(launch->userData);
    else if (node->nodeParams)
        gp_plans_announce(node->nodeParams->userData);
}

static void on_launching(const CUpti_CallbackData *call, enum role role)
{
    created_node = 0;
    if (needs & GP_NEED_RANGES && numbered)
        gp_launches_note(call->correlationId);
    if (role == GRAPH_LAUNCH && !numbered)
        gp_plans_lose_track("CUPTI has stopped numbering launches");
    else if (role == GRAPH_LAUNCH)
        gp_graphs_launch(first_argument(call), call->correlationId);
}

static void on_launched(const CUpti_CallbackData *call, enum role role)
{
    if (needs & GP_NEED_PROOF && captures <= 0)
        ++*(role == GRAPH_LAUNCH ? &graphs : &kernels);
    if (role == KERNEL_EX && gp_plans_is_kernel(call->symbolName))
        on_nccl_launched(call);
}

static void begin_capture(void)
{
    gp_quiet_forbid(GRAPH_OBSTACLE);
    captures++;
}

static void set_allocating(bool now)
{
    if (now != allocating)
        threads_allocating += now ? 1 : -1;
    allocating = now;
}

static void on_entry(const CUpti_CallbackData *call, enum role role)
{
    numbered = gp_launches_check(call->correlationId, is_launch(role));
    set_allocating(role >= VIRTUAL_MEMORY);
    if (role <= GRAPH_LAUNCH)
        on_launching(call, role);
    else if (role == HOST_FUNCTION || role == HOST_NODE)
        on_host_function(call, role);
    else if (role == BEGIN_CAPTURE)
        begin_capture();
    else if (role == INSTANTIATE)
        gp_graphs_begin_instance();
    else if (role == DESTROY_INSTANCE)
        gp_graphs_forget_instance(first_argument(call));
    else if (role == CREATE_CONTEXT)
        gp_quiet_forbid("the program makes CUDA contexts of its own");
    else if (role >= VIRTUAL_MEMORY + GP_MEMORY_UNMAP)
        gp_memory_note_call((enum gp_memory_call)(role - VIRTUAL_MEMORY), call->functionParams);
}

static void on_built(const CUpti_CallbackData *call, enum role role)
{
    if (role == INSTANTIATE)
        gp_graphs_end_instance(succeeded(call) ? *(CUgraphExec *)first_argument(call) : NULL);
    else if (succeeded(call) && gp_graphs_forget_instance(first_argument(call)))
        gp_plans_lose_track("the program updated a CUDA graph that holds NCCL kernels");
}

static void on_exit_of(const CUpti_CallbackData *call, enum role role)
{
    set_allocating(false);
    if (is_launch(role) && succeeded(call))
        on_launched(call, role);
    else if (role == END_CAPTURE || (role == BEGIN_CAPTURE && !succeeded(call)))
        captures--;
    else if (role == INSTANTIATE || role == UPDATE_INSTANCE)
        on_built(call, role);
    else if (role >= VIRTUAL_MEMORY && role < VIRTUAL_MEMORY + GP_MEMORY_UNMAP && succeeded(call))
        gp_memory_note_call((enum gp_memory_call)(role - VIRTUAL_MEMORY), call->functionParams);
}

static uint64_t id_of(CUgraphNode node)
{
    uint64_t id = 0;
    gp_cupti.cuptiGetGraphNodeId(node, &id);
    return id;
}

static void on_node(CUpti_CallbackId event, const CUpti_GraphData *graph)
{
    if (event == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
        created_node = id_of(graph->node);
        gp_quiet_forbid(GRAPH_OBSTACLE);
    } else if (event == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED && nccl_captured) {
        gp_graphs_clone_node(id_of(graph->originalNode), id_of(graph->node));
    } else if (nccl_captured) {
        gp_graphs_destroy_node(id_of(graph->node));
    }
}

static void CUPTIAPI on_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    (void)user;
    const CUpti_CallbackData *call = data;
    if (!gp_tracer_active())
        return;
    threads_inside++;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_node(id, ((const CUpti_ResourceData *)data)->resourceDescriptor);
    else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < MAX_CALLS && calls[id])
        (call->callbackSite == CUPTI_API_ENTER ? on_entry : on_exit_of)(call, calls[id]->role);
    threads_inside--;
}

static void find_calls(void)
{
    for (uint32_t id = 1; id < MAX_CALLS; id++) {
        const char *name = NULL;
        if (gp_cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS)
            continue;
        for (size_t i = 0; name && !calls[id] && i < sizeof watches / sizeof *watches; i++)
            if (strncmp(name, watches[i].prefix, strlen(watches[i].prefix)) == 0)
                calls[id] = &watches[i];
        for (size_t i = 0; name && i < sizeof memory_watches / sizeof *memory_watches; i++)
            if (strcmp(name, memory_watches[i].prefix) == 0)
                calls[id] = &memory_watches[i];
    }
}

/* Tells CUPTI of the difference between two sets of needs. */
static void apply(unsigned before, unsigned after)
{
    static const CUpti_CallbackId node_events[] = {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                                                   CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                                                   CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING};
    for (uint32_t id = 1; id < MAX_CALLS; id++)
        if (calls[id] && !(calls[id]->needs & before) != !(calls[id]->needs & after))
            gp_cupti.cuptiEnableCallback((calls[id]->needs & after) != 0, subscriber,
                                         CUPTI_CB_DOMAIN_DRIVER_API, id);
    for (size_t i = 0; i < sizeof node_events / sizeof *node_events; i++)
        if ((after ^ before) & ALWAYS)
            gp_cupti.cuptiEnableCallback(!before, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                         node_events[i]);
}

static bool subscribe(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    subscribed = gp_cupti_check(gp_cupti.cuptiSubscribe(&subscriber, on_callback, NULL),
                                "GPU work is not traced");
    if (subscribed) {
        pthread_once(&once, find_calls);
        apply(0, needs | ALWAYS);
    }
    return subscribed;
}

bool gp_callbacks_subscribe(void)
{
    pthread_mutex_lock(&lock);
    bool ok = subscribe();
    pthread_mutex_unlock(&lock);
    return ok;
}

/* CUPTI walks its subscribers with no lock. A thread that is in a callback while they are replaced
 * crashes, even the one that replaces them. So the callbacks are first turned off, and awaited.
 * Those that tell of an obstacle stay to the last, since any thread in one ends the attempt.
 *
 * A thread that was allocating as its callback was turned off seems to have kept that call's
 * number for all later ones (CUPTI 13.0). So this is the only place that turns those off. */
bool gp_callbacks_resubscribe(void)
{
    if (threads_allocating)
        return false;
    pthread_mutex_lock(&lock);
    apply(needs | ALWAYS, ALWAYS);
    gp_clock_sleep(LEAVING_NS);
    bool empty = !threads_inside;
    gp_clock_sleep(LEAVING_NS);
    apply(ALWAYS, 0);
    bool safe = empty && !threads_inside && !gp_quiet_borrow_obstacle();
    if (safe) {
        gp_cupti.cuptiFinalize();
        gp_launches_restart();
        subscribe();
    } else {
        apply(0, needs | ALWAYS);
    }
    pthread_mutex_unlock(&lock);
    return safe;
}

void gp_callbacks_need(enum gp_need need, bool needed)
{
    if (((needs & need) != 0) == needed)
        return;
    pthread_mutex_lock(&lock);
    unsigned before = needs;
    needs = needed ? before | need : before & ~(unsigned)need;
    if (subscribed)
        apply(before | ALWAYS, needs | ALWAYS);
    pthread_mutex_unlock(&lock);
}

bool gp_callbacks_subscribed(void)
{
    return subscribed;
}

uint64_t gp_callbacks_count_kernels(void)
{
    return kernels;
}

uint64_t gp_callbacks_count_graphs(void)
{
    return graphs;
}

void gp_gpu_follow_nccl(void)
{
    if (gp_tracer_active())
        gp_callbacks_need(GP_NEED_NCCL, true);
}
