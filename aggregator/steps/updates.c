/* Steps that end in an optimizer's kernels. */
#include "aggregator/steps/period.h"

enum {
    LEAST_UPDATES = 3,
    SURE_GAP = 64, /* this many beats are a pass, whatever else the run holds */
    MOST_PASSES = 1024,
};

static const struct gp_beat *heaviest_update(struct gp_beat_span span)
{
    struct gp_map weights = {0};
    const struct gp_beat *heaviest = NULL;
    double most = -1;
    GP_EACH (beat, span) {
        if (beat->class != GP_BEAT_UPDATE)
            continue;
        double *weight = gp_map_get(&weights, beat->kinds, sizeof *beat->kinds, sizeof *weight);
        if ((*weight += beat->weight) > most) {
            most = *weight;
            heaviest = beat;
        }
    }
    gp_map_clear(&weights);
    return heaviest;
}

/* The length of the gap that the median beat lies in. */
static int64_t weighted_median(gp_numbers *gaps)
{
    int64_t left = 0;
    gp_numbers_sort(gaps);
    GP_EACH (gap, *gaps)
        left += *gap;
    GP_EACH (gap, *gaps)
        if ((left -= 2 * *gap) <= 0)
            return *gap;
    return 0;
}

static gp_numbers gaps_between(gp_numbers ends)
{
    for (size_t i = 1; i < ends.count; i++)
        ends.items[i - 1] = ends.items[i] - ends.items[i - 1];
    ends.count -= ends.count > 0;
    return ends;
}

/* An optimizer may take several launches, or several groups of parameters, for one update. */
struct gp_period gp_period_of_updates(struct gp_beat_span span)
{
    const struct gp_beat *update = heaviest_update(span);
    if (!update)
        return (struct gp_period){0};
    struct gp_period period = {GP_STEPS_OPTIMIZER, .kind = update->kinds[GP_BEAT_SIZED]};
    gp_numbers gaps = gaps_between(gp_period_cut(&period, span));
    period.least_gap = GP_MIN(weighted_median(&gaps) / 4, SURE_GAP);
    free(gaps.items);
    gaps = gaps_between(gp_period_cut(&period, span));
    period.beats = (int64_t)gp_numbers_median(&gaps);
    free(gaps.items);
    return gaps.count + 1 >= LEAST_UPDATES ? period : (struct gp_period){0};
}

/* Whether the kernel is launched equally often between each launch of the other and the next. */
static bool keeps_time(const gp_numbers *kernel, const gp_numbers *other)
{
    if (kernel->count % other->count)
        return false;
    size_t each = kernel->count / other->count, passed = 0, before = 0;
    for (size_t i = 0; i < other->count; i++) {
        while (passed < kernel->count && kernel->items[passed] < other->items[i])
            passed++;
        if (i && passed - before != each)
            return false;
        before = passed;
    }
    return true;
}

/* Layers repeat too, but the forward pass's kernels keep no time with the backward pass's. */
static bool marks_passes(const struct gp_map *kernels, const gp_numbers *candidate)
{
    size_t all = gp_map_count(kernels), others = 0;
    for (const gp_numbers *kernel = gp_map_first(kernels); kernel && 3 * others <= all;
         kernel = gp_map_next(kernel))
        others += !keeps_time(kernel, candidate);
    return all - others > 1 && 3 * others <= all;
}

int64_t gp_period_count_passes(struct gp_beat_span step)
{
    struct gp_map kernels = {0};
    size_t passes = 1;
    GP_EACH (beat, step)
        if (beat->class == GP_BEAT_KERNEL) {
            gp_numbers *at = gp_map_get(&kernels, beat->kinds, sizeof *beat->kinds, sizeof *at);
            GP_PUSH(*at) = beat - step.items;
        }
    for (const gp_numbers *at = gp_map_first(&kernels); at; at = gp_map_next(at))
        if (at->count > 1 && at->count <= MOST_PASSES && (passes == 1 || at->count < passes) &&
            marks_passes(&kernels, at))
            passes = at->count;
    for (gp_numbers *at = gp_map_first(&kernels); at; at = gp_map_next(at))
        free(at->items);
    gp_map_clear(&kernels);
    return (int64_t)passes;
}
