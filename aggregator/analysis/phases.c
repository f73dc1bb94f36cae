/* The tables of NVTX ranges: phases, and operators by shape. */
#include <string.h>

#include "aggregator/analysis/analyses.h"

typedef GP_ARRAY(const struct gp_range_totals *) rows;

/* The most time first, and of equals the outer. */
static int compare_rows(const void *left, const void *right)
{
    const struct gp_range_totals *a = *(void *const *)left, *b = *(void *const *)right;
    const int order[] = {GP_COMPARE(gp_launched_time(&b->work), gp_launched_time(&a->work)),
                         GP_COMPARE(b->host_ns, a->host_ns), GP_COMPARE(a->depth, b->depth)};
    for (size_t i = 0; i < GP_COUNT(order); i++)
        if (order[i])
            return order[i];
    return strcmp(a->name, b->name);
}

static rows sort_rows(const struct gp_map *map)
{
    rows all = {0};
    for (const struct gp_range_totals *row = gp_map_first(map); row; row = gp_map_next(row))
        GP_PUSH(all) = row;
    GP_SORT(all, compare_rows);
    return all;
}

static void set_work(struct gp_table *t, const struct gp_profile *profile,
                     const struct gp_range_totals *row)
{
    int64_t time_ns = gp_launched_time(&row->work);
    if (!row->inferred)
        gp_table_set_integer(t, "count", row->count);
    gp_table_set_integer(t, "launches", row->work.count);
    gp_table_set_integer(t, "gpu_ns", time_ns);
    gp_table_set_real(t, "gpu_pct",
                      gp_percent((double)time_ns, (double)profile->attribution.work_ns));
}

static void add_phase(struct gp_table *t, const struct gp_profile *profile,
                      const struct gp_range_totals *row)
{
    const struct gp_cover *cover = profile->cover;
    gp_table_add_row(t);
    gp_table_set_text(t, "name", row->name);
    gp_table_set_text(t, "parent", row->parent);
    gp_table_set_integer(t, "inferred", row->inferred);
    set_work(t, profile, row);
    gp_table_set_integer(t, "compute_ns", row->work.time_ns[GP_COMPUTE]);
    gp_table_set_integer(t, "comm_ns", row->work.time_ns[GP_COMMUNICATION]);
    gp_table_set_integer(t, "memory_ns", row->work.time_ns[GP_MEMORY]);
    if (!row->inferred)
        gp_table_set_integer(t, "host_ns", row->host_ns);
    if (!cover->whole)
        gp_table_set_integer(t, "gpu_per_step_ns",
                             gp_launched_time(&row->work) / row->sources /
                                 (int64_t)cover->step_count);
}

struct gp_table gp_phases_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"name", GP_UNIT_TEXT},
        {"parent", GP_UNIT_TEXT},
        {"inferred", GP_UNIT_FLAG},
        {"count", GP_UNIT_NUMBER},
        {"host_ns", GP_UNIT_NS},
        {"launches", GP_UNIT_NUMBER},
        {"gpu_ns", GP_UNIT_NS},
        {"gpu_pct", GP_UNIT_PERCENT},
        {"gpu_per_step_ns", GP_UNIT_NS},
        {"compute_ns", GP_UNIT_NS},
        {"comm_ns", GP_UNIT_NS},
        {"memory_ns", GP_UNIT_NS},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    rows all = sort_rows(&profile->attribution.phases);
    GP_EACH (row, all)
        add_phase(&t, profile, *row);
    free(all.items);
    return t;
}

struct gp_table gp_operators_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"name", GP_UNIT_TEXT},
        {"shapes", GP_UNIT_TEXT},
        {"count", GP_UNIT_NUMBER},
        {"launches", GP_UNIT_NUMBER},
        {"gpu_ns", GP_UNIT_NS},
        {"gpu_pct", GP_UNIT_PERCENT},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    rows all = sort_rows(&profile->attribution.operators);
    GP_EACH (row, all) {
        const char *text = (*row)->name, *sizes = strstr(text, GP_RANGE_SIZES);
        char *name = gp_format("%.*s", (int)(sizes ? (size_t)(sizes - text) : strlen(text)), text);
        gp_table_add_row(&t);
        gp_table_set_text(&t, "name", name);
        gp_table_set_text(&t, "shapes", sizes ? sizes + strlen(GP_RANGE_SIZES) : NULL);
        set_work(&t, profile, *row);
        free(name);
    }
    free(all.items);
    return t;
}
