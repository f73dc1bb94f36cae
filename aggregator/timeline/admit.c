#include "aggregator/timeline/admit.h"

#include "proto/batch.h"
#include "proto/clock.h"

/* How far outside the life of its process a record may lie. GPU times are interpolated. */
#define SLACK_NS GP_SECOND

enum {
    MAX_GPUS = 1024
};

/* A frame's records lie close together, so most share their stretch of each clock. */
struct gate {
    const struct gp_source *source;
    const struct gp_frame *frame;
    struct gp_segment wall, clock;
};

static inline int64_t correct(struct gate *gate, int64_t raw_ns)
{
    return raw_ns - gp_segment_follow(&gate->clock, &gate->source->clock.knots, raw_ns);
}

static inline bool convert(struct gate *gate, int64_t *start_ns, int64_t *end_ns)
{
    const struct gp_wall_map *map = &gate->source->wall;
    if (map->stretches.count != 1)
        return gp_wall_map_convert(map, gate->frame->sealed_ns, start_ns, end_ns);
    *start_ns -= gp_segment_follow(&gate->wall, &map->points, *start_ns);
    *end_ns -= gp_segment_follow(&gate->wall, &map->points, *end_ns);
    return true;
}

/* Puts a record's times on the run's clock. False if they are impossible. */
static inline bool place(struct gate *gate, int64_t *start_ns, int64_t *end_ns)
{
    if (*start_ns <= 0 || *end_ns < *start_ns || *end_ns > GP_SANE_LIMIT)
        return false;
    if (gp_frame_is_on_wall_clock(gate->frame) && !convert(gate, start_ns, end_ns))
        return false;
    if (*start_ns < gate->source->start_ns - SLACK_NS ||
        *end_ns > gate->frame->sealed_ns + SLACK_NS)
        return false;
    *start_ns = correct(gate, *start_ns);
    int64_t corrected_ns = correct(gate, *end_ns);
    *end_ns = GP_MAX(*start_ns, corrected_ns);
    return true;
}

static bool is_size(int64_t bytes)
{
    return bytes >= 0 && bytes < INT64_C(1) << 48;
}

static bool admit_work(struct gate *gate, struct gp_work *work)
{
    bool launched = work->launch_ns > 0 && work->launch_ns <= gate->frame->sealed_ns;
    work->launch_ns = launched ? correct(gate, work->launch_ns) : GP_LAUNCH_UNKNOWN;
    return gp_source_borrow_shape(gate->source, work->shape) && is_size(work->bytes) &&
           place(gate, &work->start_ns, &work->end_ns);
}

/* Nearly all GPU work needs no more than the segments that the record before it left. Admits
 * records for as long as that is so, and returns the first that it has not. */
static struct gp_work *admit_usual_work(const struct gate *gate, struct gp_work *work,
                                        const struct gp_work *past)
{
    const struct gp_source *source = gate->source;
    const struct gp_segment wall = gate->wall, clock = gate->clock;
    const int64_t sealed_ns = gate->frame->sealed_ns;
    const int64_t wall_from_ns = GP_MAX(wall.from_ns, 1),
                  wall_until_ns = GP_MIN(wall.until_ns, GP_SANE_LIMIT);
    const int64_t from_ns = GP_MAX(clock.from_ns, GP_MAX(1, source->start_ns - SLACK_NS));
    const int64_t until_ns = GP_MIN(clock.until_ns, sealed_ns + SLACK_NS);
    for (; work < past; work++) {
        int64_t start_ns = work->start_ns, end_ns = work->end_ns, launch_ns = work->launch_ns;
        if (start_ns < wall_from_ns || end_ns < start_ns || end_ns >= wall_until_ns ||
            !gp_source_borrow_shape(source, work->shape) || !is_size(work->bytes))
            break;
        start_ns -= gp_segment_offset(&wall, start_ns);
        end_ns -= gp_segment_offset(&wall, end_ns);
        if (start_ns < from_ns || end_ns < start_ns || end_ns >= until_ns ||
            (launch_ns && (launch_ns < from_ns || launch_ns >= GP_MIN(until_ns, sealed_ns))))
            break;
        work->start_ns = start_ns -= gp_segment_offset(&clock, start_ns);
        end_ns -= gp_segment_offset(&clock, end_ns);
        work->end_ns = GP_MAX(start_ns, end_ns);
        work->launch_ns =
            launch_ns ? launch_ns - gp_segment_offset(&clock, launch_ns) : GP_LAUNCH_UNKNOWN;
    }
    return work;
}

static bool admit_call(struct gate *gate, struct gp_call *call)
{
    if (call->op < 0 || call->op >= GP_OP_COUNT) /* from a later release; it still took time */
        call->op = GP_OP_NONE;
    const struct gp_membership *own = gp_source_borrow_membership(gate->source, call->communicator);
    if (own && call->flags & GP_CALL_SHARE &&
        __builtin_mul_overflow(call->bytes, own->size, &call->bytes))
        return false;
    return (!call->op || own) && is_size(call->bytes) &&
           place(gate, &call->start_ns, &call->end_ns);
}

/* A name of no text is not defined, and has the id 0 here. */
static bool admit_range(struct gate *gate, struct gp_range *range)
{
    if (!gp_source_borrow_name(gate->source, range->name))
        range->name = 0;
    if (range->kind == GP_RANGE_MARK)
        range->end_ns = range->start_ns;
    return gate->source->names.count && range->number >= 0 && range->number < GP_SANE_LIMIT &&
           place(gate, &range->start_ns, &range->end_ns);
}

static bool admit_memory(struct gate *gate, struct gp_memory *memory)
{
    return memory->bytes > INT64_MIN && is_size(llabs(memory->bytes)) && is_size(memory->total) &&
           is_size(memory->reserved) && memory->device >= 0 && memory->device < MAX_GPUS &&
           place(gate, &memory->start_ns, &memory->end_ns);
}

size_t gp_admit_records(const struct gp_source *source, const struct gp_frame *frame, void *records)
{
    struct gate gate = {source, .frame = frame};
    const uint32_t kind = frame->kind, count = frame->records;
    size_t size = gp_batch_record_bytes(kind), kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct gp_work *work = records;
        if (kind == GP_FRAME_WORK && kept == i &&
            (kept = i = (size_t)(admit_usual_work(&gate, work + i, work + count) - work)) == count)
            break;
        void *record = (char *)records + i * size;
        bool valid = kind == GP_FRAME_WORK     ? admit_work(&gate, record)
                     : kind == GP_FRAME_CALLS  ? admit_call(&gate, record)
                     : kind == GP_FRAME_MEMORY ? admit_memory(&gate, record)
                                               : admit_range(&gate, record);
        if (valid && kept++ != i)
            memcpy((char *)records + (kept - 1) * size, record, size);
    }
    return kept;
}
