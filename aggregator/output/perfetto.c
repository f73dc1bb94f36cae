/* The merged timeline: a process for each rank, and a track for each stream, thread or range. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "aggregator/output/facts.h"
#include "aggregator/output/packets.h"
#include "aggregator/output/tracks.h"
#include "aggregator/output/walk.h"
#include "proto/terms.h"

struct sheet {
    struct gp_packets packets;
    int cause; /* of the first write that failed */
    GP_ARRAY(uint64_t) flows;

    /* Of the current source. */
    uint64_t process;
    struct gp_tracks tracks;
    struct gp_map counters; /* tracks, by name */
};

static void put(struct gp_walk *walk, struct gp_place place, struct gp_interval time,
                struct gp_slice *slice)
{
    struct sheet *x = walk->context;
    slice->track = gp_tracks_take(&x->tracks, place, time);
    slice->start_ns = (uint64_t)(time.start_ns - walk->origin_ns);
    slice->end_ns = (uint64_t)(time.end_ns - walk->origin_ns);
    gp_packets_slice(&x->packets, slice);
    if (!walk->failed && ferror(x->packets.out)) {
        walk->failed = true;
        x->cause = errno;
    }
}

static void add_bytes(struct gp_slice *slice, int64_t bytes)
{
    if (bytes != GP_BYTES_UNKNOWN)
        gp_slice_add_integer(slice, "bytes", bytes);
}

static void add_flows(struct gp_walk *walk, const struct gp_event *event, struct gp_slice *slice)
{
    struct sheet *x = walk->context;
    x->flows.count = 0;
    for (size_t i = 0; i < event->operation_count; i++) {
        const struct gp_call *one = &event->operations[i];
        uint32_t rank = gp_source_borrow_membership(walk->source, one->communicator)->rank;
        uint64_t key;
        if (gp_facts_key(walk->source, one, &key) &&
            !(gp_op_is_message(one->op) && one->peer == rank))
            GP_PUSH(x->flows) = key;
    }
    slice->flows = x->flows.items;
    slice->flow_count = x->flows.count;
}

static void describe_operations(const struct gp_source *source, const struct gp_event *event,
                                struct gp_slice *slice)
{
    const struct gp_call *first = event->operations;
    struct gp_carried carried = gp_facts_carried(source, event);
    gp_slice_add_text(slice, "op", gp_ops[carried.op].name);
    add_bytes(slice, carried.bytes);
    gp_slice_add_text(slice, "communicator", carried.communicator->label);
    if (!carried.communicator->unsized)
        gp_slice_add_integer(slice, "ranks", carried.communicator->size);
    if (event->operation_count > 1) {
        gp_slice_add_integer(slice, "operations", (int64_t)event->operation_count);
        return;
    }
    gp_slice_add_integer(slice, "sequence", first->sequence);
    gp_slice_add_text(slice, "type", carried.type);
    gp_slice_add_text(slice, "algorithm", gp_source_borrow_name(source, first->algorithm));
    gp_slice_add_text(slice, "protocol", gp_source_borrow_name(source, first->protocol));
    if (gp_op_is_message(carried.op))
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

static void write_event(struct gp_walk *walk, const struct gp_event *event, const char *range)
{
    struct dimensions grid, block;
    struct gp_slice slice = {.category = gp_facts_borrow_category(event),
                             .name = gp_facts_borrow_name(walk->source, event)};
    add_flows(walk, event, &slice);
    if (event->operation_count)
        describe_operations(walk->source, event, &slice);
    if (event->shape && event->shape->shape.kind == GP_WORK_KERNEL) {
        grid = format_dimensions(event->shape->shape.grid);
        block = format_dimensions(event->shape->shape.block);
        gp_slice_add_text(&slice, "grid", grid.text);
        gp_slice_add_text(&slice, "block", block.text);
    } else if (event->shape) {
        add_bytes(&slice, gp_facts_work_bytes(event));
    }
    gp_slice_add_text(&slice, "range", range);
    put(walk, gp_place_of_event(event), (struct gp_interval){event->start_ns, event->end_ns},
        &slice);
}

/* Shows a range again, from the start of the GPU work that it launched to the end of it. */
static void write_scope(void *context, const struct gp_scope *scope)
{
    struct gp_walk *walk = context;
    if (!scope->all.count)
        return;
    char *name = gp_label_text(walk->source, scope->range.name, scope->range.number);
    struct gp_slice slice = {.category = "gpu_range", .name = name};
    gp_slice_add_integer(&slice, "launches", scope->all.count);
    gp_slice_add_integer(&slice, "gpu_ns", gp_launched_time(&scope->all));
    put(walk, (struct gp_place){GP_PLACE_WORK_BY_RANGE, scope->range.thread, (int64_t)scope->depth},
        (struct gp_interval){scope->all.first_ns, scope->all.last_ns}, &slice);
    free(name);
}

static void write_range(struct gp_walk *walk, const struct gp_range *range, const char *name)
{
    bool mark = range->kind == GP_RANGE_MARK;
    put(walk, gp_place_of_range(range), (struct gp_interval){range->start_ns, range->end_ns},
        &(struct gp_slice){.category = mark ? "mark" : "range", name, .is_instant = mark});
}

static void write_gap(struct gp_walk *walk, struct gp_interval gap)
{
    put(walk, (struct gp_place){GP_PLACE_GAPS, 0, 0}, gap,
        &(struct gp_slice){.category = "gap", GP_GAP_NAME});
}

static void write_step(struct gp_walk *walk, size_t index)
{
    if (!walk->what->step_count)
        return;
    char *name = gp_format("step %zu", index + 1);
    put(walk, (struct gp_place){GP_PLACE_STEPS, 0, 0}, walk->steps->items[index],
        &(struct gp_slice){.category = "step", name});
    free(name);
}

static void write_point(struct gp_walk *walk, const struct gp_point *point)
{
    struct sheet *x = walk->context;
    char *name = gp_point_name(point);
    uint64_t *track = gp_map_get(&x->counters, name, strlen(name), sizeof *track);
    if (!*track)
        *track = gp_packets_counter(&x->packets, x->process, name);
    gp_packets_value(&x->packets, *track, (uint64_t)(point->at_ns - walk->origin_ns), point->value);
    free(name);
}

static uint64_t add_track(void *context, const struct gp_place *place, size_t lane,
                          const char *name)
{
    struct sheet *x = context;
    (void)place;
    (void)lane;
    return gp_packets_track(&x->packets, x->process, name);
}

static void begin_source(struct gp_walk *walk)
{
    struct sheet *x = walk->context;
    const struct gp_run *run = walk->what->run;
    char *name = gp_facts_name_source(run, walk->source);
    x->process =
        gp_packets_process(&x->packets, (int32_t)(walk->source - run->sources.items) + 1, name);
    x->tracks = (struct gp_tracks){walk->source, add_track, .context = x};
    free(name);
}

static void end_source(struct gp_walk *walk)
{
    struct sheet *x = walk->context;
    gp_tracks_free(&x->tracks);
    gp_map_clear(&x->counters);
}

bool gp_export_perfetto(struct gp_export *what, struct gp_destination *to, struct gp_error *err)
{
    static const struct gp_visitor visitor = {begin_source, write_event, write_scope, write_range,
                                              write_gap,    write_step,  write_point, end_source};
    struct sheet x = {.packets.out = fopen(to->draft, "wbe")};
    if (!x.packets.out)
        return gp_destination_fail(to, strerror(errno), err);
    gp_export_walk(what, &visitor, &x);
    if (fclose(x.packets.out) != 0 && !x.cause)
        x.cause = errno;
    gp_packets_free(&x.packets);
    free(x.flows.items);
    return !x.cause || gp_destination_fail(to, strerror(x.cause), err);
}
