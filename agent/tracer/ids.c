/* The numbers that stand for names, communicators and the order of messages. */
#include <pthread.h>

#include "agent/tracer/lookup.h"
#include "agent/tracer/tracer.h"
#include "proto/hash.h"

enum {
    MAX_LABELS = 1 << 16
};

/* A new name takes one from *allowance. */
static uint32_t intern(const char *text, size_t length, size_t *allowance)
{
    /* Keyed by content: CUPTI may reuse a name's address once its module is unloaded. */
    static struct gp_lookup names = {.value_bytes = sizeof(uint64_t)};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint32_t defined;
    if (!gp_tracer_active())
        return 0;
    uint64_t key = gp_hash_bytes(0, text, length);

    pthread_mutex_lock(&lock);
    uint64_t *id = *allowance ? gp_lookup_get(&names, key) : gp_lookup_find(&names, key);
    if (id && !*id && *allowance && gp_tracer_define(GP_DEFINE_NAME, defined + 1, text, length)) {
        *id = ++defined;
        --*allowance;
    }
    uint32_t result = id ? (uint32_t)*id : 0;
    pthread_mutex_unlock(&lock);
    return result;
}

uint32_t gp_tracer_name(const char *text)
{
    static size_t allowance = SIZE_MAX;
    return text ? intern(text, strnlen(text, GP_RING_MAX_TEXT_BYTES), &allowance) : 0;
}

uint32_t gp_tracer_label(const char *text, size_t length)
{
    static size_t allowance = MAX_LABELS;
    return intern(text, length, &allowance);
}

void gp_tracer_open(struct gp_tracer_communicator *communicator)
{
    static _Atomic uint32_t opened;
    communicator->id = ++opened;
    gp_tracer_communicator_id(communicator);
}

uint32_t gp_tracer_communicator_id(struct gp_tracer_communicator *communicator)
{
    if (!communicator->defined)
        communicator->defined =
            gp_tracer_define(GP_DEFINE_COMMUNICATOR, communicator->id, &communicator->definition,
                             sizeof communicator->definition);
    return communicator->defined ? communicator->id : 0;
}

static pthread_mutex_t order_lock = PTHREAD_MUTEX_INITIALIZER;
static struct gp_lookup counts = {.value_bytes = sizeof(int64_t)};
static struct gp_lookup unordered = {.value_bytes = 0};

void gp_tracer_order(struct gp_call *message)
{
    const int64_t channel[] = {message->communicator, message->op, message->peer, message->tag};
    pthread_mutex_lock(&order_lock);
    int64_t *count = gp_lookup_find(&unordered, (uint64_t)message->communicator)
                         ? NULL
                         : gp_lookup_get(&counts, gp_hash_bytes(0, channel, sizeof channel));
    if (count)
        message->sequence = (*count)++;
    else
        message->flags |= GP_CALL_UNORDERED;
    pthread_mutex_unlock(&order_lock);
}

void gp_tracer_lose_order(int64_t communicator)
{
    pthread_mutex_lock(&order_lock);
    gp_lookup_get(&unordered, (uint64_t)communicator);
    pthread_mutex_unlock(&order_lock);
}
