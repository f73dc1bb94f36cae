#include "aggregator/import/join.h"

#include "aggregator/import/describe.h"
#include "aggregator/import/stash.h"
#include "proto/clock.h"

/* Kineto gives a record whose time it lost the time 0, or one that is years off. */
#define FARTHEST_NS (7 * 24 * 3600 * GP_SECOND)

/* An annotation inside record_param_comms, inside perhaps a few more that are coalesced. */
enum {
    MAX_REQUESTS_AROUND = 4
};

static void disown_stray(int64_t *start_ns, int64_t *end_ns, int64_t middle_ns, bool epochal)
{
    if (*start_ns == GP_TRACE_NO_TIME)
        return;
    if (llabs(*start_ns - middle_ns) > FARTHEST_NS || (epochal && *start_ns == 0))
        *start_ns = *end_ns = GP_TRACE_NO_TIME;
}

/* Returns the time that the others are near. */
static int64_t disown_strays(struct gp_pile *pile)
{
    gp_numbers starts = {0};
    GP_EACH (work, pile->work)
        if (work->start_ns != GP_TRACE_NO_TIME)
            GP_PUSH(starts) = work->start_ns;
    for (size_t i = 0; i < pile->ranges.count; i += 1 + pile->ranges.count / 64)
        if (pile->ranges.items[i].start_ns != GP_TRACE_NO_TIME)
            GP_PUSH(starts) = pile->ranges.items[i].start_ns;
    gp_numbers_sort(&starts);
    int64_t middle_ns = starts.count ? starts.items[starts.count / 2] : 0;
    bool epochal = middle_ns > 3600 * GP_SECOND;
    free(starts.items);
    GP_EACH (work, pile->work)
        disown_stray(&work->start_ns, &work->end_ns, middle_ns, epochal);
    GP_EACH (range, pile->ranges)
        disown_stray(&range->start_ns, &range->end_ns, middle_ns, epochal);
    return middle_ns;
}

/* A runtime call and the driver call inside it may share a correlation; the first counts. */
static int compare_launches(const void *left, const void *right)
{
    const struct gp_pile_launch *a = left, *b = right;
    return a->correlation != b->correlation ? GP_COMPARE(a->correlation, b->correlation)
                                            : GP_COMPARE(a->start_ns, b->start_ns);
}

static int compare_external_ids(const void *a, const void *b)
{
    return GP_COMPARE(((const struct gp_pile_range *)a)->external_id,
                      ((const struct gp_pile_range *)b)->external_id);
}

/* How many of the sorted items come before the key. */
static size_t count_before(const void *key, const void *items, size_t count, size_t size,
                           int (*compare)(const void *, const void *))
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (compare((const char *)items + middle * size, key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define COUNT_BEFORE(key, array, compare)                                                          \
    count_before(key, (array).items, (array).count, sizeof *(array).items, compare)

/* Where joined files of one process repeat a correlation, it is the latest before the work. */
static const struct gp_pile_launch *find_launch(const struct gp_pile *pile,
                                                const struct gp_pile_work *work)
{
    struct gp_pile_launch key = {work->correlation, work->end_ns, 0, 0};
    size_t next = COUNT_BEFORE(&key, pile->launches, compare_launches);
    for (size_t i = next - (next > 0); i <= next && i < pile->launches.count; i++)
        if (pile->launches.items[i].correlation == work->correlation)
            return &pile->launches.items[i];
    return NULL;
}

/* In some releases, work that has no operator repeats its correlation as its external id. */
static const struct gp_pile_range *find_operator(const struct gp_pile *pile,
                                                 const struct gp_pile_work *work)
{
    struct gp_pile_range key = {.external_id = work->external_id};
    size_t at = COUNT_BEFORE(&key, pile->ranges, compare_external_ids);
    const struct gp_pile_range *found = at < pile->ranges.count ? &pile->ranges.items[at] : NULL;
    return found && work->external_id > 0 && work->external_id != work->correlation &&
                   found->external_id == work->external_id && found->start_ns != GP_TRACE_NO_TIME
               ? found
               : NULL;
}

/* A call's thread may be numbered as pthreads do, so its operator's is the surer. */
static void link_work(const struct gp_pile *pile, struct gp_pile_work *work, int64_t middle_ns)
{
    const struct gp_pile_launch *launch = find_launch(pile, work);
    const struct gp_pile_range *range = find_operator(pile, work);
    if (launch && llabs(launch->start_ns - middle_ns) > FARTHEST_NS)
        launch = NULL;
    work->launch_ns = launch ? launch->start_ns : GP_TRACE_NO_TIME;
    work->thread = launch ? launch->thread : 0;
    if (range && !launch)
        work->launch_ns = range->start_ns + (range->end_ns - range->start_ns) / 2;
    if (range && work->launch_ns >= range->start_ns && work->launch_ns <= range->end_ns)
        work->thread = range->thread;
    if (work->bytes < 0 && launch)
        work->bytes = launch->bytes;
    if (work->bytes < 0) {
        work->bytes = 0;
        work->shape.unknowns |= GP_UNKNOWN_BYTES;
    }
}

static int64_t issued_at(const struct gp_pile_work *work)
{
    return work->launch_ns == GP_TRACE_NO_TIME ? work->start_ns : work->launch_ns;
}

static int compare_work(const void *left, const void *right)
{
    const struct gp_pile_work *a = left, *b = right;
    return issued_at(a) != issued_at(b) ? GP_COMPARE(issued_at(a), issued_at(b))
                                        : GP_COMPARE(a->start_ns, b->start_ns);
}

static int compare_requests(const void *left, const void *right)
{
    const struct gp_call *a = left, *b = right;
    return a->thread != b->thread ? GP_COMPARE(a->thread, b->thread)
                                  : GP_COMPARE(a->start_ns, b->start_ns);
}

/* Adds what the requests around its launch tell, and returns the innermost, or NULL. Those that
 * name a group know the output too, so they come first. */
static const void *describe_from_host(const struct gp_pile *pile, const struct gp_pile_work *work,
                                      struct gp_trace_operation *operation)
{
    if (work->launch_ns == GP_TRACE_NO_TIME)
        return NULL;
    struct gp_call key = {.start_ns = work->launch_ns + 1, .thread = work->thread};
    size_t past = COUNT_BEFORE(&key, pile->requests, compare_requests);
    const struct gp_trace_operation *innermost = NULL;
    for (int grouped = 1; grouped >= 0; grouped--)
        for (size_t i = past; i-- > 0 && past - i <= MAX_REQUESTS_AROUND;) {
            const struct gp_trace_operation *request = &pile->requests.items[i];
            if (request->call.thread != work->thread || request->call.end_ns < work->launch_ns)
                continue;
            innermost = innermost ? innermost : request;
            if ((request->group != 0) == grouped)
                gp_describe_further(operation, request);
        }
    return innermost;
}

static void forget_size(struct gp_call *call)
{
    call->flags = GP_CALL_UNSIZED;
    call->bytes = 0;
}

/* One request's bytes cannot be shared out among several kernels. */
static void add_operations(const struct gp_pile *pile, struct gp_part *part)
{
    const void *before = NULL;
    GP_EACH (work, pile->work) {
        if (!work->operation || work->start_ns == GP_TRACE_NO_TIME)
            continue;
        struct gp_trace_operation operation = pile->operations.items[work->operation - 1];
        const void *request = describe_from_host(pile, work, &operation);
        struct gp_call *call = &operation.call;
        call->op = call->op ? call->op : operation.kernel_op;
        if (!call->op)
            continue;
        if (request && request == before) {
            forget_size(call);
            forget_size(&part->operations.items[part->operations.count - 1].call);
        }
        before = request;
        call->role = GP_ROLE_ENQUEUE;
        call->start_ns = call->end_ns = GP_MIN(issued_at(work), work->start_ns);
        call->thread = work->thread;
        call->correlation = work - pile->work.items + 1;
        operation.start_ns = work->start_ns;
        operation.end_ns = work->end_ns;
        GP_PUSH(part->operations) = operation;
    }
}

static int compare_starts(const void *a, const void *b)
{
    return GP_COMPARE(((const struct gp_call *)a)->start_ns, ((const struct gp_call *)b)->start_ns);
}

/* The operations are in order of their launch. */
static void number_steps(const struct gp_pile *pile, struct gp_part *part)
{
    GP_EACH (range, pile->ranges) {
        if (!range->is_step)
            continue;
        struct gp_call key = {.start_ns = range->start_ns};
        for (size_t i = COUNT_BEFORE(&key, part->operations, compare_starts);
             i < part->operations.count &&
             part->operations.items[i].call.start_ns < range->end_ns &&
             !part->operations.items[i].step;
             i++)
            part->operations.items[i].step = range->number;
    }
}

/* The profiler opens a step after the last one, and a file that is cut off has the host's ranges
 * for longer than it has their work. Neither is a step in which the GPU idled. */
static void drop_hollow_ranges(struct gp_pile *pile, bool cut_off)
{
    size_t kept = 0;
    int64_t last_ns = pile->work.count ? issued_at(&pile->work.items[pile->work.count - 1]) : 0;
    GP_EACH (range, pile->ranges) {
        bool hollow =
            cut_off ? range->end_ns > last_ns : range->is_step && range->start_ns > last_ns;
        if (!hollow || (!pile->work.count && !(cut_off && range->is_step)))
            pile->ranges.items[kept++] = *range;
    }
    pile->ranges.count = kept;
}

void gp_pile_join(struct gp_pile *pile, struct gp_trace_file *file, bool told_apart,
                  struct gp_part *part)
{
    int64_t middle_ns = disown_strays(pile);
    GP_SORT(pile->launches, compare_launches);
    GP_SORT(pile->ranges, compare_external_ids);
    GP_SORT(pile->requests, compare_requests);
    GP_EACH (work, pile->work)
        link_work(pile, work, middle_ns);
    GP_SORT(pile->work, compare_work);
    add_operations(pile, part);
    number_steps(pile, part);
    drop_hollow_ranges(pile, file->ending == GP_SCAN_CUT_OFF);
    gp_stash_pile(pile, file, told_apart, part);
}
