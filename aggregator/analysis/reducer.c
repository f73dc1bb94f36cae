#include "aggregator/analysis/reducer.h"

#include <string.h>

#include "aggregator/timeline/keys.h"
#include "proto/hash.h"

static struct gp_worker *worker_of(struct gp_reducer *reducer, uint32_t device)
{
    GP_EACH (worker, reducer->workers)
        if (worker->device == device)
            return worker;
    return NULL;
}

static int compare_devices(const void *a, const void *b)
{
    return GP_COMPARE(((const struct gp_worker *)a)->device, ((const struct gp_worker *)b)->device);
}

static void prepare_kernel(struct gp_shape_totals *totals, const struct gp_known_shape *known,
                           struct gp_map *durations)
{
    totals->durations =
        gp_map_get(durations, known->name, strlen(known->name), sizeof *totals->durations);
    totals->key =
        gp_hash_bytes(gp_hash_text(0, known->name), known->shape.grid, sizeof known->shape.grid);
    totals->key = gp_hash_bytes(totals->key, known->shape.block, sizeof known->shape.block);
}

/* What a replay measures: the steps that are covered, or else all that was traced. */
static gp_intervals spans_of(const struct gp_cover *cover, const struct gp_source *source)
{
    if (cover->whole)
        return cover->run->traced;
    return (gp_intervals){gp_cover_borrow_steps(cover, source)->items + cover->first_step,
                          cover->step_count, 0};
}

/* The profiler starts and stops at times of its own, which are no part of a rank's span. */
static bool notes_cycles(const struct gp_reducer *reducer)
{
    return reducer->source->imported && reducer->cover->whole;
}

void gp_reducer_init(struct gp_reducer *reducer, const struct gp_source *source,
                     const struct gp_cover *cover, struct gp_map *durations)
{
    *reducer = (struct gp_reducer){
        .source = source,
        .cursor =
            gp_run_owns(cover->run, source) ? gp_cursor_new(source, &cover->run->traced) : NULL,
        .cover = cover,
        .shapes = gp_alloc(source->shapes.count, sizeof *reducer->shapes),
    };
    const gp_intervals *steps = gp_cover_borrow_steps(cover, source);
    struct gp_worker worker = {.source = source,
                               .shapes = reducer->shapes,
                               .swept_ns = INT64_MIN,
                               .covered = gp_cover_borrow(cover, source),
                               .all_steps = steps,
                               .lateness.last_met_ns = INT64_MIN,
                               .computing_until_ns = -GP_SANE_LIMIT,
                               .company = {steps, .comm_until_ns = -GP_SANE_LIMIT}};
    gp_track_init(&worker.track, spans_of(cover, source),
                  gp_source_correct(source, source->start_ns), source->gpu_sharers * GP_TURN_NS,
                  notes_cycles(reducer));
    GP_EACH (known, source->shapes) {
        if (known->shape.kind == GP_WORK_KERNEL)
            prepare_kernel(&reducer->shapes[known - source->shapes.items], known, durations);
        if (!known->shape.kind || worker_of(reducer, known->shape.device))
            continue;
        worker.is_gpu = true;
        worker.device = known->shape.device;
        GP_PUSH(reducer->workers) = worker;
    }
    if (!worker.is_gpu)
        GP_PUSH(reducer->workers) = worker;
    GP_SORT(reducer->workers, compare_devices);
}

/* Notes for how long the GPU had been idle. */
static void add_gap(const struct gp_reducer *reducer, struct gp_worker *worker, int64_t until_ns,
                    const struct gp_interval *covered, struct gp_shape_totals *next)
{
    int64_t from_ns = worker->sweep.last_ns;
    if (!worker->sweep.used || until_ns <= from_ns)
        return;
    int64_t covered_ns = covered && covered->start_ns <= from_ns
                             ? until_ns - from_ns
                             : gp_intervals_measure(worker->covered, from_ns, until_ns);
    if (until_ns - from_ns < GP_STALL_NS) {
        worker->gaps_ns += covered_ns;
    } else if (covered_ns && gp_intervals_hold(&reducer->cover->run->traced, from_ns, until_ns)) {
        worker->stalls++;
        worker->longest_stall_ns = GP_MAX(worker->longest_stall_ns, covered_ns);
        next->stall_ns += covered_ns;
    }
}

static void add_to_cycle(struct gp_worker *worker, const struct gp_event *event)
{
    const gp_intervals *covered = worker->covered;
    int64_t end_ns = GP_MAX(event->end_ns, event->start_ns + 1);
    for (size_t i = gp_intervals_seek(covered, event->start_ns);
         i < covered->count && covered->items[i].start_ns < end_ns; i++) {
        struct gp_interval cycle = covered->items[i];
        struct gp_interval work = {GP_MAX(event->start_ns, cycle.start_ns),
                                   GP_MIN(event->end_ns, cycle.end_ns)};
        size_t at = gp_intervals_seek(&worker->cycles, cycle.start_ns);
        if (at < worker->cycles.count)
            gp_interval_widen(&worker->cycles.items[at], work);
        else
            GP_PUSH(worker->cycles) = work;
    }
}

static inline void count(struct gp_shape_totals *totals, int64_t duration_ns, int64_t bytes)
{
    totals->shortest_ns = totals->count++ ? GP_MIN(totals->shortest_ns, duration_ns) : duration_ns;
    totals->longest_ns = GP_MAX(totals->longest_ns, duration_ns);
    totals->time_ns += duration_ns;
    totals->bytes += bytes;
    if (totals->durations)
        gp_durations_add(totals->durations, &totals->tally, duration_ns);
}

static void add_compute(struct gp_worker *worker, int64_t start_ns, int64_t end_ns)
{
    worker->computed_ns += GP_MAX(0, end_ns - GP_MAX(start_ns, worker->computing_until_ns));
    worker->computing_until_ns = GP_MAX(worker->computing_until_ns, end_ns);
}

static void add_work(struct gp_reducer *reducer, struct gp_worker *worker,
                     const struct gp_event *event)
{
    static const enum gp_layer layers[] = {[GP_COMPUTE] = GP_LAYER_COMPUTE,
                                           [GP_COMMUNICATION] = GP_LAYER_COMMUNICATION,
                                           [GP_MEMORY] = GP_LAYER_MEMORY};
    struct gp_shape_totals *totals = &reducer->shapes[event->shape - reducer->source->shapes.items];
    const struct gp_interval *covered = gp_intervals_find(worker->covered, event->start_ns);
    add_gap(reducer, worker, event->start_ns, covered, totals);
    gp_sweep_add(&worker->sweep, layers[event->activity], event->start_ns, event->end_ns);
    if (notes_cycles(reducer))
        add_to_cycle(worker, event);
    if (event->activity != GP_MEMORY)
        gp_company_add(&worker->company, event, covered ? totals : NULL);
    if (event->activity != GP_COMMUNICATION)
        gp_track_work(&worker->track, event);
    if (event->activity == GP_COMPUTE) {
        worker->history.signature += totals->key;
        add_compute(worker, event->start_ns, event->end_ns);
    }
    if (covered)
        count(totals, event->end_ns - event->start_ns, event->bytes);
}

_Static_assert(GP_STREAK_GAP_NS <= GP_STALL_NS, "a streak has no stall in it");

/* What add_work() does for each of its kernels. `shapes` is NULL if they are not covered. */
static void add_streak(struct gp_worker *worker, struct gp_streak streak,
                       struct gp_shape_totals *shapes)
{
    int64_t busy_until_ns = worker->sweep.last_ns, gaps_ns = 0, computed_ns = 0;
    uint64_t signature = 0;
    GP_EACH (work, streak) {
        int64_t duration_ns = work->end_ns - work->start_ns;
        gaps_ns += GP_MAX(0, work->start_ns - busy_until_ns);
        busy_until_ns = GP_MAX(busy_until_ns, work->end_ns);
        computed_ns += duration_ns;
        signature += worker->shapes[work->shape].key;
        if (shapes)
            count(&shapes[work->shape], duration_ns, work->bytes);
    }
    worker->gaps_ns += shapes ? gaps_ns : 0;
    worker->computed_ns += computed_ns;
    worker->computing_until_ns = streak.items[streak.count - 1].end_ns;
    worker->history.signature += signature;
    gp_sweep_add_compute(&worker->sweep, streak.items, streak.count);
    gp_company_add_streak(&worker->company, streak, shapes);
    for (const struct gp_work *work = streak.items;
         !worker->track.ended && work < streak.items + streak.count; work++)
        gp_track_work(&worker->track,
                      &(struct gp_event){work->start_ns, work->end_ns, work->launch_ns,
                                         .shape = &worker->source->shapes.items[work->shape],
                                         .correlation = work->correlation});
}

/* Takes those that follow this kernel, up to the next edge of what is covered. Returns how many. */
static size_t take_streak(struct gp_reducer *reducer, const struct gp_event *after,
                          int64_t until_ns)
{
    struct gp_worker *worker = worker_of(reducer, after->shape->shape.device);
    if (worker->computing_until_ns > after->end_ns || notes_cycles(reducer))
        return 0;
    bool covered = gp_intervals_clip(worker->covered, after->end_ns, &until_ns);
    struct gp_streak streak = gp_cursor_next_streak(reducer->cursor, after, until_ns, SIZE_MAX);
    if (streak.count)
        add_streak(worker, streak, covered ? reducer->shapes : NULL);
    return streak.count;
}

/* Without a GPU, the time outside MPI calls is compute. */
static void compute_until(struct gp_reducer *reducer, int64_t until_ns)
{
    if (!reducer->begun || reducer->finalised || until_ns <= reducer->outside_since_ns)
        return;
    gp_sweep_add(&reducer->workers.items->sweep, GP_LAYER_COMPUTE, reducer->outside_since_ns,
                 until_ns);
    add_compute(reducer->workers.items, reducer->outside_since_ns, until_ns);
    gp_track_work(&reducer->workers.items->track,
                  &(struct gp_event){.start_ns = reducer->outside_since_ns, .end_ns = until_ns});
    reducer->outside_since_ns = until_ns;
}

static void add_call(struct gp_reducer *reducer, const struct gp_event *event)
{
    int64_t role = event->call->role;
    compute_until(reducer, event->start_ns);
    if (!reducer->begun) {
        reducer->outside_since_ns = event->start_ns;
        reducer->first_thread = event->thread;
    }
    if (role != GP_ROLE_REQUEST && event->thread != reducer->first_thread)
        reducer->workers.items->aside_ns +=
            GP_MAX(0, event->end_ns - GP_MAX(event->start_ns, reducer->outside_since_ns));
    reducer->begun = true;
    reducer->finalised |= role == GP_ROLE_END;
    if (role != GP_ROLE_REQUEST)
        reducer->outside_since_ns = GP_MAX(reducer->outside_since_ns, event->end_ns);
    if (role != GP_ROLE_BEGIN && role != GP_ROLE_END)
        gp_sweep_add(&reducer->workers.items->sweep, GP_LAYER_COMMUNICATION, event->start_ns,
                     event->end_ns);
}

static bool can_be_matched(const struct gp_source *source, const struct gp_event *event)
{
    struct gp_match_key key;
    return event->operation_count && gp_match_key_of(source, event->operations, &key) &&
           (key.op == GP_OP_SEND || key.communicator->present == key.communicator->size);
}

static void add_event(struct gp_reducer *reducer, const struct gp_event *event)
{
    struct gp_worker *worker =
        event->shape ? worker_of(reducer, event->shape->shape.device) : reducer->workers.items;
    if (event->shape)
        add_work(reducer, worker, event);
    else if (!worker->is_gpu)
        add_call(reducer, event);
    if (event->activity != GP_COMMUNICATION || (!event->shape && !event->operation_count))
        return;
    int32_t node = !event->shape && worker->is_gpu && reducer->cover->whole
                       ? gp_track_host_call(&worker->track, event, worker->sweep.last_ns)
                       : gp_track_communication(&worker->track, event);
    if (event->shape && !can_be_matched(reducer->source, event))
        worker->history.unmatched_ns += event->end_ns - event->start_ns;
    if (!event->operation_count)
        return;
    if (reducer->pattern)
        gp_pattern_add(reducer->pattern, event);
    GP_PUSH(reducer->arrivals) = (struct gp_arrival){
        .worker = worker,
        .start_ns = event->start_ns,
        .end_ns = event->end_ns,
        .computed_ns =
            worker->computed_ns - GP_MAX(0, worker->computing_until_ns - event->start_ns),
        .history = worker->history,
        .clock_error_ns = reducer->source->clock.error_ns,
        .turns_ns = worker->track.turn_ns,
        .node = node,
        .covered = gp_intervals_find(worker->covered, event->start_ns),
        .in_breakdown = event->shape || !worker->is_gpu,
        .is_request = !event->shape && event->call->role == GP_ROLE_REQUEST,
        .first_operation = (uint32_t)reducer->operations.count,
        .operation_count = (uint32_t)event->operation_count,
    };
    for (size_t i = 0; i < event->operation_count; i++)
        GP_PUSH(reducer->operations) = event->operations[i];
}

static void sum_up_tracks(struct gp_reducer *reducer)
{
    reducer->window.nodes = 0;
    reducer->window.replayable = true;
    GP_EACH (worker, reducer->workers) {
        const struct gp_track *track = &worker->track;
        reducer->window.nodes += track->nodes.count;
        reducer->window.replayable &= reducer->cover->whole || track->ended ||
                                      track->spans_done >= GP_TRACK_LEAST_SPANS ||
                                      !worker->sweep.used || reducer->window.next_ns == INT64_MAX;
    }
}

void gp_reducer_read(struct gp_reducer *reducer, int64_t until_ns)
{
    size_t events = 0;
    reducer->arrivals.count = reducer->operations.count = 0;
    for (struct gp_event event; gp_cursor_next_before(reducer->cursor, until_ns, &event);
         events++) {
        add_event(reducer, &event);
        if (event.activity == GP_COMPUTE)
            events += take_streak(reducer, &event, until_ns);
    }
    reducer->window.events = events;
    reducer->window.next_ns = gp_cursor_peek(reducer->cursor);
    if (reducer->window.next_ns != INT64_MAX)
        compute_until(reducer, until_ns);
    sum_up_tracks(reducer);
}

void gp_reducer_sweep(struct gp_reducer *reducer, int64_t until_ns, bool ends_tracks)
{
    GP_EACH (worker, reducer->workers) {
        gp_worker_attend(worker);
        gp_worker_advance(worker, until_ns);
        if (ends_tracks)
            gp_track_end(&worker->track, until_ns, reducer->cover->whole);
    }
}

void gp_reducer_finish(struct gp_reducer *reducer, struct gp_omissions *omissions)
{
    gp_cursor_free(reducer->cursor, omissions);
    reducer->cursor = NULL;
    for (size_t id = 0; id < reducer->source->shapes.count; id++)
        gp_durations_flush(reducer->shapes[id].durations, &reducer->shapes[id].tally);
    GP_EACH (worker, reducer->workers) {
        bool whole = reducer->cover->whole;
        gp_worker_finish(worker, !whole);
        if (worker->sweep.used && whole)
            gp_track_end(&worker->track, worker->sweep.last_ns, true);
        else if (worker->sweep.used)
            gp_track_run_out(&worker->track, worker->extent.end_ns);
    }
    if (reducer->pattern)
        gp_pattern_finish(reducer->pattern);
}

void gp_reducer_free(struct gp_reducer *reducer)
{
    GP_EACH (worker, reducer->workers)
        gp_worker_free(worker);
    free(reducer->workers.items);
    free(reducer->shapes);
    free(reducer->arrivals.items);
    free(reducer->operations.items);
}
