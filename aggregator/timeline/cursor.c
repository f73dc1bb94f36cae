#include "aggregator/timeline/cursor.h"

#include <inttypes.h>

#include "proto/batch.h"
#include "proto/clock.h"
#include "proto/map.h"

/* NCCL reports an operation just after launching its kernel, which may have started by then. */
#define ENQUEUE_LEAD_NS GP_SECOND

/* How far outside the life of its process a record may lie. GPU times are interpolated. */
#define SLACK_NS GP_SECOND

enum {
    LEAST_HELD_MIB = 16,
    MAX_GPUS = 1024,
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

typedef GP_ARRAY(struct gp_call) calls;

struct gp_cursor {
    const struct gp_source *source;
    struct gp_witness joined; /* when the operations that found their kernels were enqueued */
    GP_ARRAY(struct planned) plan;
    size_t loaded;
    GP_ARRAY(struct batch) batches;
    struct gp_map enqueued; /* correlation to calls */
    size_t held_bytes;      /* of the records in those two */
    struct gp_call call;
    calls operations;
    struct gp_omissions omissions;
};

static int compare_plans(const void *a, const void *b)
{
    return GP_COMPARE(((const struct planned *)a)->load_ns, ((const struct planned *)b)->load_ns);
}

static bool is_on_wall_clock(const struct gp_frame *frame)
{
    return frame->kind == GP_FRAME_WORK || frame->kind == GP_FRAME_MEMORY;
}

static struct gp_cursor *plan(const struct gp_source *source, const gp_frames *frames)
{
    struct gp_cursor *cursor = gp_alloc(1, sizeof *cursor);
    cursor->source = source;
    GP_EACH (frame, *frames) {
        int64_t raw_ns = GP_MAX(0, GP_MIN(frame->earliest_ns, GP_SANE_LIMIT));
        if (is_on_wall_clock(frame))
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
    for (calls *left = gp_map_first(&cursor->enqueued); left; left = gp_map_next(left)) {
        GP_EACH (call, *left)
            cursor->omissions.orphan_operations +=
                gp_witness_vouches(&cursor->joined, call->start_ns);
        free(left->items);
    }
    if (total) {
        total->invalid += cursor->omissions.invalid;
        total->crowded += cursor->omissions.crowded;
        total->orphan_operations += cursor->omissions.orphan_operations;
        total->anonymous_kernels += cursor->omissions.anonymous_kernels;
    }
    GP_EACH (batch, cursor->batches)
        free(batch->records);
    gp_map_clear(&cursor->enqueued);
    gp_witness_free(&cursor->joined);
    free(cursor->batches.items);
    free(cursor->plan.items);
    free(cursor->operations.items);
    free(cursor);
}

/* Puts a record's times on the run's clock. False if they are impossible. */
static bool place(const struct gp_source *source, const struct gp_frame *frame, int64_t *start_ns,
                  int64_t *end_ns)
{
    if (*start_ns <= 0 || *end_ns < *start_ns || *end_ns > GP_SANE_LIMIT)
        return false;
    if (is_on_wall_clock(frame) &&
        !gp_wall_map_convert(&source->wall, frame->sealed_ns, start_ns, end_ns))
        return false;
    if (*start_ns < source->start_ns - SLACK_NS || *end_ns > frame->sealed_ns + SLACK_NS)
        return false;
    *start_ns = gp_source_correct(source, *start_ns);
    *end_ns = GP_MAX(*start_ns, gp_source_correct(source, *end_ns));
    return true;
}

static bool is_size(int64_t bytes)
{
    return bytes >= 0 && bytes < INT64_C(1) << 48;
}

static bool admit_work(const struct gp_source *source, const struct gp_frame *frame,
                       struct gp_work *work)
{
    bool launched = work->launch_ns > 0 && work->launch_ns <= frame->sealed_ns;
    work->launch_ns = launched ? gp_source_correct(source, work->launch_ns) : GP_LAUNCH_UNKNOWN;
    return gp_source_borrow_shape(source, work->shape) && is_size(work->bytes) &&
           place(source, frame, &work->start_ns, &work->end_ns);
}

static bool admit_call(const struct gp_source *source, const struct gp_frame *frame,
                       struct gp_call *call)
{
    if (call->op < 0 || call->op >= GP_OP_COUNT) /* from a later release; it still took time */
        call->op = GP_OP_NONE;
    const struct gp_membership *own = gp_source_borrow_membership(source, call->communicator);
    if (own && call->flags & GP_CALL_SHARE &&
        __builtin_mul_overflow(call->bytes, own->size, &call->bytes))
        return false;
    return (!call->op || own) && is_size(call->bytes) &&
           place(source, frame, &call->start_ns, &call->end_ns);
}

/* A name of no text is not defined, and has the id 0 here. */
static bool admit_range(const struct gp_source *source, const struct gp_frame *frame,
                        struct gp_range *range)
{
    if (!gp_source_borrow_name(source, range->name))
        range->name = 0;
    if (range->kind == GP_RANGE_MARK)
        range->end_ns = range->start_ns;
    return source->names.count && range->number >= 0 && range->number < GP_SANE_LIMIT &&
           place(source, frame, &range->start_ns, &range->end_ns);
}

static bool admit_memory(const struct gp_source *source, const struct gp_frame *frame,
                         struct gp_memory *memory)
{
    return memory->bytes > INT64_MIN && is_size(llabs(memory->bytes)) && is_size(memory->total) &&
           is_size(memory->reserved) && memory->device >= 0 && memory->device < MAX_GPUS &&
           place(source, frame, &memory->start_ns, &memory->end_ns);
}

static void set_aside(struct gp_cursor *cursor, const struct gp_call *call)
{
    if (!call->correlation || !call->op) {
        cursor->omissions.orphan_operations += is_traced(cursor, call->start_ns, call->end_ns);
        return;
    }
    calls *waiting = gp_map_get(&cursor->enqueued, &call->correlation, sizeof call->correlation,
                                sizeof *waiting);
    GP_PUSH(*waiting) = *call;
    cursor->held_bytes += sizeof *call;
}

/* Whether the record is one to be given out. */
static bool sift(struct gp_cursor *cursor, const struct gp_frame *frame, void *record)
{
    bool valid = frame->kind == GP_FRAME_WORK     ? admit_work(cursor->source, frame, record)
                 : frame->kind == GP_FRAME_CALLS  ? admit_call(cursor->source, frame, record)
                 : frame->kind == GP_FRAME_MEMORY ? admit_memory(cursor->source, frame, record)
                                                  : admit_range(cursor->source, frame, record);
    cursor->omissions.invalid += !valid;
    if (!valid || frame->kind != GP_FRAME_CALLS)
        return valid;
    const struct gp_call *call = record;
    if (call->role == GP_ROLE_ENQUEUE)
        set_aside(cursor, call);
    return call->role > GP_ROLE_ENQUEUE && call->role <= GP_ROLE_END;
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

static void load(struct gp_cursor *cursor, const struct gp_frame *frame)
{
    if (cursor->held_bytes > gp_source_allowance(cursor->source, LEAST_HELD_MIB)) {
        cursor->omissions.crowded += frame->records;
        return;
    }
    struct batch batch = {.records = gp_batch_read(frame),
                          .record_bytes = gp_batch_record_bytes(frame->kind),
                          .kind = frame->kind};
    for (size_t i = 0; batch.records && i < frame->records; i++) {
        void *record = batch.records + i * batch.record_bytes;
        if (sift(cursor, frame, record) && batch.count++ != i)
            memcpy(batch.records + (batch.count - 1) * batch.record_bytes, record,
                   batch.record_bytes);
    }
    if (!batch.records)
        cursor->omissions.invalid += frame->records;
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

/* The batch with the next record. Only a few overlap in time, so a heap would not pay. */
static struct batch *foremost(struct gp_cursor *cursor)
{
    for (;;) {
        struct batch *first = NULL;
        GP_EACH (batch, cursor->batches)
            if (precedes(batch, first))
                first = batch;
        if (cursor->loaded == cursor->plan.count ||
            cursor->plan.items[cursor->loaded].load_ns > start_of(first))
            return first;
        load(cursor, cursor->plan.items[cursor->loaded++].frame);
    }
}

int64_t gp_cursor_peek(struct gp_cursor *cursor)
{
    return start_of(foremost(cursor));
}

static void claim(struct gp_cursor *cursor, int64_t correlation)
{
    calls *waiting = gp_map_find(&cursor->enqueued, &correlation, sizeof correlation);
    if (!waiting)
        return;
    GP_EACH (call, *waiting)
        GP_PUSH(cursor->operations) = *call;
    gp_witness_note(&cursor->joined, waiting->items->start_ns);
    cursor->held_bytes -= waiting->count * sizeof *waiting->items;
    free(waiting->items);
    gp_map_remove(&cursor->enqueued, waiting);
}

static struct gp_event from_work(struct gp_cursor *cursor, const struct gp_work *work)
{
    const struct gp_known_shape *shape = &cursor->source->shapes.items[work->shape];
    if (shape->shape.kind == GP_WORK_KERNEL)
        claim(cursor, work->correlation);
    cursor->omissions.anonymous_kernels += shape->activity == GP_COMMUNICATION &&
                                           !cursor->operations.count &&
                                           is_traced(cursor, work->start_ns, work->end_ns);
    return (struct gp_event){
        .start_ns = work->start_ns,
        .end_ns = work->end_ns,
        .launch_ns = work->launch_ns,
        .thread = work->thread,
        .shape = shape,
        .bytes = work->bytes,
        .correlation = work->correlation,
        .activity = cursor->operations.count ? GP_COMMUNICATION : shape->activity,
    };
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
    }
}

bool gp_cursor_next(struct gp_cursor *cursor, struct gp_event *event)
{
    struct batch *batch = foremost(cursor);
    if (!batch)
        return false;
    cursor->operations.count = 0;
    *event = batch->kind == GP_FRAME_WORK ? from_work(cursor, head_of(batch))
                                          : from_call(cursor, head_of(batch));
    event->operations = cursor->operations.items;
    event->operation_count = cursor->operations.count;
    advance(cursor, batch);
    return true;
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
