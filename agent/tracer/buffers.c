/* A pool of activity buffers. CUPTI asks for them on the job's threads, where a pop from this
 * stack is all that happens; they are zeroed on the thread that hands them back. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/tracer/gpu.h"

enum {
    PREPARED = 4,
    KEPT = 16,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *spare[KEPT];
static size_t spare_count;

static uint8_t *allocate(void)
{
    void *buffer =
        mmap(NULL, GP_BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return buffer == MAP_FAILED ? NULL : buffer;
}

void gp_buffers_prepare(void)
{
    for (int i = 0; i < PREPARED; i++)
        gp_buffers_return(allocate());
}

uint8_t *gp_buffers_take(void)
{
    pthread_mutex_lock(&lock);
    uint8_t *buffer = spare_count ? spare[--spare_count] : NULL;
    pthread_mutex_unlock(&lock);
    return buffer ? buffer : allocate(); /* declining can crash CUPTI before 12.9 */
}

void gp_buffers_return(uint8_t *buffer)
{
    if (!buffer)
        return;
    memset(buffer, 0, GP_BUFFER_BYTES);
    pthread_mutex_lock(&lock);
    if (spare_count < KEPT) {
        spare[spare_count++] = buffer;
        buffer = NULL;
    }
    pthread_mutex_unlock(&lock);
    if (buffer)
        munmap(buffer, GP_BUFFER_BYTES);
}
