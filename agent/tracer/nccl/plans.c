/* As a rule NCCL launches a kernel and then, on the same thread, reports a Group with what it
 * holds. For a kernel that is being captured, that happens once and stands for every replay.
 *
 * But around graphs, and under CUDA_LAUNCH_BLOCKING, a plan with network work is deferred: NCCL
 * first queues a host function, which reports the Group on a driver thread each time the kernel is
 * about to run. That may be before the launch returns, or long after. The three are then joined by
 * address. The host function's argument is NCCL's plan, which holds both the size that the launch
 * points to and the Group's handle. Those addresses are never read. Should a release keep them
 * elsewhere, nothing matches, and the report says that the kernels have no operations. */
#include "agent/tracer/nccl/plans.h"

#include <pthread.h>

#include "agent/tracer/lookup.h"
#include "proto/clock.h"

enum {
    /* In NCCL 2.24 to 2.30 the size is 56 to 64 bytes into a plan, and the handle 176 to 248. */
    SIZE_REACH = 128,
    HANDLE_REACH = 1024,
    MAX_UNLAUNCHED = 256, /* a program's own host functions never get a launch */
    MAX_WAITING = 1 << 16,
};

struct gp_plan {
    uintptr_t address; /* 0 unless it is deferred */
    uint64_t order;    /* of capture */
    size_t references;
    size_t groups_due; /* these keep it too */
    bool launched, described, only_messages;
    struct gp_operation *operations;
    size_t count, capacity;
};

struct waiting {
    struct gp_plan *plan;
    struct gp_execution execution;
};

static atomic_bool started;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gp_lookup deferred = {.value_bytes = sizeof(struct gp_plan *)}; /* by address */
static struct gp_plan *announced[MAX_UNLAUNCHED];
static uint64_t announcements, captures;
static size_t handle_offset; /* 0 until it has been seen */

/* Operations are numbered in the order of their launches, which is the same on all ranks. So a
 * launch waits here until its plan, and those of all before it, have been described. */
static struct waiting *queue;
static size_t queue_head, queue_count;

static _Thread_local struct {
    struct gp_operation expected;
    bool groupless;
    struct gp_execution launch; /* the latest, until a Group claims it */
    struct gp_plan *capture;    /* likewise */
    enum {
        IGNORING,
        RECORDING,
        DESCRIBING
    } group;
    struct gp_plan *plan; /* that the open Group describes */
} self;

bool gp_plans_is_kernel(const char *name)
{
    return name &&
           (strstr(name, "ncclDevKernel") || strstr(name, "ncclKernel") || strstr(name, "ncclSym"));
}

void gp_plans_start(void)
{
    started = true;
}

void gp_plans_check_plugin(void)
{
    if (started)
        return;
    const char *plugin = getenv("NCCL_PROFILER_PLUGIN");
    GP_NOTICE_ONCE(
        "collectives have no sizes, waits or bandwidths: %s. Overlap and load balance "
        "do not need them",
        plugin && strstr(plugin, "gpuprof")
            ? "NCCL did not load gpuprof's plugin, which needs NCCL 2.24 or later"
            : "the program changed NCCL_PROFILER_PLUGIN, so NCCL did not load gpuprof's");
}

void gp_plans_lose_track(const char *cause)
{
    gp_operations_lose_replays();
    gp_operations_lose_messages();
    GP_NOTICE_ONCE("from some point on, collectives in CUDA graphs, sends and receives are not "
                   "matched across ranks: %s",
                   cause);
}

/* The functions from here to the next comment need the lock. */

static struct gp_plan *create(void)
{
    struct gp_plan *plan = calloc(1, sizeof *plan);
    if (plan)
        plan->references = 1;
    else
        gp_plans_lose_track("memory ran out");
    return plan;
}

static void forget_address(struct gp_plan *plan)
{
    if (plan->address)
        gp_lookup_remove(&deferred, gp_lookup_find(&deferred, plan->address));
    plan->address = 0;
    plan->groups_due = 0;
}

static void release(struct gp_plan *plan)
{
    if (!plan || --plan->references || plan->groups_due)
        return;
    forget_address(plan);
    free(plan->operations);
    free(plan);
}

static struct gp_plan *retain(struct gp_plan *plan)
{
    plan->references++;
    return plan;
}

static struct gp_plan *deferred_at(uintptr_t address)
{
    struct gp_plan **entry = gp_lookup_find(&deferred, address);
    return entry ? *entry : NULL;
}

/* The nearest that begins at this address or less than `reach` before it. */
static struct gp_plan *deferred_around(const void *inside, size_t reach)
{
    struct gp_plan *plan = NULL;
    for (size_t offset = 0; inside && deferred.count && !plan && offset < reach; offset += 8)
        plan = deferred_at((uintptr_t)inside - offset);
    return plan;
}

static void append(struct gp_plan *plan, const struct gp_operation *operation)
{
    if (plan->count == plan->capacity) {
        void *larger = realloc(plan->operations, (2 * plan->count + 1) * sizeof *operation);
        if (!larger) {
            gp_plans_lose_track("memory ran out");
            return;
        }
        plan->operations = larger;
        plan->capacity = 2 * plan->count + 1;
    }
    plan->operations[plan->count++] = *operation;
}

static void record_described(void)
{
    /* A plan that has lost its address will never be described. */
    for (; queue_count; queue_count--, queue_head = (queue_head + 1) % MAX_WAITING) {
        struct waiting *first = &queue[queue_head];
        if (!first->plan->described && first->plan->address)
            return;
        for (size_t i = 0; first->plan->described && i < first->plan->count; i++)
            gp_operation_record(&first->plan->operations[i], &first->execution);
        if (!first->plan->described)
            gp_plans_lose_track("NCCL did not say what one of its kernels holds");
        release(first->plan);
    }
    queue_head = 0; /* so that only the pages in use are touched */
}

static void enqueue(struct gp_plan *plan, struct gp_execution execution)
{
    if (queue_count == MAX_WAITING) {
        forget_address(queue[queue_head].plan);
        record_described();
    }
    queue = queue ? queue : calloc(MAX_WAITING, sizeof *queue);
    if (queue)
        queue[(queue_head + queue_count++) % MAX_WAITING] =
            (struct waiting){retain(plan), execution};
    else
        gp_plans_lose_track("memory ran out");
    record_described();
}

static void drop_claims(void)
{
    release(self.capture);
    self.capture = NULL;
    self.launch = (struct gp_execution){0};
}

/* The plan of this thread's launch, with a reference, if it is known before a Group comes. */
static struct gp_plan *plan_of_launch(const void *inside)
{
    struct gp_plan *plan = deferred_around(inside, SIZE_REACH);
    plan = plan && !plan->launched ? retain(plan) : NULL;
    if (self.expected.communicator && (plan || (plan = create()))) {
        append(plan, &self.expected);
        plan->described = true;
    }
    if (plan && self.groupless) /* or all later launches would wait for its Group */
        forget_address(plan);
    gp_plans_expect(NULL);
    if (plan)
        plan->launched = true;
    return plan;
}

static struct gp_plan *plan_of_deferred_group(const void *handle_address)
{
    struct gp_plan *plan = handle_offset ? deferred_at((uintptr_t)handle_address - handle_offset)
                                         : deferred_around(handle_address, HANDLE_REACH);
    if (!plan)
        return NULL;
    handle_offset = (uintptr_t)handle_address - plan->address;
    plan->groups_due -= plan->groups_due > 0;
    return retain(plan);
}

/* Launches. */

static struct gp_execution execution_of(int64_t id, bool replayed)
{
    return (struct gp_execution){id, gp_clock_now(), gp_tracer_thread(), replayed, 0};
}

void gp_plans_announce(const void *argument)
{
    if (!started || !argument)
        return;
    pthread_mutex_lock(&lock);
    drop_claims();
    struct gp_plan *stale = deferred_at((uintptr_t)argument);
    if (stale) { /* NCCL is using its memory again */
        forget_address(retain(stale));
        release(stale);
    }
    struct gp_plan **slot = &announced[announcements++ % MAX_UNLAUNCHED];
    release(*slot);
    *slot = create();
    struct gp_plan **entry = *slot ? gp_lookup_get(&deferred, (uintptr_t)argument) : NULL;
    if (entry) {
        *entry = *slot;
        (*slot)->address = (uintptr_t)argument;
    }
    pthread_mutex_unlock(&lock);
}

void gp_plans_launch(const void *inside, int64_t id)
{
    if (!started)
        return;
    pthread_mutex_lock(&lock);
    drop_claims();
    struct gp_plan *plan = plan_of_launch(inside);
    if (plan)
        enqueue(plan, execution_of(id, false));
    else
        self.launch = execution_of(id, false);
    release(plan);
    pthread_mutex_unlock(&lock);
}

struct gp_plan *gp_plans_capture(const void *inside, const char *kernel)
{
    pthread_mutex_lock(&lock);
    drop_claims();
    struct gp_plan *plan = plan_of_launch(inside);
    if (!plan && (plan = create()))
        self.capture = retain(plan);
    if (plan) {
        plan->order = captures++;
        plan->only_messages = strstr(kernel, "SendRecv") != NULL;
    }
    pthread_mutex_unlock(&lock);
    return plan;
}

struct gp_plan *gp_plan_retain(struct gp_plan *plan)
{
    pthread_mutex_lock(&lock);
    retain(plan);
    pthread_mutex_unlock(&lock);
    return plan;
}

void gp_plan_release(struct gp_plan *plan)
{
    pthread_mutex_lock(&lock);
    release(plan);
    pthread_mutex_unlock(&lock);
}

bool gp_plan_precedes(const struct gp_plan *a, const struct gp_plan *b)
{
    return a->order < b->order;
}

/* Its peers may know what it holds, and count it. */
static void skip_replay(const struct gp_plan *plan)
{
    (plan->only_messages ? gp_operations_lose_messages : gp_operations_lose_replays)();
    GP_NOTICE_ONCE(
        "NCCL did not say what some kernels in CUDA graphs hold (before 2.27, it does so "
        "only for those that use the network), so later %s are not matched across ranks",
        plan->only_messages ? "sends and receives" : "collectives in graphs");
}

void gp_plans_replay(struct gp_plan *plan, int64_t id)
{
    if (!started)
        return;
    pthread_mutex_lock(&lock);
    plan->groups_due += plan->address != 0;
    if (plan->described || plan->address)
        enqueue(plan, execution_of(id, true));
    else
        skip_replay(plan);
    pthread_mutex_unlock(&lock);
}

/* Groups. */

void gp_plans_expect(const struct gp_operation *operation)
{
    self.expected = operation ? *operation : (struct gp_operation){0};
    self.groupless = operation != NULL;
}

bool gp_plans_are_recorded(void)
{
    pthread_mutex_lock(&lock);
    bool recorded = !queue_count;
    pthread_mutex_unlock(&lock);
    return recorded;
}

void gp_plans_begin_group(const void *handle_address)
{
    gp_plans_end_group();
    pthread_mutex_lock(&lock);
    if (self.capture)
        self.plan = retain(self.capture);
    else if (self.launch.launch)
        self.plan = queue_count ? create() : NULL;
    else
        self.plan = plan_of_deferred_group(handle_address);
    self.group = !self.plan ? RECORDING : self.plan->described ? IGNORING : DESCRIBING;
    pthread_mutex_unlock(&lock);
}

void gp_plans_add(const struct gp_operation *operation)
{
    if (operation->communicator && self.group == RECORDING)
        gp_operation_record(operation, &self.launch);
    else if (operation->communicator && self.group == DESCRIBING)
        append(self.plan, operation); /* no other thread reads them until it is described */
}

void gp_plans_end_group(void)
{
    if (self.plan) {
        pthread_mutex_lock(&lock);
        self.plan->described = true;
        if (self.launch.launch)
            enqueue(self.plan, self.launch);
        record_described();
        release(self.plan);
        drop_claims();
        pthread_mutex_unlock(&lock);
    } else if (self.group == RECORDING) {
        self.launch = (struct gp_execution){0};
    }
    self.plan = NULL;
    self.group = IGNORING;
}
