/* The tables of steps: how long they took, where each one's time went, and which stand out. */
#include <math.h>

#include "aggregator/analysis/analyses.h"
#include "aggregator/timeline/labels.h"
#include "proto/clock.h"

static const struct gp_column summary_columns[] = {
    {"count", GP_UNIT_NUMBER},
    {"first", GP_UNIT_NUMBER},
    {"last", GP_UNIT_NUMBER},
    {"found", GP_UNIT_NUMBER},
    {"basis", GP_UNIT_TEXT},
    {"range", GP_UNIT_TEXT},
    {"passes", GP_UNIT_NUMBER},
    {"mean_ns", GP_UNIT_NS},
    {"median_ns", GP_UNIT_NS},
    {"p99_ns", GP_UNIT_NS},
    {"lost_to_outliers_ns", GP_UNIT_NS},
    {"warm_up", GP_UNIT_NUMBER},
    {"warm_up_ns", GP_UNIT_NS},
    {"outside_ns", GP_UNIT_NS},
    {"work_per_step", GP_UNIT_NUMBER},
    {"throughput_per_s", GP_UNIT_RATIO},
    {0},
};

/* Returns the mean. */
static double set_pooled_times(struct gp_table *t, const struct gp_cover *cover)
{
    gp_numbers times_ns = {0};
    double total_ns = 0;
    GP_EACH (source, cover->run->sources) {
        const struct gp_interval *own = gp_cover_borrow_steps(cover, source)->items;
        for (size_t i = cover->first_step; i < cover->first_step + cover->step_count; i++)
            total_ns += (double)(GP_PUSH(times_ns) = own[i].end_ns - own[i].start_ns);
    }
    if (!times_ns.count)
        return NAN;
    double mean_ns = total_ns / (double)times_ns.count;
    gp_table_set_integer(t, "mean_ns", llround(mean_ns));
    gp_table_set_integer(t, "median_ns", llround(gp_numbers_median(&times_ns)));
    gp_table_set_integer(t, "p99_ns", times_ns.items[(99 * times_ns.count + 99) / 100 - 1]);
    free(times_ns.items);
    return mean_ns;
}

static void set_origin(struct gp_table *t, const struct gp_cover *cover)
{
    static const char *const bases[] = {[GP_STEPS_KERNELS] = "kernels",
                                        [GP_STEPS_COLLECTIVES] = "collectives",
                                        [GP_STEPS_OPTIMIZER] = "optimizer",
                                        [GP_STEPS_RANGES] = "ranges"};
    const struct gp_own_steps *own = &cover->steps.by_source[cover->steps.leader];
    gp_table_set_text(t, "basis", bases[own->basis]);
    if (own->range) {
        char *name = gp_label_stem(&cover->run->sources.items[cover->steps.leader], own->range);
        gp_table_set_text(t, "range", name);
        free(name);
    }
    if (own->passes)
        gp_table_set_integer(t, "passes", own->passes);
}

static int64_t lost_in(const struct gp_steps *steps, size_t i)
{
    return gp_steps_is_outlier(steps, i) ? steps->times_ns[i] - steps->usual_ns : 0;
}

struct gp_table gp_steps_tabulate(const struct gp_profile *profile)
{
    const struct gp_cover *cover = profile->cover;
    const struct gp_steps *steps = &cover->steps;
    struct gp_table t = gp_table_new(summary_columns);
    int64_t work = gp_run_find_work_per_step(cover->run), lost_ns = 0, warm_up_ns = 0,
            outside_ns = profile->traced_ns;
    gp_table_add_row(&t);
    if (work)
        gp_table_set_integer(&t, "work_per_step", work);
    if (!steps->count)
        return t;
    for (size_t i = 0; i < steps->count; i++) {
        warm_up_ns += i < steps->warm_up ? steps->times_ns[i] : 0;
        outside_ns -= steps->times_ns[i];
    }
    for (size_t i = 0; i < cover->step_count; i++)
        lost_ns += lost_in(steps, cover->first_step + i);
    gp_table_set_integer(&t, "count", (int64_t)cover->step_count);
    gp_table_set_integer(&t, "first", (int64_t)cover->first_step + 1);
    gp_table_set_integer(&t, "last", (int64_t)(cover->first_step + cover->step_count));
    gp_table_set_integer(&t, "found", (int64_t)steps->count);
    gp_table_set_integer(&t, "lost_to_outliers_ns", lost_ns);
    gp_table_set_integer(&t, "warm_up", (int64_t)steps->warm_up);
    gp_table_set_integer(&t, "warm_up_ns", warm_up_ns);
    gp_table_set_integer(&t, "outside_ns", GP_MAX(0, outside_ns));
    set_origin(&t, cover);
    double mean_ns = set_pooled_times(&t, cover);
    gp_table_set_real(&t, "throughput_per_s", work ? (double)work * GP_SECOND / mean_ns : NAN);
    return t;
}

static void set_step(struct gp_table *t, const struct gp_cover *cover, size_t i)
{
    const struct gp_own_steps *own = &cover->steps.by_source[cover->steps.leader];
    gp_table_add_row(t);
    gp_table_set_integer(t, "step", (int64_t)i + 1);
    gp_table_set_integer(t, "start_ns", own->steps.items[i].start_ns - cover->run->start_ns);
    gp_table_set_integer(t, "time_ns", cover->steps.times_ns[i]);
    if (own->numbers.count && own->numbers.items[i])
        gp_table_set_integer(t, "range_number", own->numbers.items[i] - 1);
}

static void set_breakdown(struct gp_table *t, const struct gp_step_totals *totals)
{
    int64_t n = totals->workers;
    if (!n)
        return;
    int64_t busy_ns = totals->compute_ns + totals->exposed_comm_ns + totals->exposed_memory_ns;
    gp_table_set_integer(t, "compute_ns", totals->compute_ns / n);
    gp_table_set_integer(t, "comm_ns", totals->comm_ns / n);
    gp_table_set_integer(t, "exposed_comm_ns", totals->exposed_comm_ns / n);
    gp_table_set_integer(t, "exposed_memory_ns", totals->exposed_memory_ns / n);
    gp_table_set_integer(t, "idle_ns", (totals->span_ns - busy_ns) / n);
}

struct gp_table gp_each_step_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"step", GP_UNIT_NUMBER},        {"range_number", GP_UNIT_NUMBER},
        {"start_ns", GP_UNIT_NS},        {"time_ns", GP_UNIT_NS},
        {"compute_ns", GP_UNIT_NS},      {"comm_ns", GP_UNIT_NS},
        {"exposed_comm_ns", GP_UNIT_NS}, {"exposed_memory_ns", GP_UNIT_NS},
        {"idle_ns", GP_UNIT_NS},         {"kind", GP_UNIT_TEXT},
        {"energy_j", GP_UNIT_RATIO},     {0},
    };
    const struct gp_steps *steps = &profile->cover->steps;
    struct gp_table t = gp_table_new(columns);
    for (size_t row = 0; row < profile->listed_count; row++) {
        size_t i = profile->first_listed + row;
        set_step(&t, profile->cover, i);
        set_breakdown(&t, &profile->step_totals[row]);
        gp_table_set_real(&t, "energy_j",
                          gp_survey_step_energy(&profile->survey, row, steps->times_ns[i]));
        gp_table_set_text(&t, "kind",
                          i < steps->warm_up              ? "warm-up"
                          : gp_steps_is_outlier(steps, i) ? "outlier"
                                                          : "steady");
    }
    t.unlisted_count = profile->cover->first_step + profile->cover->step_count -
                       profile->first_listed - t.row_count;
    return t;
}

struct outlier {
    int64_t lost_ns;
    size_t step;
};

static int compare_outliers(const void *left, const void *right)
{
    const struct outlier *a = left, *b = right;
    return a->lost_ns != b->lost_ns ? GP_COMPARE(b->lost_ns, a->lost_ns)
                                    : GP_COMPARE(a->step, b->step);
}

struct gp_table gp_outliers_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"step", GP_UNIT_NUMBER}, {"range_number", GP_UNIT_NUMBER}, {"start_ns", GP_UNIT_NS},
        {"time_ns", GP_UNIT_NS},  {"lost_ns", GP_UNIT_NS},          {0},
    };
    const struct gp_cover *cover = profile->cover;
    GP_ARRAY(struct outlier) all = {0};
    for (size_t i = cover->first_step; i < cover->first_step + cover->step_count; i++)
        if (gp_steps_is_outlier(&cover->steps, i))
            GP_PUSH(all) = (struct outlier){lost_in(&cover->steps, i), i};
    GP_SORT(all, compare_outliers);
    struct gp_table t = gp_table_new(columns);
    GP_EACH (outlier, all) {
        set_step(&t, cover, outlier->step);
        gp_table_set_integer(&t, "lost_ns", outlier->lost_ns);
    }
    free(all.items);
    return t;
}

struct gp_table gp_changes_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"step", GP_UNIT_NUMBER},        {"before.collectives", GP_UNIT_NUMBER},
        {"before.bytes", GP_UNIT_BYTES}, {"after.collectives", GP_UNIT_NUMBER},
        {"after.bytes", GP_UNIT_BYTES},  {0},
    };
    const struct gp_cover *cover = profile->cover;
    struct gp_table t = gp_table_new(columns);
    GP_EACH (change, profile->pattern.changes) {
        if (change->step <= cover->first_step ||
            change->step >= cover->first_step + cover->step_count)
            continue;
        gp_table_add_row(&t);
        gp_table_set_integer(&t, "step", (int64_t)change->step + 1);
        gp_table_set_integer(&t, "before.collectives", change->before.collectives);
        gp_table_set_integer(&t, "before.bytes", change->before.bytes);
        gp_table_set_integer(&t, "after.collectives", change->after.collectives);
        gp_table_set_integer(&t, "after.bytes", change->after.bytes);
    }
    return t;
}
