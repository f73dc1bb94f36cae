/* Chooses what a timeline keeps of a run that is too large: ranks before steps, since only the
 * ranks side by side show who waits for whom. */
#include <inttypes.h>

#include "aggregator/output/walk.h"
#include "proto/text.h"

enum {
    FEWEST_STEPS = 3,       /* for which ranks are given up */
    FEWEST_RECORDS = 10000, /* of each rank, where there are no steps to go by */
};

/* The starts of a source's events and ranges, in order. */
struct starts {
    struct gp_cursor *events, *ranges;
};

static struct starts open_starts(const struct gp_source *source)
{
    return (struct starts){gp_cursor_new(source, NULL), gp_cursor_new_ranges(source)};
}

/* INT64_MAX at the end. */
static int64_t next_start(const struct starts *starts)
{
    struct gp_event event;
    struct gp_range range;
    if (gp_cursor_peek(starts->ranges) < gp_cursor_peek(starts->events))
        return gp_cursor_next_range(starts->ranges, &range) ? range.start_ns : INT64_MAX;
    return gp_cursor_next(starts->events, &event) ? event.start_ns : INT64_MAX;
}

static void close_starts(const struct starts *starts)
{
    gp_cursor_free(starts->events, NULL);
    gp_cursor_free(starts->ranges, NULL);
}

/* The start of the first record after so many; *count becomes how many there were. */
static int64_t start_after(const struct gp_source *source, size_t *count)
{
    struct starts starts = open_starts(source);
    size_t passed = 0;
    int64_t start_ns;
    while ((start_ns = next_start(&starts)) != INT64_MAX && passed < *count)
        passed++;
    close_starts(&starts);
    *count = passed;
    return start_ns;
}

bool gp_export_may_exceed(const struct gp_run *run, size_t limit)
{
    size_t stored = 0;
    GP_EACH (source, run->sources) {
        GP_EACH (frame, source->batches)
            stored += frame->records;
        GP_EACH (frame, source->range_batches)
            stored += frame->records;
    }
    return stored > limit;
}

/* Fewer are shown than stored: an NCCL operation is shown as a part of its kernel. */
static bool exceeds(const struct gp_run *run, size_t limit)
{
    GP_EACH (source, run->sources) {
        size_t count = limit;
        if (start_after(source, &count) != INT64_MAX)
            return true;
        limit -= count;
    }
    return false;
}

/* Adds a source's records to the counts of these steps. */
static void count_by_step(const struct gp_source *source, const gp_intervals *steps, size_t *counts)
{
    struct starts starts = open_starts(source);
    for (int64_t at_ns; (at_ns = next_start(&starts)) < steps->items[steps->count - 1].end_ns;) {
        const struct gp_interval *step = gp_intervals_find(steps, at_ns);
        if (step)
            counts[step - steps->items]++;
    }
    close_starts(&starts);
}

static size_t count_fitting(const size_t *counts, size_t count, size_t limit)
{
    size_t fitting = 0;
    while (fitting < count && counts[fitting] <= limit)
        limit -= counts[fitting++];
    return fitting;
}

/* Returns how many sources to keep; 0 if not even one step of one fits. */
static size_t fit_steps(struct gp_export *what, size_t limit)
{
    const struct gp_steps *all = what->steps;
    size_t count = all->count - all->warm_up, fewest = GP_MIN(count, FEWEST_STEPS), kept = 0;
    size_t *counts = gp_alloc(count, sizeof *counts);
    for (; count && kept < what->run->sources.count; kept++) {
        gp_intervals steady = {.items = all->by_source[kept].steps.items + all->warm_up, count};
        count_by_step(&what->run->sources.items[kept], &steady, counts);
        count = count_fitting(counts, count, limit);
        if (count < (kept ? fewest : 1))
            break;
        what->first_step = all->warm_up;
        what->step_count = count;
    }
    free(counts);
    return kept;
}

static size_t fit_time(struct gp_export *what, size_t limit)
{
    size_t kept = GP_MIN(what->run->sources.count, GP_MAX(1, limit / FEWEST_RECORDS));
    for (size_t i = 0; i < kept; i++) {
        int64_t until_ns = start_after(&what->run->sources.items[i], &(size_t){limit / kept});
        what->until_ns = GP_MIN(what->until_ns, until_ns);
    }
    return kept;
}

static char *name_span(const char *noun, int64_t first, int64_t last)
{
    return first == last ? gp_format("%s %" PRId64, noun, first)
                         : gp_format("%ss %" PRId64 "-%" PRId64, noun, first, last);
}

static char *name_ranks(const struct gp_run *run, size_t first, size_t end)
{
    return name_span("rank", run->sources.items[first].rank, run->sources.items[end - 1].rank);
}

/* Names the time that is kept, and adds the rest to `left_out`. */
static char *name_time(const struct gp_export *what, gp_strings *left_out)
{
    int64_t first = (int64_t)what->first_step + 1, last = first + (int64_t)what->step_count - 1;
    if (what->step_count) {
        if (first > 1)
            GP_PUSH(*left_out) = name_span("warm-up step", 1, first - 1);
        if (last < (int64_t)what->steps->count)
            GP_PUSH(*left_out) = name_span("step", last + 1, (int64_t)what->steps->count);
        gp_strings_add(left_out, "whatever ran outside the steps");
        return name_span("step", first, last);
    }
    if (what->until_ns == INT64_MAX)
        return gp_format("all");
    gp_strings_add(left_out, "all that began later (%s)",
                   what->steps->count ? "even one step is too large" : "the run has no steps");
    return gp_format("the first %s",
                     gp_text_duration((double)(what->until_ns - gp_export_origin(what->run))).text);
}

static char *describe(const struct gp_export *what, size_t kept, size_t limit)
{
    gp_strings left_out = {0};
    if (kept < what->run->sources.count)
        GP_PUSH(left_out) = name_ranks(what->run, kept, what->run->sources.count);
    char *time = name_time(what, &left_out), *ranks = name_ranks(what->run, 0, kept);
    char *text = gp_format("The run has more than the %zu records that suit a viewer, so this is "
                           "%s of %s. Left out:",
                           limit, time, ranks);
    GP_EACH (part, left_out)
        gp_extend(&text, "%s %s", part == left_out.items ? "" : ",", *part);
    free(time);
    free(ranks);
    gp_strings_free(&left_out);
    return text;
}

char *gp_export_fit(struct gp_export *what, size_t limit)
{
    if (!exceeds(what->run, limit))
        return NULL;
    what->was_cut = true;
    size_t kept = fit_steps(what, limit);
    if (!kept)
        kept = fit_time(what, limit);
    for (size_t i = kept; i < what->run->sources.count; i++)
        what->shown[i] = false;
    return describe(what, kept, limit);
}
