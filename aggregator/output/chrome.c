/* Traces like the PyTorch Profiler's: one for each rank, for Holistic Trace Analysis (HTA), or one
 * of all ranks, for a viewer. */
#include <inttypes.h>
#include <string.h>

#include "aggregator/output/facts.h"
#include "aggregator/output/kineto.h"
#include "aggregator/output/tracks.h"
#include "aggregator/output/walk.h"

enum {
    HOST = -1,                 /* in the place of a GPU's index */
    MOST_GPUS = 1024,          /* a GPU's pid is its index, so a host's must not be below this */
    FIRST_SPARE = 1 << 22,     /* of the pids and tids that Linux never gives */
    BEYOND_ROUNDING_NS = 2000, /* HTA rounds times to microseconds */

    /* HTA keeps row numbers in the narrowest type that holds the correlations, and pandas 3 refuses
     * those that do not fit. */
    FIRST_CORRELATION = 100000,
};

struct row {
    int64_t pid, tid;
};

struct trace {
    const struct gp_destination *to;
    struct gp_trace_file file;
    int64_t file_rank, spares, correlations;
    size_t respelt, strays, unlaunched, crowded_ranks, ranks_without_gpu;

    /* Of the current source. */
    struct gp_tracks tracks;
    GP_ARRAY(struct row) rows; /* by track */
    struct gp_map pid_of;      /* a GPU, or HOST */
    int64_t latest_ns;
    size_t last_step; /* that has been written, from 1 */
    bool has_unlaunched;
    /* The earliest launch of the work that started before step i (at 2i) or in it (at 2i + 1). */
    gp_numbers launches_ns;
};

static void write_name(struct trace *t, const char *what, struct row row, const char *name)
{
    gp_trace_begin_object(&t->file, NULL);
    gp_trace_text(&t->file, "ph", "M");
    gp_trace_text(&t->file, "name", what);
    gp_trace_integer(&t->file, "pid", row.pid);
    gp_trace_integer(&t->file, "tid", row.tid);
    gp_trace_begin_object(&t->file, "args");
    gp_trace_text(&t->file, "name", name);
    gp_trace_end_event(&t->file);
}

static int64_t pid_of(const struct gp_walk *walk, int64_t gpu)
{
    struct trace *t = walk->context;
    int64_t *pid = gp_map_find(&t->pid_of, &gpu, sizeof gpu), own = walk->source->pid;
    if (pid)
        return *pid;
    pid = gp_map_get(&t->pid_of, &gpu, sizeof gpu, sizeof *pid);
    if (!t->to->is_folder || (gpu == HOST && own < MOST_GPUS))
        *pid = FIRST_SPARE + ++t->spares;
    else
        *pid = gpu == HOST ? own : gpu;
    char *rank = gp_facts_name_source(walk->what->run, walk->source);
    char *name = gpu == HOST ? gp_format("%s", rank) : gp_format("%s GPU %" PRId64, rank, gpu);
    write_name(t, "process_name", (struct row){*pid, 0}, name);
    free(name);
    free(rank);
    return *pid;
}

static uint64_t add_track(void *context, const struct gp_place *place, size_t lane,
                          const char *name)
{
    const struct gp_walk *walk = context;
    struct trace *t = walk->context;
    bool on_gpu = place->kind == GP_PLACE_STREAM;
    struct row row = {pid_of(walk, on_gpu ? place->owner : HOST), FIRST_SPARE + ++t->spares};
    if (!lane && (on_gpu || place->kind == GP_PLACE_RANGES))
        row.tid = on_gpu ? place->part : place->owner;
    write_name(t, "thread_name", row, name);
    GP_PUSH(t->rows) = row;
    return t->rows.count - 1;
}

static struct row take_row(struct trace *t, struct gp_place place, struct gp_interval time)
{
    uint64_t track = gp_tracks_take(&t->tracks, place, time);
    return t->rows.items[track];
}

struct heading {
    const char *category, *name;
    char *respelt; /* is written in the name's place, and freed */
    struct row row;
    struct gp_interval time;
    bool is_instant;
    const char *flow; /* "flow_out" or "flow_in", for an arrow from the latest launch to its work */
};

/* Leaves the event's arguments open. */
static void begin_event(struct gp_walk *walk, struct heading h)
{
    struct trace *t = walk->context;
    struct gp_trace_file *file = &t->file;
    gp_trace_begin_object(file, NULL);
    gp_trace_text(file, "ph", h.is_instant ? "i" : "X");
    gp_trace_text(file, "cat", h.category);
    gp_trace_text(file, "name", h.respelt ? h.respelt : h.name);
    gp_trace_integer(file, "pid", h.row.pid);
    gp_trace_integer(file, "tid", h.row.tid);
    gp_trace_time(file, "ts", h.time.start_ns - walk->origin_ns);
    if (!h.is_instant)
        gp_trace_time(file, "dur", h.time.end_ns - h.time.start_ns);
    if (h.flow && !t->to->is_folder) {
        gp_trace_integer(file, "bind_id", t->correlations);
        gp_trace_flag(file, h.flow, true);
    }
    gp_trace_begin_object(file, "args");
    if (!t->to->is_folder)
        gp_trace_integer(file, "rank", walk->source->rank);
    gp_trace_text(file, "true name", h.respelt ? h.name : NULL);
    free(h.respelt);
    t->latest_ns = GP_MAX(t->latest_ns, h.time.start_ns);
    walk->failed = file->cause;
}

static void note_launch(struct gp_walk *walk, int64_t launch_ns, int64_t start_ns)
{
    struct trace *t = walk->context;
    size_t step = gp_intervals_seek(walk->steps, start_ns);
    bool inside = step < walk->steps->count && walk->steps->items[step].start_ns <= start_ns;
    int64_t *earliest_ns = &t->launches_ns.items[2 * step + inside];
    *earliest_ns = GP_MIN(*earliest_ns, launch_ns);
}

/* HTA drops work that has no launch, so one that was not recorded is put at its work's start. */
static void write_launch(struct gp_walk *walk, const struct gp_event *event, const char *name)
{
    struct trace *t = walk->context;
    bool known = event->launch_ns != GP_LAUNCH_UNKNOWN;
    if (!known && !t->to->is_folder)
        return;
    int64_t at_ns = known ? event->launch_ns : event->start_ns;
    struct row row = {pid_of(walk, HOST), known ? event->thread : FIRST_SPARE};
    if (!known && !t->has_unlaunched)
        write_name(t, "thread_name", row, "Launches whose time was not recorded");
    t->has_unlaunched |= !known;
    t->unlaunched += !known;
    note_launch(walk, at_ns, event->start_ns);
    begin_event(walk, (struct heading){
                          "cuda_runtime", name, NULL, row, {at_ns, at_ns}, .flow = "flow_out"});
    gp_trace_integer(&t->file, "correlation", t->correlations);
    if (!known)
        gp_trace_flag(&t->file, "placeholder", true);
    gp_trace_end_event(&t->file);
}

static void write_dimensions(struct gp_trace_file *file, const char *key, const uint32_t sizes[3])
{
    if (!sizes[0])
        return;
    gp_trace_begin_list(file, key);
    for (size_t i = 0; i < 3; i++)
        gp_trace_integer(file, NULL, sizes[i]);
    gp_trace_end_list(file);
}

static void describe_work(struct trace *t, const struct gp_event *event)
{
    const struct gp_shape *shape = &event->shape->shape;
    int64_t bytes = gp_facts_work_bytes(event), duration_ns = event->end_ns - event->start_ns;
    gp_trace_integer(&t->file, "device", shape->device);
    gp_trace_integer(&t->file, "stream", shape->stream);
    gp_trace_integer(&t->file, "correlation", t->correlations);
    write_dimensions(&t->file, "grid", shape->grid);
    write_dimensions(&t->file, "block", shape->block);
    if (shape->kind == GP_WORK_KERNEL || bytes == GP_BYTES_UNKNOWN)
        return;
    gp_trace_integer(&t->file, "bytes", bytes);
    if (duration_ns)
        gp_trace_real(&t->file, "memory bandwidth (GB/s)", (double)bytes / (double)duration_ns);
}

static void write_event(struct gp_walk *walk, const struct gp_event *event, const char *range)
{
    struct trace *t = walk->context;
    if (t->to->is_folder && !gp_intervals_find(&walk->what->run->traced, event->start_ns)) {
        t->strays++;
        walk->what->records--;
        return;
    }
    struct heading h = {gp_facts_borrow_category(event), gp_facts_borrow_name(walk->source, event),
                        .time = {event->start_ns, event->end_ns}};
    if (event->shape) {
        struct gp_kineto_work work = gp_kineto_work(event->shape);
        t->correlations++;
        write_launch(walk, event, work.launch);
        h.category = work.category;
        h.name = work.name;
        h.flow = event->launch_ns != GP_LAUNCH_UNKNOWN ? "flow_in" : NULL;
        if (event->activity != GP_MEMORY && t->to->is_folder)
            h.respelt = gp_kineto_respell_kernel(h.name, event->activity);
        t->respelt += h.respelt != NULL;
    }
    h.row = take_row(t, gp_place_of_event(event), h.time);
    begin_event(walk, h);
    if (event->shape)
        describe_work(t, event);
    if (event->operation_count)
        gp_kineto_describe_operations(&t->file, walk->source, event);
    gp_trace_text(&t->file, "range", range);
    gp_trace_end_event(&t->file);
}

/* All domains share their thread's row, where readers look for the ranges around a launch. */
static void write_range(struct gp_walk *walk, const struct gp_range *range, const char *name)
{
    struct trace *t = walk->context;
    struct gp_place place = gp_place_of_range(range);
    place.part = 0;
    struct heading h = {gp_kineto_borrow_range_category(&walk->labels.by_name[range->name], name),
                        name, gp_kineto_respell_range(name),
                        .time = {range->start_ns, range->end_ns},
                        .is_instant = range->kind == GP_RANGE_MARK};
    h.row = take_row(t, place, h.time);
    begin_event(walk, h);
    gp_trace_text(&t->file, "domain", gp_source_borrow_name(walk->source, range->domain));
    gp_trace_end_event(&t->file);
}

static void write_plain(struct gp_walk *walk, enum gp_place_kind kind, const char *category,
                        const char *name, struct gp_interval time)
{
    struct trace *t = walk->context;
    struct row row = take_row(t, (struct gp_place){kind, 0, 0}, time);
    begin_event(walk, (struct heading){category, name, .row = row, .time = time});
    gp_trace_end_event(&t->file);
}

static void write_gap(struct gp_walk *walk, struct gp_interval gap)
{
    write_plain(walk, GP_PLACE_GAPS, "gpuprof", GP_GAP_NAME, gap);
}

/* Readers give work to the step that holds its launch, and the host runs ahead of its GPU. So each
 * edge moves back to the earliest launch of any work that started after it. */
static void write_step(struct gp_walk *walk, size_t index)
{
    struct trace *t = walk->context;
    int64_t *launches_ns = t->launches_ns.items;
    for (size_t i = t->launches_ns.count - 1; !t->last_step && i > 0; i--)
        launches_ns[i - 1] = GP_MIN(launches_ns[i - 1], launches_ns[i]);
    struct gp_interval step = walk->steps->items[index];
    step.start_ns = GP_MIN(step.start_ns, launches_ns[2 * index + 1]);
    step.end_ns = GP_MIN(step.end_ns, launches_ns[2 * index + 2]);
    char *name = gp_format(GP_KINETO_STEP "#%zu", index + 1);
    write_plain(walk, GP_PLACE_STEPS, "user_annotation", name, step);
    t->latest_ns = GP_MAX(t->latest_ns, step.end_ns);
    t->last_step = index + 1;
    free(name);
}

/* HTA drops the last step and all that follows it, so it is given an empty one to drop. It allows
 * the space in the name, which keeps other readers from counting this one with the rest. */
static void write_closing_step(struct gp_walk *walk)
{
    struct trace *t = walk->context;
    int64_t at_ns = t->latest_ns + BEYOND_ROUNDING_NS;
    char *name = gp_format(GP_KINETO_STEP " #%zu", t->last_step + 1);
    write_plain(walk, GP_PLACE_STEPS, "gpuprof", name, (struct gp_interval){at_ns, at_ns});
    free(name);
}

/* Only for a viewer. */
static void write_point(struct gp_walk *walk, const struct gp_point *point)
{
    struct trace *t = walk->context;
    if (t->to->is_folder)
        return;
    char *name = gp_point_name(point);
    int64_t pid = pid_of(walk, HOST);
    gp_trace_begin_object(&t->file, NULL);
    gp_trace_text(&t->file, "ph", "C");
    gp_trace_text(&t->file, "name", name);
    gp_trace_integer(&t->file, "pid", pid);
    gp_trace_time(&t->file, "ts", point->at_ns - walk->origin_ns);
    gp_trace_begin_object(&t->file, "args");
    gp_trace_real(&t->file, "value", point->value);
    gp_trace_end_event(&t->file);
    free(name);
}

static void begin_source(struct gp_walk *walk)
{
    struct trace *t = walk->context;
    const struct gp_source *source = walk->source;
    if (t->to->is_folder && source->rank != t->file_rank) {
        char *path = gp_format("%s/rank-%" PRId64 ".json", t->to->draft, source->rank);
        gp_trace_close(&t->file);
        gp_kineto_open(&t->file, path, walk->what, source, false);
        t->file_rank = source->rank;
        free(path);
    }
    t->tracks = (struct gp_tracks){source, add_track, .context = walk};
    t->rows.count = t->launches_ns.count = t->last_step = 0;
    t->has_unlaunched = false;
    t->latest_ns = INT64_MIN;
    while (t->launches_ns.count <= 2 * walk->steps->count)
        GP_PUSH(t->launches_ns) = INT64_MAX;
    pid_of(walk, HOST);
}

static void end_source(struct gp_walk *walk)
{
    struct trace *t = walk->context;
    size_t gpus = gp_map_count(&t->pid_of) - 1;
    if (t->last_step && t->to->is_folder)
        write_closing_step(walk);
    t->crowded_ranks += gpus > 1;
    t->ranks_without_gpu += !gpus;
    gp_tracks_free(&t->tracks);
    gp_map_clear(&t->pid_of);
}

static void warn_of_hta(const struct trace *t, gp_strings *warnings)
{
    const struct {
        size_t count;
        const char *trouble;
    } all[] = {
        {t->unlaunched, "Launches that were not timed, as none is before a program's first NVTX "
                        "range. They are put at the start of their work, so HTA's launch delays, "
                        "queues and causes of idle time are wrong for them"},
        {t->respelt, "Kernels whose names were changed so that HTA classes them as gpuprof does; "
                     "the argument 'true name' has each one's own"},
        {t->strays, "Records left out, as in the report, since they began in time that not every "
                    "rank traced (a .json file keeps them)"},
        {t->crowded_ranks, "Ranks with several GPUs, which HTA takes for one, so that its overlap "
                           "is not gpuprof's"},
        {t->ranks_without_gpu, "Ranks with no GPU work, which HTA cannot analyse"},
    };
    for (size_t i = 0; i < GP_COUNT(all); i++)
        if (all[i].count)
            gp_strings_add(warnings, "%s: %zu", all[i].trouble, all[i].count);
}

bool gp_export_chrome(struct gp_export *what, struct gp_destination *to, struct gp_error *err)
{
    static const struct gp_visitor visitor = {begin_source, write_event, NULL,        write_range,
                                              write_gap,    write_step,  write_point, end_source};
    struct trace t = {to, .file_rank = -1, .correlations = FIRST_CORRELATION};
    if (!to->is_folder)
        gp_kineto_open(&t.file, to->draft, what, NULL, gp_path_ends_with(to->path, ".gz"));
    gp_export_walk(what, &visitor, &t);
    gp_trace_close(&t.file);
    if (to->is_folder)
        warn_of_hta(&t, what->warnings);
    free(t.rows.items);
    free(t.launches_ns.items);
    return !t.file.cause || gp_destination_fail(to, strerror(t.file.cause), err);
}
