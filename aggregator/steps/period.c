#include "aggregator/steps/period.h"

#include <math.h>

enum {
    LEAST_STEPS = 3,
    GRADIENT_BYTES = 1024, /* a smaller reduction beside GPU work is of a loss or a metric */
    FEW_BUCKETS = 4,
};

/* Of one shorter period's weight, what a longer period must add to be the step. */
#define WEIGHTY_SHARE 0.05

/* All the beats of one kind, or those of them that end a run. */
struct sign {
    uint32_t kind;
    bool at_run_end;
    enum gp_beat_class class;
    int64_t count, first, last;
    double weight; /* 0 for ends of runs */

    /* From each to the next, in one stretch of traced time. */
    gp_numbers gaps, times_ns;
    int64_t hasty_gaps; /* with no compute in them */
    int64_t last_pause, last_stretch;

    int64_t gap, reach; /* the median and the sum; the first is 0 unless the gaps are even */
};

struct survey {
    struct gp_map signs;
    GP_ARRAY(struct sign *) recurring, even;
    double kernel_ns, bytes;
    int64_t pause, stretch; /* how many of each there have been */
};

static struct sign *note(struct survey *survey, struct gp_beat_span span, int64_t at, uint32_t kind,
                         bool at_run_end)
{
    const uint32_t key[] = {kind, at_run_end};
    struct sign *sign = gp_map_get(&survey->signs, key, sizeof key, sizeof *sign);
    if (!sign->count++) {
        *sign = (struct sign){kind, at_run_end, span.items[at].class, .count = 1, .first = at};
    } else if (sign->last_stretch == survey->stretch) {
        GP_PUSH(sign->gaps) = at - sign->last;
        if (gp_beat_communicates(&span.items[at]))
            GP_PUSH(sign->times_ns) = span.items[at].start_ns - span.items[sign->last].start_ns;
        sign->hasty_gaps += sign->last_pause == survey->pause;
    }
    sign->last = at;
    sign->last_pause = survey->pause;
    sign->last_stretch = survey->stretch;
    return sign;
}

static bool is_near(int64_t gap, int64_t usual)
{
    return llabs(gap - usual) <= GP_MAX(1, usual / 4);
}

static void measure(struct sign *sign)
{
    if (sign->gaps.count + 1 < LEAST_STEPS)
        return;
    gp_numbers_sort(&sign->gaps);
    int64_t median = sign->gaps.items[(sign->gaps.count - 1) / 2], usual = 0;
    GP_EACH (gap, sign->gaps) {
        sign->reach += *gap;
        usual += is_near(*gap, median) ? *gap : 0;
    }
    if (4 * usual >= 3 * sign->reach)
        sign->gap = median;
}

static void take_survey(struct survey *survey, struct gp_beat_span span, enum gp_beat_sense sense)
{
    GP_EACH (beat, span) {
        survey->pause += !beat->prompt;
        survey->stretch += beat->after_gap;
        if (beat->class > GP_BEAT_COPY)
            *(gp_beat_communicates(beat) ? &survey->bytes : &survey->kernel_ns) += beat->weight;
        note(survey, span, beat - span.items, beat->kinds[sense], false)->weight += beat->weight;
        if (beat->ends_run[sense])
            note(survey, span, beat - span.items, beat->kinds[sense], true);
    }
    for (struct sign *sign = gp_map_first(&survey->signs); sign; sign = gp_map_next(sign)) {
        measure(sign);
        if (sign->reach)
            GP_PUSH(survey->recurring) = sign;
        if (sign->gap)
            GP_PUSH(survey->even) = sign;
    }
}

static void free_survey(struct survey *survey)
{
    for (struct sign *sign = gp_map_first(&survey->signs); sign; sign = gp_map_next(sign)) {
        free(sign->gaps.items);
        free(sign->times_ns.items);
    }
    gp_map_clear(&survey->signs);
    free(survey->recurring.items);
    free(survey->even.items);
}

static enum gp_period_doubt doubt_of(const struct sign *sign)
{
    if (sign->class == GP_BEAT_BROADCAST)
        return GP_PERIOD_BROADCASTS;
    return 2 * (size_t)sign->hasty_gaps > sign->gaps.count ? GP_PERIOD_HASTY : GP_PERIOD_LIKELY;
}

/* One kernel over and over is no step. */
static bool may_lead(const struct sign *sign)
{
    return sign->class >= GP_BEAT_BROADCAST || (sign->class > GP_BEAT_COPY && sign->gap > 1);
}

/* The most frequent of the signs that recur through much of the span. */
static const struct sign *find_shortest(const struct survey *survey, enum gp_period_doubt doubt)
{
    const struct sign *shortest = NULL;
    int64_t widest = 0;
    GP_EACH (sign, survey->even)
        if (may_lead(*sign) && doubt_of(*sign) == doubt)
            widest = GP_MAX(widest, (*sign)->reach);
    GP_EACH (sign, survey->even)
        if (may_lead(*sign) && doubt_of(*sign) == doubt && 2 * (*sign)->reach > widest &&
            (!shortest || (*sign)->count > shortest->count))
            shortest = *sign;
    return shortest;
}

static bool overlaps(const struct sign *a, const struct sign *b)
{
    return a->first <= b->last && a->last >= b->first;
}

/* Whether two signs recur together. */
static bool is_level(const struct sign *sign, const struct sign *with)
{
    return is_near(sign->gap, with->gap) && overlaps(sign, with) &&
           llabs(sign->count - with->count) <= 1 + with->count / 5;
}

struct level {
    double kernel_ns, reduced_bytes;
    bool communicates;
};

/* How long a sign stays away, at the most, in a usual period of `longer`. */
static int64_t pause_of(const struct sign *sign, const struct sign *longer)
{
    return sign->gaps
        .items[sign->gaps.count - 1 - GP_MIN(longer->gaps.count / 2, sign->gaps.count - 1)];
}

/* What comes in each of a sign's periods, and not in each `shorter` one, if that is given. */
static struct level weigh(const struct survey *survey, const struct sign *with,
                          const struct sign *shorter)
{
    struct level level = {0};
    GP_EACH (each, survey->recurring) {
        const struct sign *sign = *each;
        if (4 * sign->gaps.count < 3 * with->gaps.count || !overlaps(sign, with) ||
            (shorter && 4 * pause_of(sign, with) <= 5 * pause_of(shorter, with)))
            continue;
        level.communicates |= sign->class >= GP_BEAT_BROADCAST;
        if (sign->class == GP_BEAT_REDUCTION)
            level.reduced_bytes += sign->weight;
        else if (sign->class == GP_BEAT_KERNEL || sign->class == GP_BEAT_UPDATE)
            level.kernel_ns += sign->weight;
    }
    return level;
}

static bool has_gradients(const struct survey *survey, const struct sign *sign, struct level level)
{
    double bytes = level.reduced_bytes;
    return survey->kernel_ns > 0 ? bytes >= (double)sign->count * GRADIENT_BYTES : bytes > 0;
}

/* Equal buckets come close together, with the forward pass between one step's and the next's. */
static bool are_buckets(const struct sign *sign)
{
    gp_numbers times_ns = sign->times_ns;
    double total_ns = 0;
    GP_EACH (time_ns, times_ns)
        total_ns += (double)*time_ns;
    return gp_numbers_median(&times_ns) * (double)times_ns.count < 0.75 * total_ns;
}

/* A layer or a pass recurs within a step, and logging every so many steps. The two look alike, but
 * for what the longer period adds: gradients, or a few kernels that take real time. */
static bool is_part_of(const struct survey *survey, const struct sign *shorter,
                       const struct sign *longer)
{
    if (!may_lead(longer) || doubt_of(longer) || 2 * longer->gap < 3 * shorter->gap ||
        3 * longer->count > 2 * shorter->count || 2 * longer->reach < shorter->reach)
        return false;
    struct level level = weigh(survey, longer, shorter);
    double times = (double)shorter->count / (double)longer->count;
    if (has_gradients(survey, longer, level) &&
        (level.reduced_bytes * times >= WEIGHTY_SHARE * survey->bytes ||
         (times <= FEW_BUCKETS && are_buckets(shorter))))
        return true;
    double added_beats = (double)longer->gap - floor(times) * (double)shorter->gap;
    return level.kernel_ns > 0 && level.kernel_ns * times >= WEIGHTY_SHARE * survey->kernel_ns &&
           added_beats <= 2 * (double)shorter->gap &&
           !has_gradients(survey, shorter, weigh(survey, shorter, NULL));
}

static const struct sign *find_longer(const struct survey *survey, const struct sign *shorter)
{
    const struct sign *found = NULL;
    GP_EACH (sign, survey->even)
        if ((!found || (*sign)->count > found->count) && is_part_of(survey, shorter, *sign))
            found = *sign;
    return found;
}

/* Of the signs that come once in a step, the last in the first step. The first step may lack some,
 * and the prologue have others, so only those with the most common count are asked. */
static const struct sign *find_closer(const struct survey *survey, const struct sign *step)
{
    struct gp_map votes = {0};
    int64_t common = step->count, most = 0;
    GP_EACH (sign, survey->even) {
        if (!is_level(*sign, step))
            continue;
        int64_t count = (*sign)->count, *n = gp_map_get(&votes, &count, sizeof count, sizeof *n);
        if (++*n > most || (*n == most && count > common)) {
            most = *n;
            common = count;
        }
    }
    gp_map_clear(&votes);
    const struct sign *closer = NULL;
    GP_EACH (sign, survey->even)
        if (is_level(*sign, step) && (*sign)->count == common &&
            (!closer || (*sign)->first > closer->first))
            closer = *sign;
    return closer ? closer : step;
}

/* A choice that all ranks make alike, wherever their spans begin and end. */
static const struct sign *find_fixed_closer(const struct survey *survey, const struct sign *step)
{
    const struct sign *closer = step;
    GP_EACH (each, survey->even) {
        const struct sign *sign = *each;
        if (is_level(sign, step) && (sign->class != closer->class ? sign->class > closer->class
                                                                  : sign->kind > closer->kind))
            closer = sign;
    }
    return closer;
}

static struct gp_period find_period(struct gp_beat_span span, enum gp_beat_sense sense)
{
    struct survey survey = {0};
    struct gp_period period = {.sense = sense};
    take_survey(&survey, span, sense);
    const struct sign *step;
    while (!(step = find_shortest(&survey, period.doubt)) && period.doubt < GP_PERIOD_BROADCASTS)
        period.doubt++;
    for (const struct sign *longer; step && (longer = find_longer(&survey, step));)
        step = longer;
    if (step) {
        const struct sign *closer = (span.mid_run ? find_fixed_closer : find_closer)(&survey, step);
        struct level level = weigh(&survey, step, NULL);
        period.basis = level.communicates ? GP_STEPS_COLLECTIVES : GP_STEPS_KERNELS;
        period.reduces = level.reduced_bytes > 0;
        period.beats = step->gap;
        period.kind = closer->kind;
        period.at_run_end = closer->at_run_end;
    }
    free_survey(&survey);
    return period;
}

struct gp_period gp_period_of_pattern(struct gp_beat_span span)
{
    struct gp_period period = find_period(span, GP_BEAT_SIZED);
    return period.basis ? period : find_period(span, GP_BEAT_UNSIZED);
}

static size_t seek(struct gp_beat_span span, size_t at, uint32_t kind, enum gp_beat_sense sense)
{
    while (at < span.count && span.items[at].kinds[sense] != kind)
        at++;
    return at;
}

gp_numbers gp_period_cut(const struct gp_period *period, struct gp_beat_span span)
{
    gp_numbers ends = {0};
    for (size_t at = 0;
         period->basis && (at = seek(span, at, period->kind, period->sense)) < span.count; at++) {
        if (period->at_run_end && !span.items[at].ends_run[period->sense])
            continue;
        if (ends.count && (int64_t)at - ends.items[ends.count - 1] < period->least_gap)
            ends.count--;
        while (period->basis == GP_STEPS_OPTIMIZER && at + 1 < span.count &&
               span.items[at + 1].class == GP_BEAT_UPDATE && !span.items[at + 1].after_gap)
            at++;
        GP_PUSH(ends) = (int64_t)at;
    }
    return ends;
}
