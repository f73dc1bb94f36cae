/* What every study has. */
#include <math.h>
#include <string.h>

#include "aggregator/study/entries.h"
#include "proto/sensors.h"

enum {
    MAX_RUNS_NAMED = 3
};

static const char *setting_of(const struct gp_entry *entry, const char *name)
{
    const struct gp_table *t = &entry->report.tables[GP_TABLE_SETUP];
    for (size_t row = 0; row < t->row_count; row++)
        if (strcmp(gp_table_borrow_cell(t, row, "name")->text, name) == 0)
            return gp_table_borrow_cell(t, row, "value")->text;
    return NULL;
}

static bool differ(const struct gp_entry *a, const struct gp_entry *b, const char *name)
{
    const char *own = setting_of(a, name), *other = setting_of(b, name);
    return own && other ? strcmp(own, other) != 0 : own != other;
}

/* A scheduler may give each replicate other hosts and processors, and a short one may have no
 * readings. */
static bool may_vary(const char *name)
{
    static const char *const names[] = {"host names", GP_SETTING_AFFINITY, GP_SETTING_NUMA,
                                        GP_SETTING_NVML, "ports"};
    for (size_t i = 0; i < GP_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static void check_replicates(struct gp_study *study, const struct gp_configuration *of,
                             const char *name)
{
    bool mixed = false;
    GP_EACH (run, of->runs)
        mixed |= differ(of->runs.items[0], *run, name);
    if (mixed && !may_vary(name))
        gp_strings_add(&study->warnings,
                       "The runs of \"%s\" are taken for replicates, but differ in: %s", of->name,
                       name);
}

static void add_setting(struct gp_study *study, const gp_configurations *all, const char *name)
{
    struct gp_table *t = &study->tables[GP_STUDY_SETUP];
    bool varies = false;
    GP_EACH (one, *all) {
        varies |= differ(all->items->runs.items[0], one->runs.items[0], name);
        check_replicates(study, one, name);
    }
    for (size_t i = 0; varies && i < all->count; i++) {
        gp_table_add_row(t);
        gp_table_set_text(t, "setting", name);
        gp_table_set_text(t, "configuration", all->items[i].name);
        gp_table_set_text(t, "value", setting_of(all->items[i].runs.items[0], name));
    }
}

static void tabulate_setup(struct gp_study *study, const gp_entries *entries,
                           const gp_configurations *all)
{
    static const struct gp_column columns[] = {
        {"setting", GP_UNIT_TEXT}, {"configuration", GP_UNIT_TEXT}, {"value", GP_UNIT_TEXT}, {0}};
    struct gp_map seen = {0};
    study->tables[GP_STUDY_SETUP] = gp_table_new(columns);
    GP_EACH (entry, *entries) {
        const struct gp_table *own = &entry->report.tables[GP_TABLE_SETUP];
        for (size_t row = 0; row < own->row_count; row++) {
            const char *name = gp_table_borrow_cell(own, row, "name")->text;
            bool *known = gp_map_get(&seen, name, strlen(name), sizeof *known);
            if (!*known)
                add_setting(study, all, name);
            *known = true;
        }
    }
    gp_map_clear(&seen);
}

static struct gp_table tabulate_steps(const gp_entries *entries)
{
    static const struct gp_column columns[] = {{"run", GP_UNIT_NUMBER}, /* its row, from 0 */
                                               {"step", GP_UNIT_NUMBER},
                                               {"time_ns", GP_UNIT_NS},
                                               {"kind", GP_UNIT_TEXT},
                                               {0}};
    struct gp_table t = gp_table_new(columns);
    GP_EACH (entry, *entries) {
        const struct gp_table *own = &entry->report.tables[GP_TABLE_EACH_STEP];
        for (size_t row = 0; row < own->row_count; row++) {
            gp_table_add_row(&t);
            gp_table_set_integer(&t, "run", entry - entries->items);
            gp_table_set_rounded(&t, "step", gp_table_number(own, row, "step"));
            gp_table_set_rounded(&t, "time_ns", gp_table_number(own, row, "time_ns"));
            gp_table_set_text(&t, "kind", gp_table_borrow_cell(own, row, "kind")->text);
        }
    }
    return t;
}

struct complaint {
    const char *text, *paths[MAX_RUNS_NAMED];
    size_t runs;
};

static void pass_on(struct gp_study *study, const struct complaint *one, size_t all_runs)
{
    gp_strings *out = &study->warnings;
    gp_strings_add(out, "In %s", one->runs == all_runs ? "every run" : "");
    for (size_t i = 0; one->runs < all_runs && i < GP_MIN(one->runs, MAX_RUNS_NAMED); i++)
        gp_strings_extend(out, "%s%s", i ? ", " : "", one->paths[i]);
    if (one->runs < all_runs && one->runs > MAX_RUNS_NAMED)
        gp_strings_extend(out, " and %zu more", one->runs - MAX_RUNS_NAMED);
    gp_strings_extend(out, ": %s", one->text);
}

static void gather_warnings(struct gp_study *study, const gp_entries *entries)
{
    struct gp_map all = {0};
    size_t with_work = 0;
    GP_EACH (entry, *entries) {
        study->simulated |= gp_entry_number(entry, GP_TABLE_RUN, "simulated") > 0;
        with_work += !isnan(entry->work);
        GP_EACH (text, entry->report.warnings) {
            struct complaint *one = gp_map_get(&all, *text, strlen(*text), sizeof *one);
            one->text = *text;
            if (one->runs++ < MAX_RUNS_NAMED)
                one->paths[one->runs - 1] = gp_entry_borrow_text(entry, "path");
        }
    }
    if (with_work && with_work < entries->count)
        gp_strings_add(&study->warnings, "Only some runs give their work in a step, so it is not "
                                         "used; --work-per-step gives it for all");
    for (const struct complaint *one = gp_map_first(&all); one; one = gp_map_next(one))
        pass_on(study, one, entries->count);
    gp_map_clear(&all);
}

void gp_study_begin(struct gp_study *study, const gp_entries *entries, const gp_configurations *all)
{
    static const struct gp_column none[] = {{0}};
    *study = (struct gp_study){0};
    study->tables[GP_STUDY_KERNELS] = study->tables[GP_STUDY_COLLECTIVES] = gp_table_new(none);
    study->tables[GP_STUDY_STEPS] = tabulate_steps(entries);
    tabulate_setup(study, entries, all);
    study->tables[GP_STUDY_MACHINES] = gp_machines_tabulate(all);
    gather_warnings(study, entries);
}

void gp_study_free(struct gp_study *study)
{
    for (size_t i = 0; i < GP_STUDY_TABLES; i++)
        gp_table_free(&study->tables[i]);
    gp_strings_free(&study->findings);
    gp_strings_free(&study->warnings);
}
