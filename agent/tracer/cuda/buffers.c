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

struct loan {
    uint8_t *buffer;
    size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *spare[KEPT];
static size_t spare_count;
static struct gp_lookup lent = {.value_bytes = sizeof(struct loan)}; /* each by its own address */
static _Atomic int64_t moved_ns;
static struct gp_pace pace;

static uint8_t *allocate(void)
{
    void *buffer =
        mmap(NULL, GP_PACE_MOST_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return buffer == MAP_FAILED ? NULL : buffer;
}

uint8_t *gp_buffers_take(size_t *size)
{
    moved_ns = gp_clock_now();
    pthread_mutex_lock(&lock);
    /* Declining can crash CUPTI before 12.9, so the pool has no limit. */
    uint8_t *buffer = spare_count ? spare[--spare_count] : allocate();
    struct loan *loan = buffer ? gp_lookup_get(&lent, (uintptr_t)buffer) : NULL;
    *size = buffer ? gp_pace_choose_size(&pace, moved_ns) : 0;
    if (loan)
        *loan = (struct loan){buffer, *size};
    pthread_mutex_unlock(&lock);
    return buffer;
}

void gp_buffers_return(uint8_t *buffer, size_t filled_bytes, const struct gp_pace_span *span)
{
    pthread_mutex_lock(&lock);
    struct loan *loan = gp_lookup_find(&lent, (uintptr_t)buffer);
    size_t size = loan ? loan->size : 0;
    if (loan)
        gp_lookup_remove(&lent, loan);
    gp_pace_add_buffer(&pace, span, filled_bytes);
    pthread_mutex_unlock(&lock);
    if (!size) /* it is another profiler's */
        return;
    moved_ns = gp_clock_now();
    memset(buffer, 0, size);
    pthread_mutex_lock(&lock);
    bool kept = spare_count < KEPT;
    if (kept)
        spare[spare_count++] = buffer;
    pthread_mutex_unlock(&lock);
    if (!kept)
        munmap(buffer, GP_PACE_MOST_BYTES);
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
        const struct loan *loan = gp_lookup_any(&lent);
        uint8_t *buffer = loan ? loan->buffer : NULL;
        pthread_mutex_unlock(&lock);
        if (!buffer)
            return;
        gp_buffers_return(buffer, 0, &(struct gp_pace_span){0});
    }
}

int64_t gp_buffers_last_moved(void)
{
    return moved_ns;
}
