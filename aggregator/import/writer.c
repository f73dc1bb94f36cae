#include "aggregator/import/writer.h"

#include "aggregator/import/glossary.h"
#include "proto/batch.h"
#include "proto/define.h"
#include "proto/hash.h"
#include "proto/intervals.h"
#include "proto/wire.h"

/* One rank's source. */
struct draft {
    const struct gp_trace_job *job;
    struct {
        struct gp_part *const *items;
        size_t count;
    } parts;
    const gp_intervals *cycles; /* of all ranks, on the run's clock; none unless a rank has two */
    struct gp_interval life;
    struct gp_glossary glossary;
    gp_bytes frames;
    uint64_t sequence, records;
};

static struct gp_frame next_frame(struct draft *draft, enum gp_frame_kind kind, size_t records)
{
    draft->records += records;
    return (struct gp_frame){kind, (uint32_t)records, draft->sequence++,
                             .sealed_ns = draft->life.end_ns};
}

static void write_message(struct draft *draft, enum gp_frame_kind kind, const gp_bytes *packed)
{
    struct gp_frame frame = next_frame(draft, kind, 0);
    gp_frame_write(&draft->frames, &frame, packed);
}

static void place(const struct gp_part *part, int64_t *at_ns)
{
    *at_ns = *at_ns == GP_TRACE_NO_TIME ? 0 : *at_ns + part->shift_ns;
}

static void write_stash(struct draft *draft, const struct gp_part *part, int64_t earlier_work)
{
    struct gp_frame_scan scan = {.data = part->frames.items, .size = part->frames.count};
    for (struct gp_frame frame; gp_frame_next(&scan, &frame);) {
        void *records = gp_batch_read(&frame);
        for (size_t i = 0; frame.kind == GP_FRAME_WORK && i < frame.records; i++) {
            struct gp_work *work = (struct gp_work *)records + i;
            place(part, &work->start_ns);
            place(part, &work->end_ns);
            place(part, &work->launch_ns);
            work->shape = gp_glossary_shape(&draft->glossary, work->shape);
            work->correlation += earlier_work;
        }
        for (size_t i = 0; frame.kind == GP_FRAME_RANGES && i < frame.records; i++) {
            struct gp_range *range = (struct gp_range *)records + i;
            place(part, &range->start_ns);
            place(part, &range->end_ns);
            range->name = gp_glossary_name(&draft->glossary, range->name);
            range->domain = gp_glossary_name(&draft->glossary, range->domain);
        }
        for (size_t i = 0; frame.kind == GP_FRAME_MEMORY && i < frame.records; i++) {
            struct gp_memory *memory = (struct gp_memory *)records + i;
            place(part, &memory->start_ns);
            place(part, &memory->end_ns);
        }
        gp_batch_write(&draft->frames, next_frame(draft, frame.kind, frame.records), records);
        free(records);
    }
}

static void write_operations(struct draft *draft, const struct gp_part *part, int64_t earlier_work)
{
    GP_ARRAY(struct gp_call) calls = {0};
    GP_EACH (operation, part->operations) {
        if (!operation->communicator)
            continue;
        struct gp_call call = operation->call;
        place(part, &call.start_ns);
        place(part, &call.end_ns);
        call.communicator = gp_glossary_communicator(&draft->glossary, operation);
        call.type = gp_glossary_name(&draft->glossary, call.type);
        call.correlation += earlier_work;
        GP_PUSH(calls) = call;
    }
    for (size_t first = 0; first < calls.count; first += GP_FRAME_MAX_RECORDS) {
        size_t count = GP_MIN(calls.count - first, GP_FRAME_MAX_RECORDS);
        gp_batch_write(&draft->frames, next_frame(draft, GP_FRAME_CALLS, count),
                       calls.items + first);
    }
    free(calls.items);
}

/* Ranks begin a cycle a little apart, and each was profiled from before its first event. So each
 * gets the whole cycle, and no rank's step is cut by another's edge. */
static struct gp_interval window_of(const struct draft *draft, const struct gp_part *part)
{
    const struct gp_interval *cycle =
        gp_intervals_find(draft->cycles, part->first_ns - part->offset_ns);
    if (!cycle)
        return (struct gp_interval){part->first_ns, part->last_ns};
    return (struct gp_interval){GP_MAX(1, cycle->start_ns + part->offset_ns),
                                cycle->end_ns + part->offset_ns};
}

static void define_windows(const struct draft *draft, gp_bytes *packed)
{
    Gp__Window window = GP__WINDOW__INIT;
    GP_EACH (part, draft->parts) {
        struct gp_interval whole = window_of(draft, *part);
        int64_t shift_ns = (*part)->shift_ns;
        gp_intervals traced = {0};
        GP_PUSH(traced) = (struct gp_interval){whole.start_ns - shift_ns, whole.end_ns - shift_ns};
        gp_intervals_subtract(&traced, &(*part)->file->gaps);
        GP_EACH (own, traced) {
            window.id++;
            window.start_ns = own->start_ns + shift_ns;
            window.end_ns = own->end_ns + shift_ns;
            GP_DEFINE(packed, windows, &window);
        }
        free(traced.items);
    }
}

static gp_bytes introduce(const struct draft *draft)
{
    const struct gp_part *first = draft->parts.items[0];
    Gp__Identity identity = GP__IDENTITY__INIT;
    gp_bytes packed = {0};
    int64_t work_count = 0;
    identity.host = gp_wire_text(first->host ? first->host : "");
    identity.pid = first->pid;
    identity.rank = first->rank;
    identity.world_size = draft->job->world_size;
    identity.start_ns = draft->life.start_ns;
    identity.windowed = draft->cycles->count > 0;
    identity.imported = true;
    GP_EACH (part, draft->parts) {
        identity.simulated |= (*part)->file->simulated;
        identity.windowed |= (*part)->file->gaps.count > 0;
        work_count += (*part)->work_count;
    }
    gp_define_identity(&packed, &identity);
    if (identity.windowed)
        define_windows(draft, &packed);
    if (!work_count)
        GP_DEFINE(&packed, notices,
                  gp_wire_text("the trace has no GPU work. The profiler records it only with "
                               "ProfilerActivity.CUDA, and writes it after the operators"));
    if (first == draft->job->parts.items[0])
        GP_EACH (remark, draft->job->remarks)
            GP_DEFINE(&packed, remarks, gp_wire_text(*remark));
    return packed;
}

static void write_definitions(struct draft *draft)
{
    gp_bytes introduction = introduce(draft);
    for (int copy = 0; copy < 2; copy++) {
        write_message(draft, GP_FRAME_DEFINITIONS, &introduction);
        GP_EACH (packed, draft->glossary.frames_worth)
            write_message(draft, GP_FRAME_DEFINITIONS, packed);
        write_message(draft, GP_FRAME_DEFINITIONS, &draft->glossary.packed);
    }
    free(introduction.items);
}

static void add_estimate(gp_bytes *packed, const struct gp_part *part, int64_t at_ns)
{
    Gp__ClockEstimate estimate = GP__CLOCK_ESTIMATE__INIT;
    Gp__Status status = GP__STATUS__INIT;
    estimate.at_ns = at_ns;
    estimate.offset_ns = part->offset_ns;
    estimate.error_ns = part->error_ns;
    status.n_estimates = 1;
    status.estimates = (Gp__ClockEstimate *[]){&estimate};
    if (part->has_clock)
        gp_message_append(packed, &status.base);
}

/* Work is stored on the wall clock, which here is the raw clock. */
static void write_status(struct draft *draft)
{
    Gp__WallSample wall = GP__WALL_SAMPLE__INIT;
    Gp__Status status = GP__STATUS__INIT;
    gp_bytes packed = {0};
    wall.raw_ns = draft->life.start_ns;
    status.n_wall = 1;
    status.wall = (Gp__WallSample *[]){&wall};
    status.produced = draft->records;
    status.state = GP__STATUS__STATE__EXITED;
    GP_EACH (part, draft->parts) {
        if ((*part)->file->ending != GP_SCAN_WHOLE)
            status.state = GP__STATUS__STATE__LOST;
        add_estimate(&packed, *part, (*part)->first_ns);
        if (draft->parts.count > 1)
            add_estimate(&packed, *part, (*part)->last_ns);
    }
    gp_message_append(&packed, &status.base);
    write_message(draft, GP_FRAME_STATUS, &packed);
    free(packed.items);
}

static struct gp_source_image write_source(struct draft *draft)
{
    int64_t work_count = 0;
    draft->life = window_of(draft, draft->parts.items[0]);
    GP_EACH (part, draft->parts)
        gp_interval_widen(&draft->life, window_of(draft, *part));
    GP_EACH (part, draft->parts) {
        gp_glossary_turn_to(&draft->glossary, (*part)->file);
        write_operations(draft, *part, work_count);
        write_stash(draft, *part, work_count);
        work_count += (*part)->work_count;
        free((*part)->frames.items);
        (*part)->frames = (gp_bytes){0};
    }
    write_definitions(draft);
    write_status(draft);
    gp_glossary_free(&draft->glossary);
    return (struct gp_source_image){gp_hash_add(0, (uint64_t)draft->parts.items[0]->rank),
                                    draft->frames};
}

gp_source_images gp_writer_write(const struct gp_trace_job *job)
{
    GP_ARRAY(struct draft) drafts = {0};
    gp_intervals cycles = {0};
    GP_EACH (each, job->parts) {
        const struct gp_part *part = *each;
        if (each == job->parts.items || each[-1]->rank != part->rank)
            GP_PUSH(drafts) = (struct draft){job, {each, 0}, .cycles = &cycles};
        drafts.items[drafts.count - 1].parts.count++;
        GP_PUSH(cycles) = (struct gp_interval){part->first_ns - part->offset_ns,
                                               part->last_ns - part->offset_ns + 1};
    }
    cycles.count = drafts.count < job->parts.count ? cycles.count : 0;
    gp_intervals_unite(&cycles);

    gp_source_images sources = {0};
    GP_RESERVE(sources, drafts.count);
    sources.count = drafts.count;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < drafts.count; i++)
        sources.items[i] = write_source(&drafts.items[i]);
    free(drafts.items);
    free(cycles.items);
    return sources;
}
