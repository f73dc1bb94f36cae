/* A user's own NCCL profiler plugin, for versions 2 to 5. It counts collectives, and says how many
 * began and ended when a communicator goes. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

enum {
    EVENT_GROUP = 1,
    EVENT_COLLECTIVE = 2,
};

/* Their addresses are the handles and the context, which must come back unchanged. */
static atomic_int began, ended;
static char group, own_context;

static int init_v2(void **context, int *mask)
{
    *context = &own_context;
    *mask = EVENT_GROUP | EVENT_COLLECTIVE;
    return 0;
}

static int init_v5(void **context, uint64_t hash, int *mask)
{
    (void)hash;
    return init_v2(context, mask);
}

/* The type is 1 byte wide until version 4 and then 8, but the low byte has these two. */
static int start(void *context, void **handle, const uint8_t *type)
{
    *handle = &group;
    if (context == &own_context && *type == EVENT_COLLECTIVE) {
        *handle = &began;
        began++;
    }
    return 0;
}

static int stop(void *handle)
{
    ended += handle == &began;
    return 0;
}

static int state(void)
{
    return 0;
}

static int finalize(void *context)
{
    if (context == &own_context)
        printf("counting plugin: %d began, %d ended\n", began, ended);
    return 0;
}

/* Each function leaves out the trailing parameters that it has no use for. */
#define PLUGIN(version, init_function)                                                             \
    const struct {                                                                                 \
        const char *name;                                                                          \
        __typeof__(&(init_function)) init;                                                         \
        __typeof__(&start) start;                                                                  \
        __typeof__(&stop) stop;                                                                    \
        __typeof__(&state) state;                                                                  \
        __typeof__(&finalize) finalize;                                                            \
    } ncclProfiler_v##version = {"counting", init_function, start, stop, state, finalize}

PLUGIN(2, init_v2);
PLUGIN(3, init_v2);
PLUGIN(4, init_v2);
PLUGIN(5, init_v5);
