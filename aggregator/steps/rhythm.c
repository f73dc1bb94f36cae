/* Steps of a program that marks none. Its beats are read a chunk at a time, and a chunk keeps the
 * period of the one before for as long as that fits. */
#include "aggregator/steps/period.h"
#include "proto/clock.h"

enum {
    CHUNK_BEATS = 1 << 18,
    LOOKAHEAD_BEATS = CHUNK_BEATS / 4, /* left for the next chunk to cut */
    MOST_CHANGES_NESTED = 8,
    FEW_KERNELS = 32,
    MOST_SMALL_STEPS = 100000, /* of few kernels; more would make memory grow with the kernels */
    ALIKE_FACTOR = 8,          /* between the step times of two patterns of one loop */
};

/* What repeats faster is a loop of launches. */
#define SHORTEST_STEP_NS (100 * GP_US)

struct finder {
    struct gp_beats beats;
    struct gp_period period;
    enum gp_step_basis basis;
    int64_t passes;
    gp_numbers ends_ns;
    int64_t first_start_ns, first_end_ns; /* of the first step; its start may be unknown */
    int64_t all_beats, stepped_beats, small_steps;
    struct gp_interval life;
};

static struct gp_beat_span part_of(struct gp_beat_span span, int64_t from, int64_t to)
{
    return (struct gp_beat_span){span.items + from, (size_t)(to - from), span.mid_run};
}

/* As an excerpt does. */
static bool lacks_start(const struct gp_beats *beats)
{
    const struct gp_source *source = beats->source;
    return source->digest &&
           !gp_intervals_find(beats->traced, gp_source_correct(source, source->start_ns));
}

/* As a growing run does. */
static bool lacks_end(const struct gp_beats *beats)
{
    return !beats->source->ended && !gp_intervals_find(beats->traced, GP_SANE_LIMIT);
}

static double median_time(struct gp_beat_span span, const gp_numbers *ends)
{
    gp_numbers times_ns = {0};
    for (size_t i = 1; i < ends->count; i++)
        GP_PUSH(times_ns) =
            span.items[ends->items[i]].end_ns - span.items[ends->items[i - 1]].end_ns;
    double median_ns = gp_numbers_median(&times_ns);
    free(times_ns.items);
    return median_ns;
}

/* The first step has no step before it, so it starts a usual step's beats before its end. A window
 * may have opened in mid-step, which only beats to spare rule out. */
static void note_first(struct finder *finder, const struct gp_period *period,
                       const struct gp_beat *closer)
{
    if (closer->end_ns >= finder->first_end_ns)
        return;
    const struct gp_beat *first = closer;
    while (closer - first + 1 < period->beats && !first->after_gap &&
           first > finder->beats.all.items)
        first--;
    bool has_prologue = !first->after_gap && first > finder->beats.all.items;
    bool whole = !finder->beats.source->windowed && !lacks_start(&finder->beats) &&
                 2 * (closer - first + 1) >= period->beats;
    finder->first_end_ns = closer->end_ns;
    finder->first_start_ns = has_prologue ? first[-1].end_ns : whole ? first->start_ns : INT64_MAX;
    /* A processor computes before it calls, and MPI_Init is where that began. */
    if (!has_prologue && whole && !finder->beats.source->has_gpu_work)
        finder->first_start_ns = GP_MIN(first->start_ns, finder->life.start_ns);
}

static void add_ends(struct finder *finder, const struct gp_period *period,
                     struct gp_beat_span span, const gp_numbers *ends, size_t limit)
{
    GP_EACH (end, *ends) {
        const struct gp_beat *closer = &span.items[*end];
        if (closer >= finder->beats.all.items + limit)
            break;
        note_first(finder, period, closer);
        GP_PUSH(finder->ends_ns) = closer->end_ns;
        finder->stepped_beats += period->beats;
        finder->small_steps += period->basis == GP_STEPS_KERNELS && period->beats < FEW_KERNELS;
    }
}

static bool is_alike(const struct gp_period *period, double step_ns, const struct gp_period *other,
                     double other_ns)
{
    return other->basis == GP_STEPS_COLLECTIVES && other->doubt <= period->doubt &&
           other->reduces >= period->reduces && other_ns * ALIKE_FACTOR >= step_ns &&
           other_ns <= step_ns * ALIKE_FACTOR;
}

/* Where the period does not reach, the loop may have gone on with other collectives. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static void cut(struct finder *finder, const struct gp_period *period, struct gp_beat_span span,
                const gp_numbers *ends, size_t limit, int depth)
{
    add_ends(finder, period, span, ends, limit);
    if (period->basis != GP_STEPS_COLLECTIVES || depth == MOST_CHANGES_NESTED)
        return;
    double step_ns = median_time(span, ends);
    for (size_t i = 0; i <= ends->count; i++) {
        bool last = i == ends->count;
        int64_t from = i ? ends->items[i - 1] + 1 : 0,
                to = last ? (int64_t)span.count : ends->items[i] + 1 - period->beats;
        if (to - from < GP_MAX(3, period->beats))
            continue;
        struct gp_beat_span rest = part_of(span, from, to);
        struct gp_period other = gp_period_of_pattern(rest);
        gp_numbers more = gp_period_cut(&other, rest);
        if (is_alike(period, step_ns, &other, median_time(rest, &more)))
            cut(finder, &other, rest, &more, limit, depth + 1);
        free(more.items);
    }
}

/* Those of a usual step; 0 if over a quarter of the steps differ from it by half a pass. */
static int64_t count_passes(const struct gp_period *period, struct gp_beat_span span,
                            const gp_numbers *ends)
{
    const int64_t *at = ends->items;
    int64_t passes = 0;
    for (size_t i = GP_MAX(1, ends->count / 2); !passes && i < ends->count; i++)
        if (at[i] - at[i - 1] == period->beats)
            passes = gp_period_count_passes(part_of(span, at[i - 1] + 1, at[i]));
    size_t unlike = 0;
    for (size_t i = 1; i < ends->count; i++)
        unlike += 2 * passes * llabs(at[i] - at[i - 1] - period->beats) > period->beats;
    return 4 * unlike > ends->count ? 0 : passes;
}

static void adopt(struct finder *finder, struct gp_period period, struct gp_beat_span span,
                  const gp_numbers *ends)
{
    bool updates = period.basis == GP_STEPS_OPTIMIZER;
    if (updates && finder->basis != GP_STEPS_OPTIMIZER) { /* what came before was the prologue */
        finder->ends_ns.count = 0;
        finder->first_end_ns = INT64_MAX;
    }
    if (updates && !finder->passes)
        finder->passes = count_passes(&period, span, ends);
    finder->period = period;
    finder->basis = GP_MAX(finder->basis, period.basis);
}

/* Finds the steps that end in the first `limit` beats. */
static void take_chunk(struct finder *finder, size_t limit)
{
    struct gp_beat_span span = {finder->beats.all.items, finder->beats.all.count,
                                lacks_start(&finder->beats) || lacks_end(&finder->beats)};
    gp_numbers ends = gp_period_cut(&finder->period, span), fresh = {0}, *chosen = &ends;
    if (!finder->period.basis || 2 * ends.count * (size_t)finder->period.beats < span.count) {
        struct gp_period period = gp_period_of_updates(span);
        if (!period.basis && finder->basis != GP_STEPS_OPTIMIZER)
            period = gp_period_of_pattern(span);
        fresh = gp_period_cut(&period, span);
        if (median_time(span, &fresh) >= SHORTEST_STEP_NS) {
            adopt(finder, period, span, &fresh);
            chosen = &fresh;
        }
    }
    cut(finder, &finder->period, span, chosen, limit, 0);
    free(fresh.items);
    free(ends.items);
    finder->all_beats += (int64_t)limit;
}

static void read_beats(struct finder *finder)
{
    struct gp_cursor *cursor = gp_cursor_new(finder->beats.source, NULL);
    for (struct gp_event event;
         finder->small_steps <= MOST_SMALL_STEPS && gp_cursor_next(cursor, &event);) {
        bool begins = event.call && event.call->role == GP_ROLE_BEGIN;
        if (finder->life.start_ns == INT64_MAX)
            finder->life.start_ns = begins ? event.end_ns : event.start_ns;
        gp_beats_add(&finder->beats, &event);
        int64_t end_ns = gp_beats_add_streak(&finder->beats, cursor, &event, CHUNK_BEATS);
        finder->life.end_ns = GP_MAX(finder->life.end_ns, end_ns);
        if (finder->beats.all.count == CHUNK_BEATS) {
            take_chunk(finder, CHUNK_BEATS - LOOKAHEAD_BEATS);
            gp_beats_drop_first(&finder->beats, CHUNK_BEATS - LOOKAHEAD_BEATS);
        }
    }
    if (finder->beats.all.count)
        take_chunk(finder, finder->beats.all.count);
    gp_cursor_free(cursor, NULL);
}

/* Something that happens to repeat in a corner of the run is not its loop. */
static bool is_the_loop(const struct finder *finder, const gp_intervals *steps)
{
    int64_t traced_ns =
        gp_intervals_measure(finder->beats.traced, finder->life.start_ns, finder->life.end_ns);
    return finder->basis == GP_STEPS_OPTIMIZER || 4 * finder->stepped_beats >= finder->all_beats ||
           gp_intervals_measure(steps, INT64_MIN, INT64_MAX) >= traced_ns / 4;
}

struct gp_own_steps gp_steps_from_rhythm(const struct gp_source *source, const gp_intervals *traced)
{
    struct finder finder = {.beats = {.source = source, .traced = traced},
                            .first_start_ns = INT64_MAX,
                            .first_end_ns = INT64_MAX,
                            .life = {INT64_MAX, INT64_MIN}};
    read_beats(&finder);
    gp_beats_free(&finder.beats);

    struct gp_own_steps own = {finder.basis, .passes = finder.passes};
    int64_t start_ns = finder.first_start_ns;
    gp_numbers_sort(&finder.ends_ns);
    GP_EACH (end_ns, finder.ends_ns) {
        gp_own_steps_add(&own, traced, (struct gp_interval){start_ns, *end_ns});
        start_ns = *end_ns;
    }
    free(finder.ends_ns.items);
    if (finder.small_steps > MOST_SMALL_STEPS || !is_the_loop(&finder, &own.steps))
        own.steps.count = 0;
    return own;
}
