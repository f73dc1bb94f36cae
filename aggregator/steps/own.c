#include "aggregator/steps/own.h"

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

struct gp_own_steps gp_own_steps_find(const struct gp_source *source, const gp_intervals *traced)
{
    struct gp_own_steps marked = gp_steps_from_ranges(source, traced);
    if (marked.steps.count && marked.confirmed)
        return marked;
    struct gp_own_steps rhythm = gp_steps_from_rhythm(source, traced);
    if (marked.steps.count && !overrules(&rhythm, &marked.steps)) {
        gp_own_steps_free(&rhythm);
        return marked;
    }
    rhythm.overruled = marked.steps.count ? marked.range : 0;
    rhythm.basis = rhythm.steps.count ? rhythm.basis : GP_STEPS_NONE;
    gp_own_steps_free(&marked);
    return rhythm;
}
