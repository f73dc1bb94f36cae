/* Ranks configurations, and accounts for each one's difference from the baseline. */
#include <math.h>

#include "aggregator/study/contrast.h"
#include "aggregator/study/movers.h"

#define OTHER_PASSES_FACTOR 1.3

/* In "overall" and the table of configurations, and in the latter's "change". */
static const struct {
    const char *key, *change_key;
} parts[GP_PARTS] = {
    [GP_PART_COMPUTE] = {"compute_ns", "change.compute_ns"},
    [GP_PART_TRANSFER] = {"exposed_transfer_ns", "change.exposed_transfer_ns"},
    [GP_PART_WAITING] = {"exposed_wait_ns", "change.exposed_wait_ns"},
    [GP_PART_IDLE] = {"idle_ns", "change.idle_ns"},
    [GP_PART_COPIES] = {"exposed_memory_ns", "change.exposed_memory_ns"},
    [GP_PART_UNMATCHED] = {"exposed_unmatched_ns", "change.exposed_unmatched_ns"},
};

static const struct gp_column configuration_columns[] = {
    GP_CONFIGURATION_COLUMNS,
    {"passes", GP_UNIT_NUMBER},
    {"speedup", GP_UNIT_RATIO},
    {"speedup_low", GP_UNIT_RATIO},
    {"speedup_high", GP_UNIT_RATIO},
    {"significant", GP_UNIT_FLAG},
    {"verdict", GP_UNIT_TEXT},
    {"compute_ns", GP_UNIT_NS},
    {"exposed_transfer_ns", GP_UNIT_NS},
    {"exposed_wait_ns", GP_UNIT_NS},
    {"idle_ns", GP_UNIT_NS},
    {"exposed_memory_ns", GP_UNIT_NS},
    {"exposed_unmatched_ns", GP_UNIT_NS},
    {"change.step_ns", GP_UNIT_NS},
    {"change.compute_ns", GP_UNIT_NS},
    {"change.exposed_transfer_ns", GP_UNIT_NS},
    {"change.exposed_wait_ns", GP_UNIT_NS},
    {"change.idle_ns", GP_UNIT_NS},
    {"change.exposed_memory_ns", GP_UNIT_NS},
    {"change.exposed_unmatched_ns", GP_UNIT_NS},
    {0},
};

static const struct gp_column run_columns[] = {
    {"path", GP_UNIT_TEXT},
    {"configuration", GP_UNIT_TEXT},
    {"steps", GP_UNIT_NUMBER},
    {"step_ns", GP_UNIT_NS},
    {"speedup", GP_UNIT_RATIO},
    {"significant", GP_UNIT_FLAG},
    {0},
};

static double passes_of(const struct gp_configuration *of)
{
    return gp_entry_number(of->runs.items[0], GP_TABLE_STEPS, "passes");
}

/* Passes that are unknown are taken for one. */
static enum gp_verdict judge(const struct gp_contrast *c)
{
    if (c->of == c->baseline)
        return GP_VERDICT_BASELINE;
    if (isnan(c->of->work) && fmax(passes_of(c->of), 1) != fmax(passes_of(c->baseline), 1))
        return GP_VERDICT_OTHER_PASSES;
    if (isnan(c->speedup.factor))
        return GP_VERDICT_TOO_SHORT;
    if (c->speedup.value > c->speedup.factor)
        return GP_VERDICT_FASTER;
    return c->speedup.value * c->speedup.factor < 1 ? GP_VERDICT_SLOWER : GP_VERDICT_NOISE;
}

struct gp_contrast gp_contrast_of(const struct gp_configuration *of,
                                  const struct gp_configuration *baseline)
{
    struct gp_contrast c = {of, baseline, gp_estimate_ratio(baseline->cost, of->cost),
                            .scale = isnan(of->work) ? 1 : baseline->work / of->work};
    c.verdict = judge(&c);
    if (c.verdict == GP_VERDICT_BASELINE)
        c.speedup.factor = NAN;
    if (c.verdict == GP_VERDICT_OTHER_PASSES)
        c.speedup.value = NAN;
    for (size_t i = 0; i < GP_PARTS; i++)
        c.change_ns[i] = c.scale * gp_configuration_per_step(of, parts[i].key) -
                         gp_configuration_per_step(baseline, parts[i].key);
    return c;
}

/* Passes may be unknown. The kernel that moved most then tells, if a step has it far more often. */
static void warn_of_passes(struct gp_study *study, const struct gp_contrast *c, size_t first_mover)
{
    const struct gp_table *t = &study->tables[GP_STUDY_KERNELS];
    if (first_mover == t->row_count || !isnan(c->of->work) ||
        !isnan(passes_of(c->of) + passes_of(c->baseline)))
        return;
    double count = gp_table_number(t, first_mover, "count");
    double before = gp_table_number(t, first_mover, "baseline_count");
    if (count > 0 && before > 0 && fmax(count / before, before / count) >= OTHER_PASSES_FACTOR)
        gp_strings_add(
            &study->warnings,
            "A step of \"%s\" runs the kernel that moved most %.2g times as often as one of "
            "\"%s\". If they accumulate gradients differently, step times cannot rank "
            "them: give --work-per-step",
            c->of->name, count / before, c->baseline->name);
}

static void set_verdict(struct gp_table *t, const struct gp_contrast *c)
{
    gp_table_set_real(t, "speedup", c->speedup.value);
    if (c->verdict < GP_VERDICT_TOO_SHORT)
        gp_table_set_integer(t, "significant",
                             c->verdict == GP_VERDICT_FASTER || c->verdict == GP_VERDICT_SLOWER);
}

static bool is_comparable(const struct gp_contrast *c)
{
    return c->verdict != GP_VERDICT_BASELINE && c->verdict != GP_VERDICT_OTHER_PASSES;
}

static void add_configuration(struct gp_table *t, const struct gp_contrast *c)
{
    static const char *const verdicts[] = {
        [GP_VERDICT_BASELINE] = "baseline", [GP_VERDICT_FASTER] = "faster",
        [GP_VERDICT_SLOWER] = "slower",     [GP_VERDICT_NOISE] = "within noise",
        [GP_VERDICT_TOO_SHORT] = NULL,      [GP_VERDICT_OTHER_PASSES] = NULL};
    int64_t change_ns = 0;
    gp_configuration_add_row(t, c->of);
    set_verdict(t, c);
    gp_table_set_rounded(t, "passes", passes_of(c->of));
    gp_table_set_real(t, "speedup_low", c->speedup.value / c->speedup.factor);
    gp_table_set_real(t, "speedup_high", c->speedup.value * c->speedup.factor);
    gp_table_set_text(t, "verdict", verdicts[c->verdict]);
    for (size_t i = 0; i < GP_PARTS; i++) {
        gp_table_set_rounded(t, parts[i].key, gp_configuration_per_step(c->of, parts[i].key));
        if (!is_comparable(c))
            continue;
        gp_table_set_rounded(t, parts[i].change_key, c->change_ns[i]);
        change_ns += gp_table_borrow_cell(t, t->row_count - 1, parts[i].change_key)->integer;
        gp_table_set_integer(t, "change.step_ns", change_ns);
    }
}

static struct gp_table tabulate_runs(const gp_entries *entries, const gp_configurations *all)
{
    struct gp_table t = gp_table_new(run_columns);
    GP_EACH (entry, *entries) {
        struct gp_contrast c = gp_contrast_of(gp_configurations_borrow(all, entry), all->items);
        gp_entry_add_row(&t, entry, c.of);
        set_verdict(&t, &c);
    }
    return t;
}

/* The best first, and last those that cannot be ranked. */
static int compare_contrasts(const void *left, const void *right)
{
    const struct gp_contrast *a = left, *b = right;
    int order = GP_COMPARE(fmax(b->speedup.value, 0), fmax(a->speedup.value, 0));
    return order ? order : GP_COMPARE(a->of, b->of);
}

void gp_study_compare(struct gp_study *study, const gp_entries *entries)
{
    gp_configurations all = gp_configurations_find(entries, false);
    GP_ARRAY(struct gp_contrast) contrasts = {0};
    gp_study_begin(study, entries, &all);
    gp_movers_begin(study);
    GP_EACH (one, all)
        GP_PUSH(contrasts) = gp_contrast_of(one, all.items);
    GP_SORT(contrasts, compare_contrasts);
    study->tables[GP_STUDY_RUNS] = tabulate_runs(entries, &all);
    study->tables[GP_STUDY_CONFIGURATIONS] = gp_table_new(configuration_columns);
    GP_EACH (c, contrasts) {
        add_configuration(&study->tables[GP_STUDY_CONFIGURATIONS], c);
        if (!is_comparable(c))
            continue;
        size_t first_mover = study->tables[GP_STUDY_KERNELS].row_count;
        gp_movers_add(study, c->baseline, c->of, c->scale);
        warn_of_passes(study, c, first_mover);
    }
    gp_contrasts_tell(study, contrasts.items, contrasts.count);
    gp_machines_tell(study, &all);
    free(contrasts.items);
    gp_configurations_free(&all);
}
