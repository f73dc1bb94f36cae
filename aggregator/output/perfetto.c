/* The merged timeline: a process for each rank, and a track for each stream or MPI thread. */
#include <inttypes.h>

#include "aggregator/output/formats.h"
#include "aggregator/output/packets.h"
#include "aggregator/timeline/cursor.h"
#include "aggregator/timeline/keys.h"
#include "aggregator/timeline/terms.h"
#include "proto/hash.h"

enum place_kind {
    STREAM,
    MPI_CALLS,
    MPI_REQUESTS,
};

/* Where an event belongs. It has no padding. */
struct place {
    int64_t kind;
    int64_t owner; /* a GPU or a thread */
    int64_t stream;
};

/* Events of one place that overlap go on further tracks, so that none is cut or nested. */
struct lane {
    uint64_t track;
    int64_t busy_until_ns;
};
typedef GP_ARRAY(struct lane) lanes;

struct export
{
    struct gp_packets packets;
    int64_t origin_ns;
    GP_ARRAY(uint64_t) flows;

    /* Of the source being written. */
    const struct gp_source *source;
    uint64_t process;
    struct gp_map places; /* to lanes */
};

static uint64_t add_track(struct export *x, const struct place *place, size_t lane)
{
    char *name = place->kind == STREAM
                     ? gp_format("GPU %" PRId64 " stream %" PRId64, place->owner, place->stream)
                 : place->kind == MPI_REQUESTS ? gp_format("MPI requests")
                 : place->owner == x->source->pid
                     ? gp_format("MPI calls")
                     : gp_format("MPI calls, thread %" PRId64, place->owner);
    char *numbered = gp_format("%s (%zu)", name, lane + 1);
    uint64_t track = gp_packets_track(&x->packets, x->process, lane ? numbered : name);
    free(numbered);
    free(name);
    return track;
}

static uint64_t track_for(struct export *x, const struct gp_event *event)
{
    struct place place = {MPI_REQUESTS, 0, 0};
    if (event->shape)
        place = (struct place){STREAM, event->shape->shape.device, event->shape->shape.stream};
    else if (event->call->role != GP_ROLE_REQUEST)
        place = (struct place){MPI_CALLS, event->call->thread, 0};
    lanes *all = gp_map_get(&x->places, &place, sizeof place, sizeof *all);
    GP_EACH (lane, *all)
        if (lane->busy_until_ns <= event->start_ns) {
            lane->busy_until_ns = event->end_ns;
            return lane->track;
        }
    uint64_t track = add_track(x, &place, all->count);
    GP_PUSH(*all) = (struct lane){track, event->end_ns};
    return track;
}

static void add_integer(struct gp_slice *slice, const char *name, int64_t value)
{
    slice->arguments[slice->argument_count++] = (struct gp_slice_argument){name, NULL, value};
}

static void add_text(struct gp_slice *slice, const char *name, const char *text)
{
    if (text)
        slice->arguments[slice->argument_count++] = (struct gp_slice_argument){name, text, 0};
}

/* The size is the whole event's, as in the report. The rest is its first operation's. */
static void describe_operations(struct export *x, const struct gp_event *event,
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
    add_text(slice, "op", gp_ops[op].name);
    add_integer(slice, "bytes", GP_MAX(bytes, received_bytes));
    add_text(slice, "communicator", communicator->label);
    if (!communicator->unsized)
        add_integer(slice, "ranks", communicator->size);
    if (event->operation_count > 1) {
        add_integer(slice, "operations", (int64_t)event->operation_count);
        return;
    }
    add_integer(slice, "sequence", first->sequence);
    add_text(slice, "type", gp_source_borrow_name(x->source, first->type));
    add_text(slice, "algorithm", gp_source_borrow_name(x->source, first->algorithm));
    add_text(slice, "protocol", gp_source_borrow_name(x->source, first->protocol));
    if (gp_op_is_message(op))
        add_integer(slice, "peer", first->peer);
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

static void write_event(struct export *x, const struct gp_event *event)
{
    static const char *const categories[] = {
        [GP_COMPUTE] = "compute", [GP_COMMUNICATION] = "communication", [GP_MEMORY] = "memory"};
    struct dimensions grid, block;
    struct gp_slice slice = {
        .track = track_for(x, event),
        .start_ns = (uint64_t)(event->start_ns - x->origin_ns),
        .end_ns = (uint64_t)(event->end_ns - x->origin_ns),
    };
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
        add_text(&slice, "grid", grid.text);
        add_text(&slice, "block", block.text);
    } else if (event->shape) {
        add_integer(&slice, "bytes", event->bytes);
    }
    gp_packets_slice(&x->packets, &slice);
}

static size_t write_source(struct export *x, const struct gp_run *run,
                           const struct gp_source *source, struct gp_omissions *omissions)
{
    /* Padded, so that the viewer's order by name is the order by rank. */
    int digits = snprintf(NULL, 0, "%" PRId64, run->world_size - 1);
    char *name = gp_format("rank %0*" PRId64 " (%s%s)", digits, source->rank,
                           source->host ? source->host : "?", run->simulated ? ", simulated" : "");
    x->source = source;
    x->process = gp_packets_process(&x->packets, (int32_t)(source - run->sources.items) + 1, name);
    free(name);

    size_t slices = 0;
    struct gp_cursor *cursor = gp_cursor_new(source);
    for (struct gp_event event; !ferror(x->packets.out) && gp_cursor_next(cursor, &event); slices++)
        write_event(x, &event);
    gp_cursor_free(cursor, omissions);
    for (lanes *all = gp_map_first(&x->places); all; all = gp_map_next(all))
        free(all->items);
    gp_map_clear(&x->places);
    return slices;
}

static int64_t first_start(const struct gp_run *run)
{
    int64_t first_ns = INT64_MAX;
    GP_EACH (source, run->sources) {
        struct gp_cursor *cursor = gp_cursor_new(source);
        int64_t own_ns = gp_cursor_peek(cursor);
        first_ns = GP_MIN(first_ns, own_ns);
        gp_cursor_free(cursor, &(struct gp_omissions){0});
    }
    return first_ns;
}

size_t gp_output_perfetto(FILE *out, const struct gp_run *run, gp_strings *warnings)
{
    struct export x = {.packets.out = out, .origin_ns = first_start(run)};
    struct gp_omissions omissions = {0};
    size_t slices = 0;
    GP_EACH (source, run->sources)
        slices += write_source(&x, run, source, &omissions);
    gp_omissions_warn(&omissions, warnings);
    gp_packets_free(&x.packets);
    free(x.flows.items);
    return slices;
}
