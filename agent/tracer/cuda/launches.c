#include <pthread.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "proto/clock.h"

/* An id is, from the low end: CUPTI's number, the attachment, and the node. */
enum {
    ATTACHMENT_SHIFT = 32,
    NODE_SHIFT = 45,
    NODE_LIMIT = 1 << 17,
};

/* Far more than are launched before CUPTI delivers them, unless a kernel hangs. */
enum {
    LOG_ENTRIES = 1 << 17
};

static _Atomic uint32_t attachment;
static _Atomic int64_t repeated_id;

/* The latest launches, in order of their numbers. Its pages are touched only once it is used. */
static struct entry {
    uint32_t correlation, thread;
    int64_t launch_ns;
} entries[LOG_ENTRIES];
static _Atomic uint64_t noted;
static uint64_t next_found; /* records come mostly in order */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int64_t gp_launch_id(uint32_t correlation, uint64_t node)
{
    /* A node's id is its graph's and its own number. Those of one graph stay apart. */
    uint64_t place = node ? 1 + ((uint32_t)node + (node >> 32) * 40503) % (NODE_LIMIT - 1) : 0;
    uint64_t attached = attachment % (1U << (NODE_SHIFT - ATTACHMENT_SHIFT));
    return (int64_t)(place << NODE_SHIFT | attached << ATTACHMENT_SHIFT | correlation);
}

bool gp_launches_check(uint32_t correlation, bool launches)
{
    static _Thread_local int64_t latest_id;
    int64_t id = gp_launch_id(correlation, 0);
    bool repeats = launches && correlation && id == latest_id;
    latest_id = correlation ? id : latest_id;
    if (repeats) {
        repeated_id = id;
        GP_NOTICE_ONCE("CUPTI stopped numbering the launches of a thread. Its kernels are timed, "
                       "but tied to no collective and no range");
    }
    return !repeats;
}

void gp_launches_restart(void)
{
    pthread_mutex_lock(&lock);
    attachment++;
    noted = next_found = 0;
    pthread_mutex_unlock(&lock);
}

static struct entry *entry_at(uint64_t index)
{
    return &entries[index % LOG_ENTRIES];
}

/* The numbers wrap around. */
static bool precedes(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

static uint64_t oldest(void)
{
    return noted > LOG_ENTRIES ? noted - LOG_ENTRIES : 0;
}

void gp_launches_note(uint32_t correlation)
{
    struct entry entry = {correlation, gp_tracer_thread(), gp_clock_now()};
    pthread_mutex_lock(&lock);
    uint64_t index = noted++;
    for (; index > oldest() && precedes(correlation, entry_at(index - 1)->correlation); index--)
        *entry_at(index) = *entry_at(index - 1);
    *entry_at(index) = entry;
    pthread_mutex_unlock(&lock);
}

static uint64_t search(uint32_t correlation)
{
    uint64_t low = oldest(), high = noted;
    if (next_found >= low && next_found < high && entry_at(next_found)->correlation == correlation)
        return next_found;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (precedes(entry_at(middle)->correlation, correlation))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void gp_launches_attribute(uint32_t correlation, struct gp_ring_work *work)
{
    if (!noted || gp_launch_id(correlation, 0) == repeated_id)
        return;
    pthread_mutex_lock(&lock);
    uint64_t index = search(correlation);
    if (index < noted && entry_at(index)->correlation == correlation) {
        work->launch_ns = entry_at(index)->launch_ns;
        work->thread = entry_at(index)->thread;
        next_found = index + 1;
    }
    pthread_mutex_unlock(&lock);
}
