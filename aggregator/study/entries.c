#include "aggregator/study/entries.h"

#include <math.h>
#include <string.h>

#include "aggregator/analysis/findings/wording.h"
#include "proto/clock.h"

double gp_entry_number(const struct gp_entry *entry, enum gp_table_id table, const char *key)
{
    return gp_table_number(&entry->report.tables[table], 0, key);
}

const char *gp_entry_borrow_text(const struct gp_entry *entry, const char *key)
{
    return gp_table_borrow_cell(&entry->report.tables[GP_TABLE_RUN], 0, key)->text;
}

/* A time of the table "overall", as a part of the mean step. */
static double per_step(const struct gp_entry *entry, double overall_ns)
{
    return overall_ns / gp_entry_number(entry, GP_TABLE_OVERALL, "span_ns") * entry->step.mean;
}

static double count_workers(const struct gp_table *ranks)
{
    double workers = 0, gpus = 0;
    for (size_t row = 0; row < ranks->row_count; row++)
        if (gp_table_number(ranks, row, "span_ns") > 0) {
            workers++;
            gpus += gp_table_borrow_cell(ranks, row, "gpu.index")->known;
        }
    return gpus > 0 ? gpus : workers;
}

bool gp_entries_add(gp_entries *entries, const struct gp_cover *cover, int64_t work,
                    struct gp_error *err)
{
    if (!gp_cover_require_steps(cover, err))
        return false;
    struct gp_entry *entry = &GP_PUSH(*entries);
    gp_report_make(&entry->report, cover, NULL);
    entry->step = gp_estimate_of_steps(cover);
    entry->step.mean = gp_entry_number(entry, GP_TABLE_STEPS, "mean_ns");
    entry->work = work ? (double)work : gp_entry_number(entry, GP_TABLE_STEPS, "work_per_step");
    entry->workers = count_workers(&entry->report.tables[GP_TABLE_RANKS]);
    return (entry->step.mean > 0 && entry->workers > 0) ||
           gp_fail(err, "nothing ran in the steps of %s", cover->run->path);
}

void gp_entries_free(gp_entries *entries)
{
    GP_EACH (entry, *entries)
        gp_report_free(&entry->report);
    free(entries->items);
}

double gp_entry_size(const struct gp_entry *entry)
{
    return GP_MAX(entry->workers, gp_entry_number(entry, GP_TABLE_RUN, "world_size"));
}

static bool are_replicates(const struct gp_entry *a, const struct gp_entry *b, bool by_size)
{
    const char *own = gp_entry_borrow_text(a, "label"), *other = gp_entry_borrow_text(b, "label");
    return by_size ? gp_entry_size(a) == gp_entry_size(b) : own && other && strcmp(own, other) == 0;
}

static size_t length_without_slashes(const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length;
}

/* The path, from the first folder in which the runs' paths differ. */
static char *shorten(const gp_entries *entries, const char *path)
{
    size_t length = length_without_slashes(path), shared = length - 1;
    GP_EACH (entry, *entries) {
        const char *other = gp_entry_borrow_text(entry, "path");
        size_t same = 0;
        while (same < shared && same + 1 < length_without_slashes(other) &&
               path[same] == other[same])
            same++;
        shared = same;
    }
    while (shared && path[shared - 1] != '/')
        shared--;
    return gp_format("%.*s", (int)(length - shared), path + shared);
}

static char *name_of(const gp_entries *entries, const gp_configurations *earlier,
                     const struct gp_entry *entry, bool by_size)
{
    const char *label = gp_entry_borrow_text(entry, "label");
    if (by_size)
        return gp_format("%.0f rank%s", gp_entry_size(entry),
                         gp_wording_plural(gp_entry_size(entry)));
    char *name =
        label ? gp_format("%s", label) : shorten(entries, gp_entry_borrow_text(entry, "path"));
    GP_EACH (other, *earlier)
        if (strcmp(other->name, name) == 0) {
            char *numbered = gp_format("%s (%zu)", name, earlier->count + 1);
            free(name);
            name = numbered;
        }
    return name;
}

static void measure(struct gp_configuration *of, bool by_work)
{
    struct gp_estimate *each = gp_alloc(of->runs.count, sizeof *each);
    for (size_t i = 0; i < of->runs.count; i++)
        each[i] = of->runs.items[i]->step;
    of->step = gp_estimate_of_runs(each, of->runs.count);
    for (size_t i = 0; by_work && i < of->runs.count; i++)
        each[i].mean /= of->runs.items[i]->work;
    of->cost = gp_estimate_of_runs(each, of->runs.count);
    of->work = by_work ? of->step.mean / of->cost.mean : NAN;
    free(each);
}

gp_configurations gp_configurations_find(const gp_entries *entries, bool by_size)
{
    gp_configurations all = {0};
    bool by_work = true;
    GP_EACH (entry, *entries) {
        size_t i = 0;
        while (i < all.count && !are_replicates(all.items[i].runs.items[0], entry, by_size))
            i++;
        if (i == all.count) {
            char *name = name_of(entries, &all, entry, by_size);
            GP_PUSH(all) = (struct gp_configuration){.name = name};
        }
        GP_PUSH(all.items[i].runs) = entry;
        by_work &= !isnan(entry->work);
    }
    GP_EACH (one, all)
        measure(one, by_work);
    return all;
}

void gp_configurations_free(gp_configurations *all)
{
    GP_EACH (one, *all) {
        free(one->name);
        free(one->runs.items);
    }
    free(all->items);
}

const struct gp_configuration *gp_configurations_borrow(const gp_configurations *all,
                                                        const struct gp_entry *entry)
{
    GP_EACH (one, *all)
        GP_EACH (run, one->runs)
            if (*run == entry)
                return one;
    abort();
}

double gp_configuration_per_step(const struct gp_configuration *of, const char *key)
{
    double total_ns = 0;
    GP_EACH (run, of->runs) {
        double overall_ns = gp_entry_number(*run, GP_TABLE_OVERALL, key);
        total_ns += isnan(overall_ns) ? 0 : per_step(*run, overall_ns);
    }
    return total_ns / (double)of->runs.count;
}

void gp_configuration_add_row(struct gp_table *t, const struct gp_configuration *of)
{
    const struct gp_entry *first = of->runs.items[0];
    struct gp_ratio step = gp_estimate_interval(of->step);
    gp_table_add_row(t);
    gp_table_set_text(t, "name", of->name);
    gp_table_set_integer(t, "runs", (int64_t)of->runs.count);
    gp_table_set_rounded(t, "world_size", gp_entry_size(first));
    gp_table_set_rounded(t, "hosts", gp_entry_number(first, GP_TABLE_RUN, "hosts"));
    gp_table_set_rounded(t, "work_per_step", of->work);
    gp_table_set_rounded(t, "step_ns", step.value);
    gp_table_set_rounded(t, "step_low_ns", step.value / step.factor);
    gp_table_set_rounded(t, "step_high_ns", step.value * step.factor);
    gp_table_set_real(t, "throughput_per_s", of->work * GP_SECOND / step.value);
}

void gp_entry_add_row(struct gp_table *t, const struct gp_entry *entry,
                      const struct gp_configuration *of)
{
    gp_table_add_row(t);
    gp_table_set_text(t, "path", gp_entry_borrow_text(entry, "path"));
    gp_table_set_text(t, "configuration", of->name);
    gp_table_set_rounded(t, "steps", gp_entry_number(entry, GP_TABLE_STEPS, "count"));
    gp_table_set_rounded(t, "step_ns", entry->step.mean);
}
