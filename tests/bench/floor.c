/* The least that a CUPTI tracer can cost: it asks for the activities that gpuprof does, and throws
 * the records away unread. It has no subscription, no callback on launches and no timer. Buffers
 * are zeroed and reused off the job's threads, so that a slow floor does not flatter anyone. */
#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (call) {                                                                                \
            fprintf(stderr, "floor: %s failed\n", #call);                                          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

enum {
    BUFFER_BYTES = 1 << 20,
    PREPARED = 4,
    KEPT = 1024,
};

/* The benchmark reads this, to see that CUPTI was at work. */
atomic_llong floor_bytes;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *spare[KEPT];
static size_t spare_count;

static uint8_t *allocate(void)
{
    uint8_t *buffer = calloc(1, BUFFER_BYTES);
    CHECK(!buffer);
    return buffer;
}

static void CUPTIAPI on_requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
    pthread_mutex_lock(&lock);
    *buffer = spare_count ? spare[--spare_count] : allocate();
    pthread_mutex_unlock(&lock);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI on_completed(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                  size_t valid_bytes)
{
    (void)context, (void)stream;
    floor_bytes += (long long)valid_bytes;
    memset(buffer, 0, size);
    pthread_mutex_lock(&lock);
    CHECK(spare_count == KEPT);
    spare[spare_count++] = buffer;
    pthread_mutex_unlock(&lock);
}

int InitializeInjection(void)
{
    while (spare_count < PREPARED)
        spare[spare_count++] = allocate();
    CHECK(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                                    &(size_t){sizeof(uint8_t)}, &(uint8_t){1}));
    CHECK(cuptiActivityRegisterCallbacks(on_requested, on_completed));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2));
    return 1;
}
