/* Speed-up and efficiency over world sizes, and where the rest went. */
#include <math.h>
#include <string.h>

#include "aggregator/study/movers.h"
#include "proto/text.h"

#define ALIKE_SHARE 0.01 /* by which work may differ and be the same */
#define GOOD_EFFICIENCY 0.8

enum factor {
    BALANCE,
    WAITING,
    TRANSFER,
    COMPUTE,
    FACTORS,
};

static const struct {
    const char *key, *lost_key, *name, *advice;
} factors[FACTORS] = {
    [BALANCE] = {"factors.load_balance", "lost.load_balance_pct", "load balance",
                 "Even out the ranks' work."},
    [WAITING] = {"factors.serialisation", "lost.waiting_pct", "waiting",
                 "Ranks wait for each other or for their hosts; that run's report says which."},
    [TRANSFER] = {"factors.transfer", "lost.transfer_pct", "transfer",
                  "Overlap more, send less, or give each rank more work in a step."},
    [COMPUTE] = {"factors.compute_scaling", "lost.compute_pct", "slower compute",
                 "The same work takes longer; `gpuprof compare` lists the kernels that do."},
};

static const struct gp_column size_columns[] = {
    GP_CONFIGURATION_COLUMNS,
    {"speedup", GP_UNIT_RATIO},
    {"efficiency", GP_UNIT_RATIO},
    {"efficiency_low", GP_UNIT_RATIO},
    {"efficiency_high", GP_UNIT_RATIO},
    {"multi_node_efficiency", GP_UNIT_RATIO},
    {"op", GP_UNIT_TEXT},
    {"busbw_gb_per_s", GP_UNIT_GB_PER_S},
    {"factors.load_balance", GP_UNIT_RATIO},
    {"factors.serialisation", GP_UNIT_RATIO},
    {"factors.transfer", GP_UNIT_RATIO},
    {"factors.compute_scaling", GP_UNIT_RATIO},
    {"lost.load_balance_pct", GP_UNIT_PERCENT},
    {"lost.waiting_pct", GP_UNIT_PERCENT},
    {"lost.transfer_pct", GP_UNIT_PERCENT},
    {"lost.compute_pct", GP_UNIT_PERCENT},
    {0},
};

static const struct gp_column run_columns[] = {
    {"path", GP_UNIT_TEXT},         {"configuration", GP_UNIT_TEXT}, {"steps", GP_UNIT_NUMBER},
    {"step_ns", GP_UNIT_NS},        {"speedup", GP_UNIT_RATIO},      {"significant", GP_UNIT_FLAG},
    {"world_size", GP_UNIT_NUMBER}, {"efficiency", GP_UNIT_RATIO},   {0},
};

struct series {
    gp_configurations sizes;
    const struct gp_configuration *smallest, *multi_node; /* the second may be NULL */
    const char *kind;
};

static double size_of(const struct gp_configuration *of)
{
    return gp_entry_size(of->runs.items[0]);
}

/* The whole job's in a step, in any unit. */
static double work_of(const struct series *series, const struct gp_configuration *of)
{
    return strcmp(series->kind, "weak") == 0     ? size_of(of)
           : strcmp(series->kind, "strong") == 0 ? 1
                                                 : of->work;
}

static struct gp_ratio speedup_of(const struct series *series, const struct gp_configuration *of,
                                  const struct gp_configuration *base)
{
    struct gp_ratio speedup = gp_estimate_ratio(base->step, of->step);
    speedup.value *= work_of(series, of) / work_of(series, base);
    speedup.factor = of == base ? NAN : speedup.factor;
    return speedup;
}

static double efficiency_of(const struct series *series, const struct gp_configuration *of,
                            const struct gp_configuration *base)
{
    return speedup_of(series, of, base).value * size_of(base) / size_of(of);
}

/* POP's factors. The first three multiply to the share of the step that is compute. */
static void find_factors(const struct series *series, const struct gp_configuration *of,
                         double *found)
{
    const struct gp_configuration *base = series->smallest;
    double mean_ns = gp_configuration_per_step(of, "compute_ns");
    double most_ns = gp_configuration_per_step(of, "most_compute_ns");
    double ideal_ns = gp_configuration_per_step(of, "without_transfer_ns");
    found[BALANCE] = mean_ns / most_ns;
    found[WAITING] = most_ns / ideal_ns;
    found[TRANSFER] = ideal_ns / of->step.mean;
    found[COMPUTE] = gp_configuration_per_step(base, "compute_ns") * size_of(base) /
                     work_of(series, base) / (mean_ns * size_of(of) / work_of(series, of));
}

/* The factors multiply, so the loss is shared out by their logarithms. */
static void set_losses(struct gp_table *t, const struct series *series,
                       const struct gp_configuration *of, double efficiency)
{
    double own[FACTORS], base[FACTORS];
    double scale = fabs(efficiency - 1) < 1e-9 ? -1 : (1 - efficiency) / log(efficiency);
    find_factors(series, of, own);
    find_factors(series, series->smallest, base);
    for (size_t i = 0; i < FACTORS; i++) {
        gp_table_set_real(t, factors[i].key, own[i]);
        gp_table_set_real(t, factors[i].lost_key, 100 * scale * log(own[i] / base[i]) + 0.0);
    }
}

static void add_size(struct gp_table *t, const struct series *series,
                     const struct gp_configuration *of)
{
    struct gp_ratio speedup = speedup_of(series, of, series->smallest);
    struct gp_traffic traffic = gp_movers_traffic(of);
    double efficiency = efficiency_of(series, of, series->smallest);
    gp_configuration_add_row(t, of);
    gp_table_set_real(t, "speedup", speedup.value);
    gp_table_set_real(t, "efficiency", efficiency);
    gp_table_set_real(t, "efficiency_low", efficiency / speedup.factor);
    gp_table_set_real(t, "efficiency_high", efficiency * speedup.factor);
    if (series->multi_node && of >= series->multi_node)
        gp_table_set_real(t, "multi_node_efficiency",
                          efficiency_of(series, of, series->multi_node));
    gp_table_set_text(t, "op", traffic.op);
    gp_table_set_real(t, "busbw_gb_per_s", traffic.busbw);
    set_losses(t, series, of, efficiency);
}

static void add_run(struct gp_table *t, const struct series *series, const struct gp_entry *entry)
{
    const struct gp_configuration *of = gp_configurations_borrow(&series->sizes, entry);
    struct gp_ratio speedup = speedup_of(series, of, series->smallest);
    gp_entry_add_row(t, entry, of);
    gp_table_set_real(t, "speedup", speedup.value);
    if (of == series->smallest || !isnan(speedup.factor))
        gp_table_set_integer(t, "significant",
                             fmax(speedup.value, 1 / speedup.value) > speedup.factor);
    gp_table_set_rounded(t, "world_size", size_of(of));
    gp_table_set_real(t, "efficiency", efficiency_of(series, of, series->smallest));
}

/* NULL if the runs do not give their work. */
static const char *kind_by_work(const gp_configurations *sizes)
{
    bool weak = true, strong = true;
    GP_EACH (one, *sizes) {
        double growth = one->work / sizes->items->work;
        strong &= fabs(growth - 1) < ALIKE_SHARE;
        weak &= fabs(growth * size_of(sizes->items) / size_of(one) - 1) < ALIKE_SHARE;
    }
    return isnan(sizes->items->work) ? NULL : weak ? "weak" : strong ? "strong" : "mixed";
}

static void choose_kind(struct gp_study *study, struct series *series, const char *given)
{
    const struct gp_configuration *least = series->smallest,
                                  *most = least + series->sizes.count - 1;
    const char *shown = kind_by_work(&series->sizes);
    double growth = gp_configuration_per_step(most, "compute_ns") /
                    gp_configuration_per_step(least, "compute_ns");
    const char *guessed = growth * growth < size_of(least) / size_of(most) ? "strong" : "weak";
    study->scaling = series->kind = given ? given : shown ? shown : guessed;
    if (given && shown && strcmp(given, shown) != 0)
        gp_strings_add(&study->warnings,
                       "The runs' work in a step is that of %s scaling, not of --%s", shown, given);
    if (!given && !shown)
        gp_strings_add(
            &study->warnings,
            "This is taken for %s scaling, since a rank's compute in a step is %.2f times "
            "as long at %s as at %s. --weak or --strong says for sure",
            guessed, growth, most->name, least->name);
}

static void tell_losses(gp_strings *out, const struct gp_table *t, size_t row)
{
    size_t worst = 0;
    if (gp_table_number(t, row, "efficiency") > 0.995 ||
        isnan(gp_table_number(t, row, factors[0].lost_key)))
        return;
    gp_strings_add(out, "Of the %.0f points lost,",
                   100 * (1 - gp_table_number(t, row, "efficiency")));
    for (size_t i = 0; i < FACTORS; i++) {
        double lost = gp_table_number(t, row, factors[i].lost_key);
        gp_strings_extend(out, "%s %.0f%s to %s",
                          !i                ? ""
                          : i + 1 < FACTORS ? ","
                                            : " and",
                          round(lost) + 0.0, i ? "" : " went", factors[i].name);
        worst = lost > gp_table_number(t, row, factors[worst].lost_key) ? i : worst;
    }
    gp_strings_extend(out, ". %s", factors[worst].advice);
}

static void tell_reach(gp_strings *out, const struct series *series, const struct gp_table *t)
{
    size_t good = 0, fastest = 0;
    for (size_t row = 0; row < t->row_count; row++) {
        good += row == good + 1 && gp_table_number(t, row, "efficiency") >= GOOD_EFFICIENCY;
        if (gp_table_number(t, row, "speedup") > gp_table_number(t, fastest, "speedup"))
            fastest = row;
    }
    gp_strings_add(out, "Efficiency stays over %.0f%% %s %s", 100 * GOOD_EFFICIENCY,
                   good ? "up to" : "only at", series->sizes.items[good].name);
    if (fastest + 1 < t->row_count)
        gp_strings_extend(out, ", and beyond %s the job gets slower",
                          series->sizes.items[fastest].name);
    gp_strings_extend(out, ".");
}

static void tell(struct gp_study *study, const struct series *series)
{
    const struct gp_table *t = &study->tables[GP_STUDY_CONFIGURATIONS];
    gp_strings *out = &study->findings;
    size_t last = t->row_count - 1;
    gp_strings_add(out,
                   "%sIn %s scaling from %s to %s, the speed-up is %s of an ideal %.3g: an "
                   "efficiency of %.0f%%",
                   study->simulated ? "Simulated: " : "", series->kind, series->smallest->name,
                   series->sizes.items[last].name,
                   gp_text_real(gp_table_number(t, last, "speedup")).text,
                   size_of(&series->sizes.items[last]) / size_of(series->smallest),
                   100 * gp_table_number(t, last, "efficiency"));
    if (!isnan(gp_table_number(t, last, "efficiency_low")))
        gp_strings_extend(out, " (%.0f to %.0f, with 95%% confidence)",
                          100 * gp_table_number(t, last, "efficiency_low"),
                          100 * gp_table_number(t, last, "efficiency_high"));
    gp_strings_extend(out, ".");
    if (series->multi_node > series->smallest && series->multi_node < &series->sizes.items[last])
        gp_strings_extend(out, " Against %s, the smallest on several hosts, it is %.0f%%.",
                          series->multi_node->name,
                          100 * gp_table_number(t, last, "multi_node_efficiency"));
    tell_losses(out, t, last);
    tell_reach(out, series, t);
}

static int compare_sizes(const void *a, const void *b)
{
    return GP_COMPARE(size_of(a), size_of(b));
}

bool gp_study_scale(struct gp_study *study, const gp_entries *entries, const char *kind,
                    struct gp_error *err)
{
    struct series series = {.sizes = gp_configurations_find(entries, true)};
    GP_SORT(series.sizes, compare_sizes);
    series.smallest = series.sizes.items;
    bool ok = series.sizes.count > 1 ||
              gp_misuse(err, "every run has %s; `gpuprof compare` is for runs of one size",
                        series.smallest->name);
    if (ok) {
        GP_EACH (one, series.sizes)
            if (!series.multi_node &&
                gp_entry_number(one->runs.items[0], GP_TABLE_RUN, "hosts") > 1)
                series.multi_node = one;
        gp_study_begin(study, entries, &series.sizes);
        choose_kind(study, &series, kind);
        study->tables[GP_STUDY_RUNS] = gp_table_new(run_columns);
        study->tables[GP_STUDY_CONFIGURATIONS] = gp_table_new(size_columns);
        GP_EACH (entry, *entries)
            add_run(&study->tables[GP_STUDY_RUNS], &series, entry);
        GP_EACH (one, series.sizes)
            add_size(&study->tables[GP_STUDY_CONFIGURATIONS], &series, one);
        tell(study, &series);
    }
    gp_configurations_free(&series.sizes);
    return ok;
}
