/* The timeline holds all that is covered. If that is coarse, it also holds close-ups: of typical
 * steps, and of the slowest. */
#include "aggregator/analysis/scene/scene.h"
#include "proto/clock.h"

enum {
    MAX_STRIP_BINS = 40000,
    TYPICAL_STEPS = 2,
    LEAST_GAIN = 3,     /* a close-up is at most this fraction of the whole */
    STEPLESS_GAIN = 50, /* and without steps, this fraction */
};

static struct gp_interval extent_of_steps(const struct gp_cover *cover, size_t first, size_t count)
{
    struct gp_interval all = {INT64_MAX, INT64_MIN};
    GP_EACH (source, cover->run->sources) {
        const struct gp_interval *steps = gp_cover_borrow_steps(cover, source)->items + first;
        gp_interval_widen(&all, (struct gp_interval){steps[0].start_ns, steps[count - 1].end_ns});
    }
    return all;
}

static struct gp_interval extent_of_run(const struct gp_run *run)
{
    struct gp_interval all = {INT64_MAX, INT64_MIN};
    GP_EACH (source, run->sources)
        gp_interval_widen(&all, (struct gp_interval){gp_source_correct(source, source->start_ns),
                                                     gp_source_correct(source, source->last_ns)});
    if (run->traced.count) {
        all.start_ns = GP_MAX(all.start_ns, run->traced.items[0].start_ns);
        all.end_ns = GP_MIN(all.end_ns, run->traced.items[run->traced.count - 1].end_ns);
    }
    return all;
}

/* For now it is one bin. */
static void add(gp_strips *strips, struct gp_strip strip, struct gp_interval extent)
{
    strip.start_ns = extent.start_ns;
    strip.bin_ns = extent.end_ns - extent.start_ns;
    if (strip.bin_ns > 0 && (!strips->count || strip.bin_ns <= strips->items->bin_ns / LEAST_GAIN))
        GP_PUSH(*strips) = strip;
}

static void add_steps(gp_strips *strips, const struct gp_cover *cover, const char *purpose,
                      size_t first, size_t count)
{
    add(strips, (struct gp_strip){.purpose = purpose, .first_step = first, .step_count = count},
        extent_of_steps(cover, first, count));
}

/* How unlike the usual these steps are. Time between them, as between windows, counts too. */
static int64_t oddity(const struct gp_steps *steps, size_t first, size_t count)
{
    const struct gp_interval *own = steps->by_source[steps->leader].steps.items;
    int64_t sum_ns = 0;
    for (size_t i = first; i < first + count; i++)
        sum_ns += llabs(steps->times_ns[i] - steps->usual_ns) +
                  (i > first ? own[i].start_ns - own[i - 1].end_ns : 0);
    return sum_ns;
}

static void add_close_ups(gp_strips *strips, const struct gp_cover *cover)
{
    const struct gp_steps *steps = &cover->steps;
    size_t count = cover->step_count >= (size_t)2 * LEAST_GAIN * TYPICAL_STEPS ? TYPICAL_STEPS : 1;
    size_t typical = cover->first_step, slowest = typical, end = typical + cover->step_count;
    for (size_t i = cover->first_step; i < end; i++) {
        if (i + count <= end && oddity(steps, i, count) < oddity(steps, typical, count))
            typical = i;
        if (steps->times_ns[i] > steps->times_ns[slowest])
            slowest = i;
    }
    add_steps(strips, cover, "typical", typical, count);
    if (gp_steps_is_outlier(steps, slowest))
        add_steps(strips, cover, "slowest", slowest, 1);
}

static void add_middle(gp_strips *strips, const struct gp_run *run, struct gp_interval all)
{
    int64_t length_ns = all.end_ns - all.start_ns, start_ns = all.start_ns + length_ns / 2;
    size_t next = gp_intervals_seek(&run->traced, start_ns);
    if (next < run->traced.count)
        start_ns = GP_MAX(start_ns, run->traced.items[next].start_ns);
    add(strips, (struct gp_strip){.purpose = "middle"},
        (struct gp_interval){start_ns, GP_MIN(start_ns + length_ns / STEPLESS_GAIN, all.end_ns)});
}

gp_strips gp_strips_plan(const struct gp_cover *cover, size_t bins)
{
    gp_strips strips = {0};
    struct gp_interval all = cover->whole
                                 ? extent_of_run(cover->run)
                                 : extent_of_steps(cover, cover->first_step, cover->step_count);
    add(&strips, (struct gp_strip){.purpose = "all"}, all);
    if (!strips.count)
        return strips;
    if (cover->step_count)
        add_close_ups(&strips, cover);
    else
        add_middle(&strips, cover->run, all);
    int64_t each = (int64_t)GP_MIN(bins / strips.count, MAX_STRIP_BINS);
    size_t used = 0;
    GP_EACH (strip, strips) {
        int64_t length_ns = strip->bin_ns;
        strip->bin_ns = GP_MAX((length_ns + each - 1) / each, GP_US);
        strip->bin_count = (size_t)((length_ns + strip->bin_ns - 1) / strip->bin_ns);
        strip->first_bin = used;
        used += strip->bin_count;
    }
    return strips;
}
