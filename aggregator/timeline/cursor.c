#include "aggregator/timeline/cursor.h"

#include <inttypes.h>

#include "aggregator/timeline/enqueued.h"
#include "proto/batch.h"
#include "proto/clock.h"

/* NCCL reports an operation just after launching its kernel, which may have started by then. */
#define ENQUEUE_LEAD_NS GP_SECOND

enum {
    LEAST_HELD_MIB = 16
};

struct planned {
    int64_t load_ns; /* none of its records is needed before this */
    const struct gp_frame *frame;
};

/* A frame's valid records, corrected and sorted. All kinds begin with a start and an end. */
struct batch {
    char *records;
    size_t bytes, record_bytes, count, next;
    enum gp_frame_kind kind;
};

struct gp_cursor {
    const struct gp_source *source;
    struct gp_witness joined; /* when the operations that found their kernels were enqueued */
    GP_ARRAY(struct planned) plan;
    size_t loaded;
    GP_ARRAY(struct batch) batches;
    size_t held_bytes;   /* of the records in those */
    struct batch *front; /* has the next record, for as long as that starts before... */
    int64_t rival_ns;    /* ...any other batch's, or any that is not loaded */
    struct gp_enqueued enqueued;
    struct gp_call call;
    gp_calls operations;
    struct gp_omissions omissions;
};

static int compare_plans(const void *a, const void *b)
{
    return GP_COMPARE(((const struct planned *)a)->load_ns, ((const struct planned *)b)->load_ns);
}

static struct gp_cursor *plan(const struct gp_source *source, const gp_frames *frames)
{
    struct gp_cursor *cursor = gp_alloc(1, sizeof *cursor);
    cursor->source = source;
    GP_EACH (frame, *frames) {
        int64_t raw_ns = GP_MAX(0, GP_MIN(frame->earliest_ns, GP_SANE_LIMIT));
        if (gp_frame_is_on_wall_clock(frame))
            raw_ns = gp_wall_map_earliest(&source->wall, raw_ns, frame->latest_ns);
        else if (frame->kind == GP_FRAME_CALLS && source->has_gpu_work)
            raw_ns -= ENQUEUE_LEAD_NS;
        GP_PUSH(cursor->plan) = (struct planned){gp_source_correct(source, raw_ns), frame};
    }
    GP_SORT(cursor->plan, compare_plans);
    return cursor;
}

struct gp_cursor *gp_cursor_new(const struct gp_source *source, const gp_intervals *traced)
{
    struct gp_cursor *cursor = plan(source, &source->batches);
    if (traced)
        cursor->joined = gp_witness_new(traced);
    return cursor;
}

struct gp_cursor *gp_cursor_new_ranges(const struct gp_source *source)
{
    return plan(source, &source->range_batches);
}

struct gp_cursor *gp_cursor_new_memory(const struct gp_source *source)
{
    return plan(source, &source->memory_batches);
}

static bool is_traced(const struct gp_cursor *cursor, int64_t start_ns, int64_t end_ns)
{
    return cursor->joined.traced && gp_intervals_hold(cursor->joined.traced, start_ns, end_ns);
}

void gp_cursor_free(struct gp_cursor *cursor, struct gp_omissions *total)
{
    for (size_t i = 0; i < cursor->enqueued.links.count; i++)
        if (cursor->enqueued.links.items[i].correlation)
            cursor->omissions.orphan_operations +=
                gp_witness_vouches(&cursor->joined, cursor->enqueued.calls.items[i].start_ns);
    if (total) {
        total->invalid += cursor->omissions.invalid;
        total->crowded += cursor->omissions.crowded;
        total->orphan_operations += cursor->omissions.orphan_operations;
        total->anonymous_kernels += cursor->omissions.anonymous_kernels;
    }
    GP_EACH (batch, cursor->batches)
        free(batch->records);
    gp_enqueued_free(&cursor->enqueued);
    gp_witness_free(&cursor->joined);
    free(cursor->batches.items);
    free(cursor->plan.items);
    free(cursor->operations.items);
    free(cursor);
}

/* Sets the enqueued operations aside, and returns how many calls are left to be given out. */
static size_t sift_calls(struct gp_cursor *cursor, struct gp_call *calls, size_t count)
{
    size_t kept = 0;
    for (const struct gp_call *call = calls; call < calls + count; call++)
        if (call->role > GP_ROLE_ENQUEUE && call->role <= GP_ROLE_END)
            calls[kept++] = *call;
        else if (call->role == GP_ROLE_ENQUEUE && call->correlation && call->op)
            gp_enqueued_add(&cursor->enqueued, call);
        else if (call->role == GP_ROLE_ENQUEUE)
            cursor->omissions.orphan_operations += is_traced(cursor, call->start_ns, call->end_ns);
    return kept;
}

static int compare_starts(const void *a, const void *b)
{
    return GP_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct gp_range *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return GP_COMPARE(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? GP_COMPARE(b->end_ns, a->end_ns)
                                  : GP_COMPARE(a->depth, b->depth);
}

static bool starts_rise(const struct batch *batch)
{
    const int64_t *start_ns = (const void *)batch->records;
    size_t stride = batch->record_bytes / sizeof *start_ns, rises = 1;
    for (size_t i = 1; i < batch->count; i++)
        rises += start_ns[i * stride] > start_ns[(i - 1) * stride];
    return rises >= batch->count;
}

static void load(struct gp_cursor *cursor, const struct gp_frame *frame)
{
    if (cursor->held_bytes + cursor->enqueued.count * sizeof(struct gp_call) >
        gp_source_allowance(cursor->source, LEAST_HELD_MIB)) {
        cursor->omissions.crowded += frame->records;
        return;
    }
    struct batch batch = {.records = gp_stream_read_batch(&cursor->source->stream, frame),
                          .record_bytes = gp_batch_record_bytes(frame->kind),
                          .kind = frame->kind};
    batch.count = batch.records ? gp_admit_records(cursor->source, frame, batch.records) : 0;
    cursor->omissions.invalid += frame->records - batch.count;
    if (frame->kind == GP_FRAME_CALLS && batch.count)
        batch.count = sift_calls(cursor, (void *)batch.records, batch.count);
    if (!starts_rise(&batch))
        gp_sort(batch.records, batch.count, batch.record_bytes,
                frame->kind == GP_FRAME_RANGES ? compare_ranges : compare_starts);
    if (!batch.count) {
        free(batch.records);
        return;
    }
    batch.bytes = frame->records * batch.record_bytes;
    cursor->held_bytes += batch.bytes;
    GP_PUSH(cursor->batches) = batch;
}

static const void *head_of(const struct batch *batch)
{
    return batch->records + batch->next * batch->record_bytes;
}

static int64_t start_of(const struct batch *batch)
{
    return batch ? *(const int64_t *)head_of(batch) : INT64_MAX;
}

static bool precedes(const struct batch *a, const struct batch *b)
{
    if (b && a->kind == GP_FRAME_RANGES)
        return compare_ranges(head_of(a), head_of(b)) < 0;
    return start_of(a) < start_of(b);
}

/* Only a few batches overlap in time, so a heap would not pay. */
static struct batch *find_front(struct gp_cursor *cursor)
{
    for (;;) {
        struct batch *first = NULL;
        GP_EACH (batch, cursor->batches)
            if (precedes(batch, first))
                first = batch;
        bool all_loaded = cursor->loaded == cursor->plan.count;
        cursor->rival_ns = all_loaded ? INT64_MAX : cursor->plan.items[cursor->loaded].load_ns;
        if (!all_loaded && cursor->rival_ns <= start_of(first)) {
            load(cursor, cursor->plan.items[cursor->loaded++].frame);
            continue;
        }
        GP_EACH (batch, cursor->batches)
            if (batch != first)
                cursor->rival_ns = GP_MIN(cursor->rival_ns, start_of(batch));
        return cursor->front = first;
    }
}

/* The batch with the next record. */
static inline struct batch *foremost(struct gp_cursor *cursor)
{
    return start_of(cursor->front) < cursor->rival_ns ? cursor->front : find_front(cursor);
}

int64_t gp_cursor_peek(struct gp_cursor *cursor)
{
    return start_of(foremost(cursor));
}

static inline void claim(struct gp_cursor *cursor, int64_t correlation)
{
    size_t first = cursor->operations.count;
    if (!gp_enqueued_may_have(&cursor->enqueued, correlation))
        return;
    gp_enqueued_take(&cursor->enqueued, correlation, &cursor->operations);
    if (cursor->operations.count > first)
        gp_witness_note(&cursor->joined, cursor->operations.items[first].start_ns);
}

/* Field by field: copying a struct that has just been written stalls the processor. */
static void take_work(struct gp_cursor *cursor, const struct gp_work *work, struct gp_event *event)
{
    const struct gp_known_shape *shape = &cursor->source->shapes.items[work->shape];
    if (shape->shape.kind == GP_WORK_KERNEL)
        claim(cursor, work->correlation);
    if (shape->activity == GP_COMMUNICATION && !cursor->operations.count)
        cursor->omissions.anonymous_kernels += is_traced(cursor, work->start_ns, work->end_ns);
    event->start_ns = work->start_ns;
    event->end_ns = work->end_ns;
    event->launch_ns = work->launch_ns;
    event->thread = work->thread;
    event->shape = shape;
    event->call = NULL;
    event->bytes = work->bytes;
    event->correlation = work->correlation;
    event->activity = cursor->operations.count ? GP_COMMUNICATION : shape->activity;
}

static struct gp_event from_call(struct gp_cursor *cursor, const struct gp_call *call)
{
    cursor->call = *call;
    if (call->op)
        GP_PUSH(cursor->operations) = *call;
    if (call->correlation < 0)
        claim(cursor, call->correlation);
    return (struct gp_event){
        .start_ns = call->start_ns,
        .end_ns = call->end_ns,
        .launch_ns = call->start_ns,
        .thread = call->thread,
        .call = &cursor->call,
        .bytes = call->bytes,
        .activity = GP_COMMUNICATION,
    };
}

static void advance(struct gp_cursor *cursor, struct batch *batch)
{
    if (++batch->next == batch->count) {
        cursor->held_bytes -= batch->bytes;
        free(batch->records);
        *batch = cursor->batches.items[--cursor->batches.count];
        cursor->front = NULL;
    }
}

bool gp_cursor_next_before(struct gp_cursor *cursor, int64_t until_ns, struct gp_event *event)
{
    struct batch *batch = foremost(cursor);
    if (!batch || start_of(batch) >= until_ns)
        return false;
    cursor->operations.count = 0;
    if (batch->kind == GP_FRAME_WORK)
        take_work(cursor, head_of(batch), event);
    else
        *event = from_call(cursor, head_of(batch));
    event->operations = cursor->operations.items;
    event->operation_count = cursor->operations.count;
    advance(cursor, batch);
    return true;
}

struct gp_streak gp_cursor_next_streak(struct gp_cursor *cursor, const struct gp_event *after,
                                       int64_t until_ns, size_t most)
{
    struct batch *batch = cursor->front;
    if (!batch || batch->kind != GP_FRAME_WORK || after->activity != GP_COMPUTE)
        return (struct gp_streak){0};
    const struct gp_known_shape *shapes = cursor->source->shapes.items;
    const struct gp_enqueued enqueued = cursor->enqueued;
    const struct gp_work *first = head_of(batch), *work = first;
    const struct gp_work *past = first + GP_MIN(batch->count - batch->next - 1, most);
    const uint32_t device = after->shape->shape.device;
    until_ns = GP_MIN(until_ns, cursor->rival_ns);
    for (int64_t free_ns = after->end_ns; work < past; free_ns = work++->end_ns)
        if ((uint64_t)(work->start_ns - free_ns) >= GP_STREAK_GAP_NS || work->end_ns >= until_ns ||
            work[1].start_ns < work->end_ns || shapes[work->shape].activity != GP_COMPUTE ||
            shapes[work->shape].shape.device != device ||
            gp_enqueued_may_have(&enqueued, work->correlation))
            break;
    batch->next += (size_t)(work - first);
    return (struct gp_streak){first, (size_t)(work - first)};
}

static bool take_as_it_is(struct gp_cursor *cursor, void *record)
{
    struct batch *batch = foremost(cursor);
    if (!batch)
        return false;
    memcpy(record, head_of(batch), batch->record_bytes);
    advance(cursor, batch);
    return true;
}

bool gp_cursor_next_range(struct gp_cursor *cursor, struct gp_range *range)
{
    return take_as_it_is(cursor, range);
}

bool gp_cursor_next_memory(struct gp_cursor *cursor, struct gp_memory *memory)
{
    return take_as_it_is(cursor, memory);
}

bool gp_cursor_has_omitted(const struct gp_cursor *cursor)
{
    return cursor->omissions.invalid || cursor->omissions.crowded;
}

void gp_omissions_warn(const struct gp_omissions *omissions, bool imported, gp_strings *warnings)
{
    if (omissions->invalid)
        gp_strings_add(warnings,
                       "%" PRIu64 " records have zero or impossible times, or lack their "
                       "definitions, and are left out",
                       omissions->invalid);
    if (omissions->crowded)
        gp_strings_add(warnings,
                       "%" PRIu64 " records are left out: more overlap in time than the limits in "
                       "docs/security.md allow",
                       omissions->crowded);
    if (omissions->orphan_operations)
        gp_strings_add(warnings,
                       "%" PRIu64 " NCCL operations have no kernel, and are left out. Its "
                       "record was lost, or it had not finished when the recording ended",
                       omissions->orphan_operations);
    if (omissions->anonymous_kernels)
        gp_strings_add(warnings,
                       "%" PRIu64 " communication kernels are tied to no collective, so they count "
                       "towards overlap, load balance and steps, but have no wait, size or "
                       "bandwidth, and reveal no straggler. %s",
                       omissions->anonymous_kernels,
                       imported ? "The trace does not say what they carried, or among whom"
                                : "Only NCCL 2.24 and later describe their kernels, and "
                                  "docs/limits.md lists the few that they do not");
}
