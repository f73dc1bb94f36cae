/* A pool of activity buffers. CUPTI asks for them on the job's threads, where finding a spare one
 * is all that happens; they are zeroed on the thread that hands them back. */
#include <pthread.h>
#include <sys/mman.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/lookup.h"
#include "proto/clock.h"

enum {
    KEPT = 8
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *spare[KEPT];
static size_t spare_count;
static struct gp_lookup lent = {.value_bytes = sizeof(uint8_t *)}; /* each by its own address */
static _Atomic int64_t moved_ns;

static uint8_t *allocate(void)
{
    void *buffer =
        mmap(NULL, GP_BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return buffer == MAP_FAILED ? NULL : buffer;
}

uint8_t *gp_buffers_take(void)
{
    pthread_mutex_lock(&lock);
    /* Declining can crash CUPTI before 12.9, so the pool has no limit. */
    uint8_t *buffer = spare_count ? spare[--spare_count] : allocate();
    uint8_t **entry = buffer ? gp_lookup_get(&lent, (uintptr_t)buffer) : NULL;
    if (entry)
        *entry = buffer;
    pthread_mutex_unlock(&lock);
    moved_ns = gp_clock_now();
    return buffer;
}

void gp_buffers_return(uint8_t *buffer)
{
    pthread_mutex_lock(&lock);
    void *entry = gp_lookup_find(&lent, (uintptr_t)buffer);
    if (entry)
        gp_lookup_remove(&lent, entry);
    pthread_mutex_unlock(&lock);
    if (!entry) /* it is another profiler's */
        return;
    moved_ns = gp_clock_now();
    memset(buffer, 0, GP_BUFFER_BYTES);
    pthread_mutex_lock(&lock);
    bool kept = spare_count < KEPT;
    if (kept)
        spare[spare_count++] = buffer;
    pthread_mutex_unlock(&lock);
    if (!kept)
        munmap(buffer, GP_BUFFER_BYTES);
}

size_t gp_buffers_count_lent(void)
{
    pthread_mutex_lock(&lock);
    size_t count = lent.count;
    pthread_mutex_unlock(&lock);
    return count;
}

void gp_buffers_reclaim(void)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        uint8_t **entry = gp_lookup_any(&lent), *buffer = entry ? *entry : NULL;
        pthread_mutex_unlock(&lock);
        if (!buffer)
            return;
        gp_buffers_return(buffer);
    }
}

int64_t gp_buffers_last_moved(void)
{
    return moved_ns;
}
