#include "aggregator/analysis/reducer.h"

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

void gp_reducer_init(struct gp_reducer *reducer, const struct gp_source *source,
                     const struct gp_cover *cover)
{
    *reducer = (struct gp_reducer){
        .source = source,
        .cursor = gp_cursor_new(source, &cover->run->traced),
        .cover = cover,
        .shapes = gp_alloc(source->shapes.count, sizeof *reducer->shapes),
    };
    struct gp_worker worker = {.source = source,
                               .shapes = reducer->shapes,
                               .swept_ns = INT64_MIN,
                               .covered = gp_cover_borrow(cover, source),
                               .last_met_ns = INT64_MIN};
    GP_EACH (known, source->shapes) {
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

static void add_work(struct gp_reducer *reducer, struct gp_worker *worker,
                     const struct gp_event *event)
{
    static const enum gp_layer layers[] = {[GP_COMPUTE] = GP_LAYER_COMPUTE,
                                           [GP_COMMUNICATION] = GP_LAYER_COMMUNICATION,
                                           [GP_MEMORY] = GP_LAYER_MEMORY};
    gp_sweep_add(&worker->sweep, layers[event->activity], event->start_ns, event->end_ns);
    if (!gp_intervals_find(worker->covered, event->start_ns))
        return;

    struct gp_shape_totals *totals = &reducer->shapes[event->shape - reducer->source->shapes.items];
    int64_t duration_ns = event->end_ns - event->start_ns;
    totals->shortest_ns = totals->count++ ? GP_MIN(totals->shortest_ns, duration_ns) : duration_ns;
    totals->longest_ns = GP_MAX(totals->longest_ns, duration_ns);
    totals->time_ns += duration_ns;
    totals->bytes += event->bytes;
}

/* Without a GPU, the time outside MPI calls is compute. */
static void compute_until(struct gp_reducer *reducer, int64_t until_ns)
{
    if (!reducer->begun || reducer->finalised || until_ns <= reducer->outside_since_ns)
        return;
    gp_sweep_add(&reducer->workers.items->sweep, GP_LAYER_COMPUTE, reducer->outside_since_ns,
                 until_ns);
    reducer->outside_since_ns = until_ns;
}

static void add_call(struct gp_reducer *reducer, const struct gp_event *event)
{
    int64_t role = event->call->role;
    compute_until(reducer, event->start_ns);
    if (!reducer->begun)
        reducer->outside_since_ns = event->start_ns;
    reducer->begun = true;
    reducer->finalised |= role == GP_ROLE_END;
    if (role != GP_ROLE_REQUEST)
        reducer->outside_since_ns = GP_MAX(reducer->outside_since_ns, event->end_ns);
    if (role != GP_ROLE_BEGIN && role != GP_ROLE_END)
        gp_sweep_add(&reducer->workers.items->sweep, GP_LAYER_COMMUNICATION, event->start_ns,
                     event->end_ns);
}

static void add_event(struct gp_reducer *reducer, const struct gp_event *event)
{
    struct gp_worker *worker =
        event->shape ? worker_of(reducer, event->shape->shape.device) : reducer->workers.items;
    if (event->shape)
        add_work(reducer, worker, event);
    else if (!worker->is_gpu)
        add_call(reducer, event);
    if (!event->operation_count)
        return;
    if (reducer->pattern)
        gp_pattern_add(reducer->pattern, event);
    GP_PUSH(reducer->arrivals) = (struct gp_arrival){
        .worker = worker,
        .start_ns = event->start_ns,
        .end_ns = event->end_ns,
        .in_breakdown = event->shape || !worker->is_gpu,
        .is_request = !event->shape && event->call->role == GP_ROLE_REQUEST,
        .first_operation = reducer->operations.count,
        .operation_count = event->operation_count,
    };
    for (size_t i = 0; i < event->operation_count; i++)
        GP_PUSH(reducer->operations) = event->operations[i];
}

void gp_reducer_read(struct gp_reducer *reducer, int64_t until_ns)
{
    reducer->arrivals.count = reducer->operations.count = reducer->events = 0;
    for (struct gp_event event;
         gp_cursor_peek(reducer->cursor) < until_ns && gp_cursor_next(reducer->cursor, &event);
         reducer->events++)
        add_event(reducer, &event);
    if (gp_cursor_peek(reducer->cursor) != INT64_MAX)
        compute_until(reducer, until_ns);
}

void gp_reducer_finish(struct gp_reducer *reducer, struct gp_omissions *omissions)
{
    gp_cursor_free(reducer->cursor, omissions);
    reducer->cursor = NULL;
    GP_EACH (worker, reducer->workers)
        gp_worker_finish(worker, !reducer->cover->whole);
    if (reducer->pattern)
        gp_pattern_finish(reducer->pattern);
}

void gp_reducer_free(struct gp_reducer *reducer)
{
    GP_EACH (worker, reducer->workers)
        gp_sweep_free(&worker->sweep);
    free(reducer->workers.items);
    free(reducer->shapes);
    free(reducer->arrivals.items);
    free(reducer->operations.items);
}
