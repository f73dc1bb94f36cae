/* The configurations' memory, energy, hosts and links, side by side. */
#include <math.h>
#include <string.h>

#include "aggregator/study/entries.h"
#include "proto/text.h"

#define NOTABLE_SHARE 0.02

enum {
    MAX_TOLD = 3
};

/* The mean over its runs; unknown unless each has it. */
static void add_row(struct gp_table *t, const struct gp_configuration *of)
{
    gp_table_add_row(t);
    gp_table_set_text(t, "configuration", of->name);
    for (const struct gp_column *column = t->columns + 1; column->key; column++) {
        double sum = 0;
        bool at_least = false;
        GP_EACH (run, of->runs) {
            const struct gp_table *own = &(*run)->report.tables[GP_TABLE_MACHINE];
            sum += gp_table_number(own, 0, column->key);
            at_least |= gp_table_borrow_cell(own, 0, column->key)->at_least;
        }
        gp_table_set_number(t, column->key, sum / (double)of->runs.count);
        if (at_least)
            gp_table_mark_at_least(t, column->key);
    }
}

struct gp_table gp_machines_tabulate(const gp_configurations *all)
{
    static const struct gp_column columns[] = {
        {"configuration", GP_UNIT_TEXT}, GP_MACHINE_COLUMNS, {0}};
    struct gp_table t = gp_table_new(columns);
    GP_EACH (one, *all)
        add_row(&t, one);
    return t;
}

static const char *borrow_basis(const struct gp_configuration *of)
{
    const struct gp_table *memory = &of->runs.items[0]->report.tables[GP_TABLE_MEMORY];
    return memory->row_count ? gp_table_borrow_cell(memory, 0, "basis")->text : "";
}

void gp_machines_tell(struct gp_study *study, const gp_configurations *all)
{
    static const char key[] = "covered_peak_memory_bytes";
    const struct gp_table *t = &study->tables[GP_STUDY_MACHINES];
    double baseline = gp_table_number(t, 0, key);
    size_t told = 0;
    for (size_t row = 1; row < all->count && told < MAX_TOLD; row++) {
        double own = gp_table_number(t, row, key);
        if (!(fabs(own - baseline) > NOTABLE_SHARE * baseline) ||
            gp_table_borrow_cell(t, 0, key)->at_least ||
            gp_table_borrow_cell(t, row, key)->at_least ||
            strcmp(borrow_basis(all->items), borrow_basis(&all->items[row])) != 0)
            continue;
        if (!told++)
            gp_strings_add(&study->findings,
                           "A rank's device memory in these steps peaked at %s in \"%s\"",
                           gp_text_size(baseline).text, all->items->name);
        gp_strings_extend(&study->findings, ", and at %s (%+.0f%%) in \"%s\"",
                          gp_text_size(own).text, gp_percent(own - baseline, baseline),
                          all->items[row].name);
    }
    if (told)
        gp_strings_extend(&study->findings, ".%s",
                          strcmp(borrow_basis(all->items), "driver") == 0 ? " " GP_MEMORY_CAVEAT
                                                                          : "");
}
