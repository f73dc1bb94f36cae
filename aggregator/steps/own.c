#include "aggregator/steps/own.h"

#include "aggregator/timeline/cursor.h"

void gp_own_steps_carry(struct gp_parcel *parcel, struct gp_own_steps *own)
{
    GP_CARRY(parcel, own->basis);
    GP_CARRY_ARRAY(parcel, own->steps);
    GP_CARRY(parcel, own->passes);
    GP_CARRY(parcel, own->range);
    GP_CARRY_ARRAY(parcel, own->numbers);
    GP_CARRY(parcel, own->confirmed);
    GP_CARRY(parcel, own->overruled);
}

void gp_own_steps_free(struct gp_own_steps *own)
{
    free(own->steps.items);
    free(own->numbers.items);
}

/* Ranges are around passes, or around an evaluation's batches, if many of them update nothing. */
static bool overrules(const struct gp_own_steps *rhythm, const gp_intervals *ranges)
{
    const struct gp_interval *last = NULL;
    size_t updating = 0;
    GP_EACH (step, rhythm->steps) {
        const struct gp_interval *range = gp_intervals_find(ranges, step->end_ns - 1);
        updating += range && range != last;
        last = range;
    }
    return rhythm->basis == GP_STEPS_OPTIMIZER && rhythm->steps.count &&
           3 * (updating + 1) <= 2 * ranges->count; /* the first update may end no whole step */
}

/* A trace is short, and may be of one pass, in which only layers repeat. A trace of a loop ends
 * with the loop, whereas layers are followed by kernels that none of them has. */
static bool are_layers(const struct gp_source *source, const struct gp_own_steps *rhythm)
{
    if (!source->imported || !rhythm->steps.count || rhythm->basis >= GP_STEPS_OPTIMIZER)
        return false;
    int64_t end_ns = rhythm->steps.items[rhythm->steps.count - 1].end_ns;
    bool *seen = gp_alloc(source->shapes.count, sizeof *seen), has_head = false;
    struct gp_cursor *cursor = gp_cursor_new(source, NULL);
    for (struct gp_event event; !has_head && gp_cursor_next(cursor, &event);) {
        if (!event.shape || event.activity != GP_COMPUTE)
            continue;
        bool *known = &seen[event.shape - source->shapes.items];
        has_head = !*known && event.start_ns >= end_ns;
        *known = true;
    }
    gp_cursor_free(cursor, NULL);
    free(seen);
    return has_head;
}

struct gp_own_steps gp_own_steps_find(const struct gp_source *source, const gp_intervals *traced)
{
    struct gp_own_steps marked = gp_steps_from_ranges(source, traced);
    if (marked.steps.count && marked.confirmed && marked.passes)
        return marked;
    struct gp_own_steps rhythm = gp_steps_from_rhythm(source, traced);
    if (marked.steps.count && (marked.confirmed || !overrules(&rhythm, &marked.steps))) {
        if (!marked.passes &&
            llabs((long long)rhythm.steps.count - (long long)marked.steps.count) <= 1)
            marked.passes = rhythm.passes;
        gp_own_steps_free(&rhythm);
        return marked;
    }
    if (are_layers(source, &rhythm))
        rhythm.steps.count = 0;
    rhythm.overruled = marked.steps.count ? marked.range : 0;
    rhythm.basis = rhythm.steps.count ? rhythm.basis : GP_STEPS_NONE;
    gp_own_steps_free(&marked);
    return rhythm;
}
