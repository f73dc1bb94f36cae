#include "aggregator/timeline/scopes.h"

#include "proto/clock.h"
#include "proto/map.h"

enum {
    /* CUDA queues about a thousand launches, so work runs in nearly the order of its launch. */
    RANGES_KEPT = 16384,
    MAX_DEPTH = 64,
    PRUNE_EVERY = 4096, /* ranges */
};

/* Some programs start new threads for every step. */
#define THREAD_KEPT_NS (60 * GP_SECOND)

struct thread {
    GP_ARRAY(struct gp_scope *) scopes; /* in order of their start */
    int64_t busy_until_ns;
};

struct gp_scopes {
    const struct gp_labels *labels;
    struct gp_cursor *cursor;
    struct gp_map threads;
    gp_scope_listener *listener;
    void *context;
    uint64_t added;
};

struct gp_scopes *gp_scopes_new(const struct gp_labels *labels, gp_scope_listener *listener,
                                void *context)
{
    struct gp_scopes *scopes = gp_alloc(1, sizeof *scopes);
    *scopes = (struct gp_scopes){.labels = labels,
                                 .cursor = gp_cursor_new_ranges(labels->source),
                                 .listener = listener,
                                 .context = context};
    return scopes;
}

void gp_launched_add(struct gp_launched *into, const struct gp_launched *more)
{
    if (!more->count)
        return;
    into->first_ns = into->count ? GP_MIN(into->first_ns, more->first_ns) : more->first_ns;
    into->last_ns = into->count ? GP_MAX(into->last_ns, more->last_ns) : more->last_ns;
    into->count += more->count;
    for (size_t i = 0; i < GP_COUNT(into->time_ns); i++)
        into->time_ns[i] = GP_MIN(GP_SANE_LIMIT, into->time_ns[i] + more->time_ns[i]);
}

static void release(struct gp_scopes *scopes, struct gp_scope *scope)
{
    for (struct gp_scope *parent; scope && !--scope->holders; scope = parent) {
        parent = scope->parent;
        gp_launched_add(&scope->all, &scope->own);
        scopes->listener(scopes->context, scope);
        if (parent) {
            gp_launched_add(&parent->all, &scope->all);
            parent->has_uncounted |= scope->has_uncounted;
        }
        free(scope);
    }
}

static void forget(struct gp_scopes *scopes, struct thread *thread, size_t count)
{
    for (size_t i = 0; i < count; i++)
        release(scopes, thread->scopes.items[i]);
    thread->scopes.count -= count;
    memmove(thread->scopes.items, thread->scopes.items + count,
            thread->scopes.count * sizeof *thread->scopes.items);
}

static void prune(struct gp_scopes *scopes, int64_t before_ns)
{
    for (struct thread *thread = gp_map_first(&scopes->threads), *next; thread; thread = next) {
        next = gp_map_next(thread);
        if (thread->busy_until_ns >= before_ns)
            continue;
        forget(scopes, thread, thread->scopes.count);
        free(thread->scopes.items);
        gp_map_remove(&scopes->threads, thread);
    }
}

/* The innermost of a thread's own ranges that holds all of this time. */
static struct gp_scope *around(const struct gp_scopes *scopes, int64_t id, int64_t start_ns,
                               int64_t end_ns)
{
    const struct thread *thread = gp_map_find(&scopes->threads, &id, sizeof id);
    if (!thread)
        return NULL;
    struct gp_scope *const *all = thread->scopes.items;
    size_t high = thread->scopes.count, low = all[high - 1]->range.start_ns <= start_ns ? high : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle]->range.start_ns > start_ns)
            high = middle;
        else
            low = middle + 1;
    }
    struct gp_scope *scope = all[low ? low - 1 : 0];
    while (scope && (scope->range.start_ns > start_ns || scope->range.end_ns < end_ns))
        scope = scope->parent;
    return scope && scope->range.thread == id ? scope : NULL;
}

static bool is_pass(const struct gp_scopes *scopes, const struct gp_range *range)
{
    enum gp_label_meaning meaning = scopes->labels->by_name[range->name].meaning;
    return meaning == GP_MEANS_FORWARD || meaning == GP_MEANS_BACKWARD;
}

/* A loader's thread goes its own way, but a pass may be handed to other threads. */
static struct gp_scope *find_parent(const struct gp_scopes *scopes, const struct gp_range *range)
{
    /* A range that ends as another starts does not hold it. */
    int64_t end_ns = GP_MAX(range->end_ns, range->start_ns + 1);
    struct gp_scope *own = around(scopes, range->thread, range->start_ns, end_ns);
    if (own || range->thread == scopes->labels->lead_thread)
        return own;
    struct gp_scope *lead = around(scopes, scopes->labels->lead_thread, range->start_ns, end_ns);
    if (scopes->labels->by_name[range->name].meaning == GP_MEANS_BACKWARD)
        return lead;
    for (const struct gp_scope *outer = lead; outer; outer = outer->parent)
        if (is_pass(scopes, &outer->range))
            return lead;
    return NULL;
}

static void add(struct gp_scopes *scopes, const struct gp_range *range)
{
    struct gp_scope *parent = find_parent(scopes, range);
    if (parent && parent->depth == MAX_DEPTH)
        return;
    struct gp_scope *scope = gp_alloc(1, sizeof *scope);
    *scope =
        (struct gp_scope){*range, parent, .holders = 1, .depth = parent ? parent->depth + 1 : 0};
    if (parent)
        parent->holders++;
    struct thread *thread =
        gp_map_get(&scopes->threads, &range->thread, sizeof range->thread, sizeof *thread);
    thread->busy_until_ns =
        thread->scopes.count ? GP_MAX(thread->busy_until_ns, range->end_ns) : range->end_ns;
    GP_PUSH(thread->scopes) = scope;
    if (thread->scopes.count == 2 * RANGES_KEPT)
        forget(scopes, thread, RANGES_KEPT);
    if (++scopes->added % PRUNE_EVERY == 0)
        prune(scopes, range->start_ns - THREAD_KEPT_NS);
}

static void read_until(struct gp_scopes *scopes, int64_t until_ns)
{
    for (struct gp_range range; gp_cursor_peek(scopes->cursor) <= until_ns &&
                                gp_cursor_next_range(scopes->cursor, &range);)
        if (range.kind != GP_RANGE_MARK)
            add(scopes, &range);
}

static struct gp_scope *find(struct gp_scopes *scopes, const struct gp_event *event)
{
    int64_t at_ns = event->launch_ns, lead = scopes->labels->lead_thread;
    read_until(scopes, at_ns);
    struct gp_scope *own = around(scopes, event->thread, at_ns, at_ns + 1);
    bool loading = event->shape && event->shape->shape.link == GP_LINK_HOST_TO_DEVICE;
    return own || loading || event->thread == lead ? own : around(scopes, lead, at_ns, at_ns + 1);
}

const struct gp_scope *gp_scopes_attribute(struct gp_scopes *scopes, const struct gp_event *event,
                                           bool counts)
{
    struct gp_scope *scope = event->launch_ns == GP_LAUNCH_UNKNOWN ? NULL : find(scopes, event);
    struct gp_launched one = {.count = counts, event->start_ns, event->end_ns};
    one.time_ns[event->activity] = event->end_ns - event->start_ns;
    if (scope) {
        gp_launched_add(&scope->own, &one);
        scope->has_uncounted |= !counts;
    }
    return scope;
}

void gp_scopes_finish(struct gp_scopes *scopes)
{
    read_until(scopes, INT64_MAX);
    prune(scopes, INT64_MAX);
    gp_cursor_free(scopes->cursor, NULL);
    free(scopes);
}
