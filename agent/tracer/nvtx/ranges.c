/* Ranges alone do not make a process a rank, so they are recorded only once CUDA, NCCL or MPI has
 * joined it to the agent. One that is open by then still counts. */
#include "agent/tracer/nvtx/ranges.h"

#include <pthread.h>

#include "agent/tracer/gpu.h"
#include "agent/tracer/lookup.h"
#include "proto/clock.h"
#include "proto/hash.h"
#include "proto/numbered.h"

enum {
    MAX_DEPTH = 64,
    MAX_TEXT_BYTES = 1024,
};

struct open_range {
    int64_t start_ns;
    int64_t number;
    struct gp_nvtx_label *domain;
    char *early_text; /* owned; only if it began before the process joined */
    uint32_t name, thread;
};

static _Thread_local struct open_range stack[MAX_DEPTH];
static _Thread_local int depth; /* may pass MAX_DEPTH */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gp_lookup labels = {.value_bytes = sizeof(struct gp_nvtx_label *)};
static struct gp_lookup started = {.value_bytes = sizeof(struct open_range)};

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void give_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A data loader's forked workers go on making ranges. */
__attribute__((constructor)) static void keep_lock_across_fork(void)
{
    pthread_atfork(take_lock, give_lock, give_lock);
}

struct gp_nvtx_label *gp_ranges_register(const char *text)
{
    size_t length = strnlen(text, MAX_TEXT_BYTES);
    take_lock();
    struct gp_nvtx_label **entry = gp_lookup_get(&labels, gp_hash_bytes(0, text, length));
    if (entry && !*entry && (*entry = calloc(1, sizeof **entry + length + 1))) {
        memcpy((*entry)->text, text, length);
        (*entry)->is_nccl = strcmp(text, "NCCL") == 0;
    }
    struct gp_nvtx_label *label = entry ? *entry : NULL;
    give_lock();
    return label;
}

/* PyTorch numbers each call of an operator, which would make every name a new one. */
static size_t copy_without_counters(char *copy, const char *text)
{
    size_t length = 0;
    while (*text && length < MAX_TEXT_BYTES) {
        if (*text == ',' && strncmp(text, ", input_op_ids = ", 17) == 0)
            break;
        if (*text == ',' &&
            (strncmp(text, ", seq = ", 8) == 0 || strncmp(text, ", op_id = ", 10) == 0))
            text += 1 + strcspn(text + 1, ",");
        else
            copy[length++] = *text++;
    }
    return length;
}

static void name(struct open_range *range, const char *text)
{
    char copy[MAX_TEXT_BYTES];
    size_t length = copy_without_counters(copy, text);
    range->number = gp_numbered_take(copy, &length);
    range->name = gp_tracer_label(copy, length);
    if (!range->name)
        GP_NOTICE_ONCE("the program's NVTX ranges have too many different names. Those with a new "
                       "name are counted as dropped");
}

static struct open_range begin(struct gp_nvtx_label *domain, const char *text)
{
    struct open_range range = {.domain = domain, .thread = gp_tracer_thread()};
    if (gp_tracer_active())
        name(&range, text);
    else
        range.early_text = strndup(text, MAX_TEXT_BYTES);
    gp_gpu_follow_ranges();
    range.start_ns = gp_clock_now();
    return range;
}

static void finish(struct open_range *range, enum gp_range_kind kind, int range_depth)
{
    int64_t end_ns = kind == GP_RANGE_MARK ? range->start_ns : gp_clock_now();
    struct gp_nvtx_label *domain = range->domain;
    if (range->early_text && gp_tracer_active()) {
        name(range, range->early_text);
        range->start_ns = gp_tracer_start();
    }
    free(range->early_text);
    if (domain && !domain->name)
        domain->name = gp_tracer_name(domain->text);
    if (range->name)
        gp_tracer_range(&(struct gp_range){range->start_ns, end_ns, kind, range->name,
                                           range->number, domain ? domain->name : 0, range->thread,
                                           range_depth});
    else
        gp_tracer_drop(GP_LANE_RANGES, 1);
}

int gp_ranges_push(struct gp_nvtx_label *domain, const char *text)
{
    if (depth < MAX_DEPTH)
        stack[depth] = begin(domain, text);
    return depth++;
}

int gp_ranges_pop(struct gp_nvtx_label *domain)
{
    if (depth > MAX_DEPTH) {
        gp_tracer_drop(GP_LANE_RANGES, 1);
        return --depth;
    }
    /* Each domain has a stack of its own, so the range may not be the latest. */
    int at = depth - 1;
    while (at >= 0 && stack[at].domain != domain)
        at--;
    if (at < 0)
        return -1;
    finish(&stack[at], GP_RANGE_NESTED, at);
    memmove(&stack[at], &stack[at + 1], (size_t)(--depth - at) * sizeof *stack);
    return at;
}

uint64_t gp_ranges_start(struct gp_nvtx_label *domain, const char *text)
{
    static uint64_t count;
    struct open_range range = begin(domain, text);
    take_lock();
    uint64_t id = ++count;
    struct open_range *entry = gp_lookup_get(&started, id);
    if (entry)
        *entry = range;
    give_lock();
    if (!entry) {
        free(range.early_text);
        gp_tracer_drop(GP_LANE_RANGES, 1);
    }
    return id;
}

void gp_ranges_end(uint64_t id)
{
    take_lock();
    struct open_range *entry = gp_lookup_find(&started, id);
    struct open_range range = entry ? *entry : (struct open_range){0};
    if (entry)
        gp_lookup_remove(&started, entry);
    give_lock();
    if (entry)
        finish(&range, GP_RANGE_FREE, 0);
}

void gp_ranges_mark(struct gp_nvtx_label *domain, const char *text)
{
    if (!gp_tracer_active())
        return;
    struct open_range range = begin(domain, text);
    finish(&range, GP_RANGE_MARK, depth);
}
