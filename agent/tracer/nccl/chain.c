#include "agent/tracer/nccl/chain.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <strings.h>

#include "agent/tracer/tracer.h"

enum {
    BELOW_TASKS = NCCL_PROXY_OP | NCCL_PROXY_STEP | NCCL_KERNEL_CHANNEL | NCCL_NETWORK,
    TASKS = NCCL_COLLECTIVE | NCCL_MESSAGE,
};

static const struct nccl_plugin *_Atomic plugin;
static int spoken, understood; /* NCCL's version, and the plugin's */
static int mask;               /* the plugin may keep its address, and change it at any time */
static char no_handle;

/* As NCCL looks for it. */
static void *open_library(const char *name)
{
    char suffixed[PATH_MAX];
    void *library = dlopen(name ? name : "libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL);
    if (library || !name || strchr(name, '/'))
        return library;
    snprintf(suffixed, sizeof suffixed, "libnccl-profiler-%s.so", name);
    return dlopen(suffixed, RTLD_NOW | RTLD_LOCAL);
}

static const struct nccl_plugin *find_table(void *library)
{
    /* From version 4 on, each only adds to the one before. */
    for (understood = spoken; understood == spoken || understood >= 4; understood--) {
        char symbol[32];
        snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", understood);
        const struct nccl_plugin *table = dlsym(library, symbol);
        if (table)
            return table;
    }
    return NULL;
}

static void load(void)
{
    const char *name = getenv(GP_RING_PLUGIN_VARIABLE);
    name = name && *name ? name : NULL;
    if (name && strcasecmp(name, "none") == 0)
        return;
    void *library = open_library(name);
    const struct nccl_plugin *table = library ? find_table(library) : NULL;
    if (table && table->name && strcmp(table->name, "gpuprof") == 0)
        return;
    if (!library && name)
        gp_tracer_notice("the NCCL profiler plugin %s is not loaded: %s", name, dlerror());
    else if (library && !table)
        gp_tracer_notice("the NCCL profiler plugin %s is not loaded: to run beside gpuprof's, it "
                         "needs version %d of NCCL's interface",
                         name ? name : "libnccl-profiler.so", spoken);
    else if (table)
        gp_tracer_notice("the NCCL profiler plugin %s runs beside gpuprof's, so its cost is part "
                         "of these figures",
                         name ? name : "libnccl-profiler.so");
    plugin = table;
}

static int init(void **context, const struct nccl_opening *o)
{
    if (understood >= 5)
        return plugin->init.v5(context, o->hash, &mask, o->name, o->nodes, o->size, o->rank,
                               o->logger);
    if (understood == 4)
        return plugin->init.v4(context, &mask, o->name, o->hash, o->nodes, o->size, o->rank,
                               o->logger);
    return plugin->init.v2(context, &mask);
}

struct gp_chain gp_chain_open(int version, const struct nccl_opening *opening)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!spoken) {
        spoken = version;
        load();
    }
    pthread_mutex_unlock(&lock);
    struct gp_chain chain = {0};
    chain.open = plugin && version == spoken && init(&chain.context, opening) == 0;
    return chain;
}

void gp_chain_close(struct gp_chain *chain)
{
    if (chain->open && chain->context)
        plugin->finalize(chain->context);
    chain->open = false;
}

int gp_chain_mask(void)
{
    return __atomic_load_n(&mask, __ATOMIC_RELAXED);
}

/* Asking for an event is asking for its ancestors too. */
static bool is_wanted(uint64_t type)
{
    static const struct {
        int type, asked_by;
    } ours[] = {
        {NCCL_GROUP, TASKS | BELOW_TASKS},
        {NCCL_COLLECTIVE, BELOW_TASKS},
        {NCCL_MESSAGE, BELOW_TASKS},
        {NCCL_GROUP_API, NCCL_GROUP | TASKS | BELOW_TASKS | NCCL_COLLECTIVE_API | NCCL_MESSAGE_API |
                             NCCL_KERNEL_LAUNCH},
        {NCCL_COLLECTIVE_API, NCCL_COLLECTIVE | BELOW_TASKS},
        {NCCL_MESSAGE_API, NCCL_MESSAGE | BELOW_TASKS},
        {NCCL_KERNEL_LAUNCH, 0},
        {NCCL_COPY_COLLECTIVE, NCCL_COPY_COLLECTIVE << 1 | NCCL_COPY_COLLECTIVE << 2},
    };
    if (type >= (understood < 5 ? NCCL_GROUP_API : understood < 6 ? NCCL_COPY_COLLECTIVE : INT_MAX))
        return false;
    int asked = gp_chain_mask();
    if (understood == 2 && asked & NCCL_COLLECTIVE)
        asked |= NCCL_MESSAGE;
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (type == (uint64_t)ours[i].type)
            return asked & (ours[i].type | ours[i].asked_by);
    return true; /* it came for this plugin's sake alone */
}

/* It must not see the handle that stood in for its own. */
static void start_task(void *context, void **handle, uint64_t type, const struct nccl_event *event)
{
    struct nccl_event own = {0};
    if (spoken < 5) {
        if (event->parent != &no_handle)
            plugin->start(context, handle, event);
        return;
    }
    memcpy(&own, event, offsetof(struct nccl_event, collective_v4) + sizeof own.collective_v4);
    void **group = type == NCCL_COLLECTIVE ? &own.collective_v4.group : &own.message_v4.group;
    *group = *group == &no_handle ? NULL : *group;
    own.parent = understood < 5 ? *group : own.parent;
    plugin->start(context, handle, &own);
}

void gp_chain_start(const struct gp_chain *chain, void **handle, uint64_t type,
                    const struct nccl_event *event)
{
    *handle = NULL;
    if (chain->open && is_wanted(type)) {
        if (type & TASKS)
            start_task(chain->context, handle, type, event);
        else
            plugin->start(chain->context, handle, event);
    }
    /* A plugin would be given that of a GroupApi as the parent of its own events. */
    if (!*handle && (type == NCCL_GROUP || (type == NCCL_GROUP_API && !plugin)))
        *handle = &no_handle;
}

void gp_chain_stop(void *handle)
{
    if (plugin && handle != &no_handle)
        plugin->stop(handle);
}

void gp_chain_state(void *handle, int state, void *arguments)
{
    if (plugin && handle != &no_handle)
        plugin->state(handle, state, arguments);
}
