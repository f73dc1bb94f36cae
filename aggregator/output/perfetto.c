/* The merged timeline: a process for each rank, and a track for each stream, thread or range. */
#include <inttypes.h>

#include "aggregator/output/formats.h"
#include "aggregator/output/tracks.h"
#include "aggregator/timeline/keys.h"
#include "aggregator/timeline/scopes.h"
#include "aggregator/timeline/terms.h"
#include "proto/hash.h"

/* Of one source. */
struct sheet {
    struct gp_tracks tracks;
    const struct gp_source *source;
    const struct gp_cover *cover; /* NULL for everything */
    struct gp_labels labels;
    struct gp_interval launched; /* when the work that is written was */
    GP_ARRAY(uint64_t) flows;
};

static struct gp_place place_of(const struct gp_event *event)
{
    if (event->shape)
        return (struct gp_place){GP_PLACE_STREAM, event->shape->shape.device,
                                 event->shape->shape.stream};
    if (event->call->role == GP_ROLE_REQUEST)
        return (struct gp_place){GP_PLACE_MPI_REQUESTS, 0, 0};
    return (struct gp_place){GP_PLACE_MPI_CALLS, event->call->thread, 0};
}

/* The size is the whole event's, as in the report. The rest is its first operation's. */
static void describe_operations(struct sheet *x, const struct gp_event *event,
                                struct gp_slice *slice)
{
    const struct gp_call *first = event->operations;
    const struct gp_communicator *communicator =
        gp_source_borrow_membership(x->source, first->communicator)->communicator;
    int64_t op = first->op, bytes = 0, received_bytes = 0;
    x->flows.count = 0;
    for (const struct gp_call *one = first; one < first + event->operation_count; one++) {
        struct gp_match_key key;
        if (one->op != op && op != GP_OP_MIXED)
            op = gp_op_is_message(one->op) && gp_op_is_message(first->op) ? GP_OP_SENDRECV
                                                                          : GP_OP_MIXED;
        *(one->op == GP_OP_RECV ? &received_bytes : &bytes) += one->bytes;
        if (!gp_match_key_of(x->source, one, &key))
            continue;
        const int64_t parts[] = {key.op, key.sequence, key.sender, key.receiver, key.tag};
        if (key.op != GP_OP_SEND || key.sender != key.receiver)
            GP_PUSH(x->flows) = gp_hash_bytes(key.communicator->hash, parts, sizeof parts);
    }
    slice->flows = x->flows.items;
    slice->flow_count = x->flows.count;
    gp_slice_add_text(slice, "op", gp_ops[op].name);
    if (!communicator->unsized || !(first->flags & GP_CALL_SHARE))
        gp_slice_add_integer(slice, "bytes", GP_MAX(bytes, received_bytes));
    gp_slice_add_text(slice, "communicator", communicator->label);
    if (!communicator->unsized)
        gp_slice_add_integer(slice, "ranks", communicator->size);
    if (event->operation_count > 1) {
        gp_slice_add_integer(slice, "operations", (int64_t)event->operation_count);
        return;
    }
    gp_slice_add_integer(slice, "sequence", first->sequence);
    gp_slice_add_text(slice, "type", gp_source_borrow_name(x->source, first->type));
    gp_slice_add_text(slice, "algorithm", gp_source_borrow_name(x->source, first->algorithm));
    gp_slice_add_text(slice, "protocol", gp_source_borrow_name(x->source, first->protocol));
    if (gp_op_is_message(op))
        gp_slice_add_integer(slice, "peer", first->peer);
}

struct dimensions {
    char text[40];
};

static struct dimensions format_dimensions(const uint32_t sizes[3])
{
    struct dimensions d;
    snprintf(d.text, sizeof d.text, "%" PRIu32 "x%" PRIu32 "x%" PRIu32, sizes[0], sizes[1],
             sizes[2]);
    return d;
}

static void write_event(struct sheet *x, const struct gp_event *event, const struct gp_scope *scope)
{
    static const char *const categories[] = {
        [GP_COMPUTE] = "compute", [GP_COMMUNICATION] = "communication", [GP_MEMORY] = "memory"};
    struct dimensions grid, block;
    struct gp_slice slice = {0};
    if (event->operation_count)
        describe_operations(x, event, &slice);
    if (event->shape) {
        slice.category = categories[event->activity];
        slice.name = event->shape->name;
    } else {
        bool request = event->call->role == GP_ROLE_REQUEST;
        const char *name = gp_source_borrow_name(x->source, event->call->name);
        slice.category = request ? "mpi_request" : "mpi_call";
        slice.name = name ? name : "MPI";
    }
    if (event->shape && event->shape->shape.kind == GP_WORK_KERNEL) {
        grid = format_dimensions(event->shape->shape.grid);
        block = format_dimensions(event->shape->shape.block);
        gp_slice_add_text(&slice, "grid", grid.text);
        gp_slice_add_text(&slice, "block", block.text);
    } else if (event->shape) {
        gp_slice_add_integer(&slice, "bytes", event->bytes);
    }
    char *range = scope ? gp_label_text(x->source, scope->range.name, scope->range.number) : NULL;
    gp_slice_add_text(&slice, "range", range);
    gp_tracks_put(&x->tracks, place_of(event), (struct gp_interval){event->start_ns, event->end_ns},
                  &slice);
    free(range);
}

/* Shows a range again, from the start of the GPU work that it launched to the end of it. */
static void write_scope(void *context, const struct gp_scope *scope)
{
    struct sheet *x = context;
    if (!scope->all.count)
        return;
    char *name = gp_label_text(x->source, scope->range.name, scope->range.number);
    struct gp_slice slice = {.category = "gpu_range", .name = name};
    gp_slice_add_integer(&slice, "launches", scope->all.count);
    gp_slice_add_integer(&slice, "gpu_ns", gp_launched_time(&scope->all));
    gp_tracks_put(
        &x->tracks,
        (struct gp_place){GP_PLACE_WORK_BY_RANGE, scope->range.thread, (int64_t)scope->depth},
        (struct gp_interval){scope->all.first_ns, scope->all.last_ns}, &slice);
    free(name);
}

static void write_events(struct sheet *x, const struct gp_run *run, struct gp_omissions *omissions)
{
    struct gp_cursor *cursor = gp_cursor_new(x->source, &run->traced);
    struct gp_scopes *scopes = gp_scopes_new(&x->labels, write_scope, x);
    for (struct gp_event event;
         !ferror(x->tracks.packets->out) && gp_cursor_next(cursor, &event);) {
        bool shown =
            !x->cover || gp_intervals_find(gp_cover_borrow(x->cover, x->source), event.start_ns);
        const struct gp_scope *scope =
            event.shape ? gp_scopes_attribute(scopes, &event, shown) : NULL;
        if (!shown)
            continue;
        write_event(x, &event, scope);
        if (event.launch_ns != GP_LAUNCH_UNKNOWN)
            gp_interval_widen(&x->launched, (struct gp_interval){event.launch_ns, event.launch_ns});
    }
    gp_scopes_finish(scopes);
    gp_cursor_free(cursor, omissions);
}

/* Of chosen steps, a range is shown if it was open in them, or while their work was launched. */
static bool is_shown(const struct sheet *x, const struct gp_range *range)
{
    return !x->cover ||
           (range->start_ns <= x->launched.end_ns && range->end_ns > x->launched.start_ns) ||
           gp_intervals_measure(gp_cover_borrow(x->cover, x->source), range->start_ns,
                                GP_MAX(range->end_ns, range->start_ns + 1));
}

static void write_ranges(struct sheet *x)
{
    struct gp_cursor *cursor = gp_cursor_new_ranges(x->source);
    for (struct gp_range range;
         !ferror(x->tracks.packets->out) && gp_cursor_next_range(cursor, &range);) {
        if (!is_shown(x, &range))
            continue;
        bool mark = range.kind == GP_RANGE_MARK;
        char *name = gp_label_text(x->source, range.name, range.number);
        struct gp_slice slice = {.category = mark ? "mark" : "range", name, .is_instant = mark};
        struct gp_place place =
            range.kind == GP_RANGE_FREE
                ? (struct gp_place){GP_PLACE_FREE_RANGES, 0, range.domain}
                : (struct gp_place){GP_PLACE_RANGES, range.thread, range.domain};
        gp_tracks_put(&x->tracks, place, (struct gp_interval){range.start_ns, range.end_ns},
                      &slice);
        free(name);
    }
    gp_cursor_free(cursor, NULL);
}

static void write_steps(struct sheet *x)
{
    const struct gp_interval *steps = gp_cover_borrow_steps(x->cover, x->source)->items;
    for (size_t i = x->cover->first_step; i < x->cover->first_step + x->cover->step_count; i++) {
        char *name = gp_format("step %zu", i + 1);
        gp_tracks_put(&x->tracks, (struct gp_place){GP_PLACE_STEPS, 0, 0}, steps[i],
                      &(struct gp_slice){.category = "step", name});
        free(name);
    }
}

/* So that a GPU that was not watched does not look idle. */
static void write_gaps(struct sheet *x, const struct gp_run *run)
{
    gp_intervals gaps = {0};
    struct gp_interval shown = {x->tracks.origin_ns,
                                gp_source_correct(x->source, x->source->last_ns)};
    if (x->cover) {
        const gp_intervals *covered = gp_cover_borrow(x->cover, x->source);
        shown = covered->count ? (struct gp_interval){covered->items->start_ns,
                                                      covered->items[covered->count - 1].end_ns}
                               : (struct gp_interval){0};
    }
    gp_intervals_append(&gaps, shown);
    gp_intervals_subtract(&gaps, &run->traced);
    GP_EACH (gap, gaps)
        gp_tracks_put(&x->tracks, (struct gp_place){GP_PLACE_GAPS, 0, 0}, *gap,
                      &(struct gp_slice){.category = "gap", "not traced on every rank"});
    free(gaps.items);
}

static uint64_t add_process(struct gp_packets *packets, const struct gp_run *run,
                            const struct gp_source *source)
{
    /* Padded, so that the viewer's order by name is the order by rank. */
    int digits = snprintf(NULL, 0, "%" PRId64, run->world_size - 1);
    char *name = gp_format("rank %0*" PRId64 " (%s%s)", digits, source->rank,
                           source->host ? source->host : "?", run->simulated ? ", simulated" : "");
    uint64_t process =
        gp_packets_process(packets, (int32_t)(source - run->sources.items) + 1, name);
    free(name);
    return process;
}

/* It is the same whichever ranks and steps are chosen. */
static int64_t first_start(const struct gp_run *run)
{
    int64_t first_ns = INT64_MAX;
    GP_EACH (source, run->sources) {
        struct gp_cursor *cursors[] = {gp_cursor_new(source, NULL), gp_cursor_new_ranges(source)};
        for (size_t i = 0; i < GP_COUNT(cursors); i++) {
            int64_t own_ns = gp_cursor_peek(cursors[i]);
            first_ns = GP_MIN(first_ns, own_ns);
            gp_cursor_free(cursors[i], NULL);
        }
    }
    return first_ns;
}

size_t gp_output_perfetto(FILE *out, const struct gp_export *what, gp_strings *warnings)
{
    const struct gp_run *run = what->run;
    struct gp_packets packets = {.out = out};
    struct gp_omissions omissions = {0};
    int64_t origin_ns = first_start(run);
    GP_EACH (source, run->sources) {
        if (what->shown && !what->shown[source - run->sources.items])
            continue;
        struct sheet x = {
            {&packets, source, add_process(&packets, run, source), .origin_ns = origin_ns},
            source,
            what->cover,
            .launched = {INT64_MAX, INT64_MIN}};
        gp_labels_read(&x.labels, source);
        write_events(&x, run, &omissions);
        write_ranges(&x);
        write_gaps(&x, run);
        if (x.cover)
            write_steps(&x);
        gp_labels_free(&x.labels);
        gp_tracks_free(&x.tracks);
        free(x.flows.items);
    }
    gp_omissions_warn(&omissions, what->run->imported, warnings);
    gp_packets_free(&packets);
    return packets.slices;
}
