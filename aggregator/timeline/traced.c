#include "aggregator/timeline/traced.h"

#include "aggregator/timeline/cursor.h"
#include "proto/clock.h"

/* Work that ended this long before its agent was last heard would have been sent. */
#define DELIVERY_NS GP_SECOND

static struct gp_interval on_run_clock(const struct gp_source *source, struct gp_interval raw)
{
    return (struct gp_interval){gp_source_correct(source, raw.start_ns),
                                raw.end_ns == INT64_MAX ? INT64_MAX
                                                        : gp_source_correct(source, raw.end_ns)};
}

/* Work that was launched before CUPTI attached is not seen, so a GPU that shows none yet may be
 * busy. A window in which it shows none at all is dropped. */
static void start_at_work(const struct gp_source *source, gp_intervals *windows)
{
    struct gp_cursor *cursor = gp_cursor_new(source, NULL);
    struct gp_event event = {.end_ns = INT64_MIN};
    size_t count = windows->count;
    windows->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct gp_interval window = windows->items[i];
        while (!event.shape || event.end_ns < window.start_ns)
            if (!gp_cursor_next(cursor, &event))
                break;
        if (event.shape && event.end_ns >= window.start_ns)
            gp_intervals_append(
                windows,
                (struct gp_interval){GP_MAX(window.start_ns, event.start_ns), window.end_ns});
    }
    gp_cursor_free(cursor, NULL);
}

/* One that is open, though a later one has begun, has lost its end and is left out. */
static gp_intervals windows_of(const struct gp_source *source)
{
    gp_intervals own = {0};
    GP_EACH (window, source->windows)
        if (window->end_ns && (window->end_ns != INT64_MAX ||
                               window + 1 == source->windows.items + source->windows.count))
            GP_PUSH(own) = on_run_clock(source, *window);
    gp_intervals_unite(&own);
    if (source->windowed && source->has_gpu_work && !source->imported)
        start_at_work(source, &own);
    return own;
}

/* A source holds the others to its windows only while it lives, and only if it did anything. */
static void add_windows(const struct gp_source *source, gp_intervals own, gp_intervals *open,
                        gp_intervals *holes)
{
    gp_intervals closed = {0};
    GP_EACH (window, own)
        GP_PUSH(*open) = *window;
    if (source->batches.count) {
        struct gp_interval life = {source->start_ns, source->last_ns};
        gp_intervals_append(&closed, on_run_clock(source, life));
        if (!source->windowed && closed.count) /* the rest of the job is lost to a rival */
            closed.items->end_ns = INT64_MAX;
        gp_intervals_subtract(&closed, &own);
    }
    GP_EACH (hole, closed)
        GP_PUSH(*holes) = *hole;
    free(closed.items);
}

/* Work that straddles a step is left out, and its GPU was not idle for as long as it ran. */
static void widen(const struct gp_source *source, const struct gp_frame *frame, size_t step,
                  struct gp_interval *hole)
{
    int64_t latest_ns = GP_MAX(frame->sealed_ns, gp_wall_map_gap(&source->wall, step).end_ns);
    struct gp_work *all = gp_stream_read_batch(&source->stream, frame);
    for (const struct gp_work *work = all; all && work < all + frame->records; work++) {
        struct gp_interval raw = {work->start_ns, work->end_ns};
        if (GP_MIN(raw.start_ns, raw.end_ns) <= 0 ||
            GP_MAX(raw.start_ns, raw.end_ns) > GP_SANE_LIMIT ||
            (raw.start_ns <= raw.end_ns &&
             gp_wall_map_convert(&source->wall, frame->sealed_ns, &raw.start_ns, &raw.end_ns)))
            continue;
        if (!gp_wall_map_straddle(&source->wall, step, &raw) || raw.start_ns < source->start_ns ||
            raw.end_ns > latest_ns)
            continue;
        gp_interval_widen(hole, raw);
    }
    free(all);
}

static void add_wall_steps(const struct gp_source *source, gp_intervals *holes)
{
    for (size_t step = 0; source->has_gpu_work && step + 1 < source->wall.stretches.count; step++) {
        struct gp_interval gap = gp_wall_map_gap(&source->wall, step), hole = gap;
        GP_EACH (frame, source->batches)
            if (frame->kind == GP_FRAME_WORK && frame->sealed_ns >= gap.start_ns &&
                gp_wall_map_earliest(&source->wall, GP_MAX(0, frame->earliest_ns),
                                     frame->latest_ns) <= gap.end_ns)
                widen(source, frame, step, &hole);
        GP_PUSH(*holes) = on_run_clock(source, hole);
    }
}

/* Each window is listed once, from where all its ranks were traced, though a step of a wall clock
 * may have made a hole in it. */
static void list_windows(struct gp_run *run, const gp_intervals *open)
{
    int64_t last_ns = gp_run_find_latest(run);
    GP_EACH (window, *open) {
        size_t first = gp_intervals_seek(&run->traced, window->start_ns),
               past = window->end_ns == INT64_MAX ? run->traced.count
                                                  : gp_intervals_seek(&run->traced, window->end_ns);
        if (first < past)
            gp_intervals_append(
                &run->windows,
                (struct gp_interval){run->traced.items[first].start_ns,
                                     GP_MIN(run->traced.items[past - 1].end_ns, last_ns)});
    }
}

int64_t gp_traced_newest(const struct gp_source *source)
{
    enum gp_frame_kind kind = source->has_gpu_work ? GP_FRAME_WORK : GP_FRAME_CALLS;
    int64_t newest_ns = 0;
    GP_EACH (frame, source->batches) {
        int64_t start_ns = frame->latest_ns, end_ns = start_ns;
        if (frame->kind == kind && end_ns > 0 && end_ns < GP_SANE_LIMIT &&
            (kind != GP_FRAME_WORK ||
             gp_wall_map_convert(&source->wall, frame->sealed_ns, &start_ns, &end_ns)))
            newest_ns = GP_MAX(newest_ns, GP_MIN(end_ns, frame->sealed_ns));
    }
    return newest_ns > 0 ? gp_source_correct(source, newest_ns) : INT64_MIN;
}

/* The ranks of a growing run send at different moments, so its last moments are on only some. One
 * that has nothing to tell, or whose agent is silent, is not waited for. */
static void add_undelivered(struct gp_run *run, const gp_numbers *newest_ns, gp_intervals *holes)
{
    int64_t now_ns = gp_run_find_latest(run), front_ns = INT64_MIN, cut_ns = INT64_MAX;
    GP_EACH (own_ns, *newest_ns)
        front_ns = GP_MAX(front_ns, *own_ns);
    GP_EACH (source, run->sources) {
        int64_t own_ns = newest_ns->items[source - run->sources.items];
        int64_t heard_ns = GP_MIN(front_ns, gp_source_correct(source, source->last_ns));
        if (own_ns == INT64_MIN || own_ns < heard_ns - DELIVERY_NS || source->ended ||
            gp_source_is_silent(source, now_ns))
            continue;
        /* A step that seems to end with a GPU's newest work may have more to come. */
        cut_ns = GP_MIN(cut_ns, source->has_gpu_work ? own_ns - 1 : own_ns + 1);
    }
    if (cut_ns == INT64_MAX)
        return;
    GP_PUSH(*holes) = (struct gp_interval){cut_ns, INT64_MAX};
    run->held_back_ns = GP_MAX(0, front_ns - cut_ns);
}

static void add_unread(struct gp_run *run, gp_intervals *holes)
{
    GP_EACH (source, run->sources)
        if (source->whole_from_ns) {
            run->excerpt = true;
            GP_PUSH(*holes) =
                (struct gp_interval){INT64_MIN, gp_source_correct(source, source->whole_from_ns)};
        }
}

struct finding {
    struct gp_run *run;
    gp_intervals open, holes;
    gp_numbers newest_ns;
};

static void examine(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    const struct finding *finding = context;
    gp_intervals windows = windows_of(source), steps = {0};
    int64_t newest_ns = finding->run->live ? gp_traced_newest(source) : 0;
    add_wall_steps(source, &steps);
    GP_CARRY_ARRAY(result, windows);
    GP_CARRY_ARRAY(result, steps);
    GP_CARRY(result, newest_ns);
    free(windows.items);
    free(steps.items);
}

static void add_source(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    struct finding *finding = context;
    struct gp_run *run = finding->run;
    gp_intervals windows = {0}, steps = {0};
    GP_CARRY_ARRAY(result, windows);
    GP_CARRY_ARRAY(result, steps);
    gp_parcel_carry(result, &GP_PUSH(finding->newest_ns), sizeof(int64_t));
    run->start_ns = GP_MIN(run->start_ns, gp_source_correct(source, source->start_ns));
    run->windowed |= source->windowed;
    run->interrupted |= !source->windowed && source->windows.count;
    if (source->windowed || source->windows.count)
        add_windows(source, windows, &finding->open, &finding->holes);
    GP_EACH (step, steps)
        GP_PUSH(finding->holes) = *step;
    gp_intervals_unite(&finding->open);
    gp_intervals_unite(&finding->holes);
    free(windows.items);
    free(steps.items);
}

void gp_traced_find(struct gp_run *run)
{
    struct finding finding = {.run = run};
    run->start_ns = INT64_MAX;
    gp_run_share_out(run, examine, add_source, &finding, true);
    gp_intervals open = finding.open, holes = finding.holes;
    if (run->live)
        add_undelivered(run, &finding.newest_ns, &holes);
    add_unread(run, &holes);
    gp_intervals_unite(&holes);
    GP_EACH (window, open)
        if (run->windowed)
            GP_PUSH(run->traced) = *window;
    if (!run->windowed)
        GP_PUSH(run->traced) = GP_ALWAYS;
    gp_intervals_subtract(&run->traced, &holes);
    if (run->windowed)
        list_windows(run, &open);
    free(finding.newest_ns.items);
    free(open.items);
    free(holes.items);
}
