#include "aggregator/steps/steps.h"

#include <inttypes.h>

#include "aggregator/timeline/labels.h"
#include "proto/clock.h"
#include "proto/progress.h"
#include "proto/text.h"

/* An outlier differs from the median by this share of it, and by this many median deviations. */
#define OUTLIER_SHARE 0.25
#define OUTLIER_DEVIATIONS 5

/* A window that opens this soon after its source does was open from the start. */
#define PROMPT_WINDOW_NS (500 * GP_MS)

#define NOTABLE_CUT_SHARE 0.05

/* Of those with the surest basis, the first with the median count. */
static void choose_leader(struct gp_steps *steps)
{
    const struct gp_own_steps *all = steps->by_source;
    enum gp_step_basis best = GP_STEPS_NONE;
    gp_numbers counts = {0};
    for (size_t i = 0; i < steps->source_count; i++)
        best = GP_MAX(best, all[i].basis);
    for (size_t i = 0; i < steps->source_count; i++)
        if (all[i].basis == best)
            GP_PUSH(counts) = (int64_t)all[i].steps.count;
    gp_numbers_sort(&counts);
    steps->count = counts.count ? (size_t)counts.items[counts.count / 2] : 0;
    while (steps->count &&
           (all[steps->leader].basis != best || all[steps->leader].steps.count != steps->count))
        steps->leader++;
    free(counts.items);
}

static int64_t length_of(const struct gp_interval *step)
{
    return step->end_ns - step->start_ns;
}

/* Moves an edge to the nearest edge of `own`, if one is close enough. */
static void snap(const gp_intervals *own, int64_t *edge_ns, int64_t tolerance_ns)
{
    size_t after = gp_intervals_seek(own, *edge_ns);
    int64_t given_ns = *edge_ns, best_ns = tolerance_ns;
    for (size_t i = after - (after > 0); i <= after && i < own->count; i++) {
        const int64_t edges_ns[] = {own->items[i].start_ns, own->items[i].end_ns};
        for (size_t side = 0; side < GP_COUNT(edges_ns); side++)
            if (llabs(edges_ns[side] - given_ns) < best_ns) {
                best_ns = llabs(edges_ns[side] - given_ns);
                *edge_ns = edges_ns[side];
            }
    }
}

static int64_t count_beside(const gp_intervals *steps, const gp_intervals *others)
{
    int64_t count = 0;
    GP_EACH (step, *steps)
        count += gp_intervals_find(others, step->start_ns + length_of(step) / 2) != NULL;
    return count;
}

/* Over the time in which both have steps. Where in a step each puts the edge does not matter. */
static bool keep_pace(const gp_intervals *a, const gp_intervals *b)
{
    int64_t of_a = count_beside(a, b), of_b = count_beside(b, a);
    return !a->count || (of_a + of_b && llabs(of_a - of_b) <= 1 + GP_MIN(of_a, of_b) / 4);
}

/* Gives a source the leader's steps, with its own edges where it has some near. */
static void line_up(gp_intervals *own, const gp_intervals *lead)
{
    gp_intervals lined = {0};
    GP_EACH (given, *lead) {
        struct gp_interval step = *given;
        bool first = given == lead->items, last = given + 1 == lead->items + lead->count;
        snap(own, &step.end_ns, GP_MIN(length_of(given), length_of(given + !last)) / 2);
        if (!first && given[-1].end_ns == given->start_ns)
            step.start_ns = lined.items[lined.count - 1].end_ns;
        else
            snap(own, &step.start_ns, GP_MIN(length_of(given), length_of(given - !first)) / 2);
        if (!first)
            step.start_ns = GP_MAX(step.start_ns, lined.items[lined.count - 1].end_ns);
        GP_PUSH(lined) = step;
    }
    free(own->items);
    *own = lined;
}

/* Ranks that ran the same steps may be far apart in time, if they do not wait for each other. */
static void line_up_all(struct gp_steps *steps, const struct gp_run *run, gp_strings *warnings)
{
    const struct gp_own_steps *leader = &steps->by_source[steps->leader];
    gp_numbers strays = {0};
    for (size_t i = 0; i < steps->source_count; i++) {
        struct gp_own_steps *own = &steps->by_source[i];
        bool same = own->steps.count == steps->count && own->basis == leader->basis;
        if (own == leader || (same && run->traced.count == 1 && !run->windowed && !run->excerpt))
            continue;
        if (!keep_pace(&own->steps, &leader->steps))
            GP_PUSH(strays) = run->sources.items[i].rank;
        line_up(&own->steps, &leader->steps);
    }
    if (strays.count) {
        char *ranks = gp_text_ranks(&strays);
        gp_strings_add(warnings,
                       "The steps of %s do not line up with those of rank %" PRId64
                       ", which are used for all",
                       ranks, run->sources.items[steps->leader].rank);
        free(ranks);
    }
    free(strays.items);
}

static void measure(struct gp_steps *steps)
{
    gp_numbers sorted = {0};
    steps->times_ns = gp_alloc(steps->count, sizeof *steps->times_ns);
    for (size_t step = 0; step < steps->count; step++) {
        double total_ns = 0;
        for (size_t i = 0; i < steps->source_count; i++)
            total_ns += (double)length_of(&steps->by_source[i].steps.items[step]);
        GP_PUSH(sorted) = steps->times_ns[step] = (int64_t)(total_ns / (double)steps->source_count);
    }
    steps->usual_ns = (int64_t)gp_numbers_median(&sorted);
    GP_EACH (time_ns, sorted)
        *time_ns = llabs(*time_ns - steps->usual_ns);
    double noise_ns =
        GP_MIN(OUTLIER_DEVIATIONS * gp_numbers_median(&sorted), (double)GP_SANE_LIMIT);
    steps->tolerance_ns = (int64_t)GP_MAX(OUTLIER_SHARE * (double)steps->usual_ns, noise_ns);
    free(sorted.items);
}

/* Whether the loop was already running when the window of its first step opened. */
static bool joined_in_mid_run(const struct gp_source *source, const struct gp_interval *first)
{
    GP_EACH (window, source->windows) {
        int64_t lead_ns = first->start_ns - gp_source_correct(source, window->start_ns);
        if (source->windowed && window->end_ns && lead_ns >= 0 && lead_ns / 2 <= length_of(first) &&
            window->start_ns - source->start_ns > PROMPT_WINDOW_NS)
            return true;
    }
    return false;
}

/* The first step may also be too short: no step before it tells when its wait for data began. */
static void find_warm_up(struct gp_steps *steps, const struct gp_source *leader)
{
    steps->warm_up = steps->usual_ns - steps->times_ns[0] > steps->tolerance_ns;
    if (joined_in_mid_run(leader, steps->by_source[steps->leader].steps.items))
        return;
    while (steps->warm_up < steps->count / 2 && gp_steps_is_outlier(steps, steps->warm_up))
        steps->warm_up++;
}

static void warn_of_overruled(const struct gp_own_steps *own, const struct gp_source *source,
                              gp_strings *warnings)
{
    if (!own->overruled)
        return;
    char *name = gp_label_stem(source, own->overruled);
    gp_strings_add(warnings,
                   "Many of the ranges named '%s' hold no optimizer update, so steps are taken "
                   "from the optimizer's kernels",
                   name);
    free(name);
}

/* The longer a step, the likelier that a window's edge cuts it, so the whole ones flatter a job
 * that stalls. What precedes the first step or follows the last may be no part of the loop. */
static void warn_of_cut_steps(const struct gp_steps *steps, const gp_intervals *windows,
                              gp_strings *warnings)
{
    const gp_intervals *whole = &steps->by_source[steps->leader].steps;
    gp_intervals rest = {0};
    GP_EACH (window, *windows)
        GP_PUSH(rest) = *window;
    gp_intervals_subtract(&rest, whole);
    int64_t cut_ns = 0, whole_ns = gp_intervals_measure(whole, INT64_MIN, INT64_MAX);
    GP_EACH (part, rest)
        if (part->start_ns > whole->items[0].start_ns &&
            part->end_ns < whole->items[whole->count - 1].end_ns &&
            (length_of(part) - steps->tolerance_ns) / 2 > steps->usual_ns)
            cut_ns += length_of(part);
    free(rest.items);
    double share = (double)cut_ns / (double)(cut_ns + whole_ns);
    if (share > NOTABLE_CUT_SHARE)
        gp_strings_add(warnings,
                       "Slow steps that a window's edge cut took %.0f%% of the loop's traced time "
                       "and are left out, so the true mean step is longer than shown; a longer "
                       "--duration would hold them",
                       100 * share);
}

struct search {
    const struct gp_run *run;
    struct gp_own_steps *by_source;
};

static void find_own(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    const struct search *search = context;
    struct gp_own_steps own = gp_own_steps_find(source, &search->run->traced);
    gp_own_steps_carry(result, &own);
    gp_own_steps_free(&own);
}

static void take_own(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    const struct search *search = context;
    gp_own_steps_carry(result, &search->by_source[source - search->run->sources.items]);
}

void gp_steps_find(struct gp_steps *steps, const struct gp_run *run, gp_strings *warnings)
{
    *steps = (struct gp_steps){.source_count = run->sources.count};
    steps->by_source = gp_alloc(steps->source_count, sizeof *steps->by_source);
    struct search search = {run, steps->by_source};
    gp_run_begin_progress(run, "finding steps");
    gp_run_share_out(run, find_own, take_own, &search, true);
    gp_progress_end();
    choose_leader(steps);
    if (!steps->count)
        return;
    line_up_all(steps, run, warnings);
    measure(steps);
    const struct gp_source *leader = &run->sources.items[steps->leader];
    if (run->excerpt)
        steps->warm_up = steps->count > 1; /* its start may lie in what was not read */
    else
        find_warm_up(steps, leader);
    warn_of_overruled(&steps->by_source[steps->leader], leader, warnings);
    warn_of_cut_steps(steps, &run->windows, warnings);
}

void gp_steps_free(struct gp_steps *steps)
{
    for (size_t i = 0; i < steps->source_count; i++)
        gp_own_steps_free(&steps->by_source[i]);
    free(steps->by_source);
    free(steps->times_ns);
}
