/* GPU work over all ranks: kernels by name, and copies by link. */
#include <math.h>
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "aggregator/timeline/terms.h"

struct group {
    const struct gp_known_shape *example;
    struct gp_shape_totals totals;
};

typedef GP_ARRAY(struct group) groups;

static void add_totals(struct gp_shape_totals *into, const struct gp_shape_totals *more)
{
    into->shortest_ns =
        into->count ? GP_MIN(into->shortest_ns, more->shortest_ns) : more->shortest_ns;
    into->longest_ns = GP_MAX(into->longest_ns, more->longest_ns);
    into->count += more->count;
    into->time_ns += more->time_ns;
    into->bytes += more->bytes;
}

/* The most time first. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->totals.time_ns != b->totals.time_ns)
        return GP_COMPARE(b->totals.time_ns, a->totals.time_ns);
    int order = strcmp(a->example->name, b->example->name);
    return order ? order : GP_COMPARE(a->example->shape.pageable, b->example->shape.pageable);
}

/* Groups either the kernels or the rest by name, with pageable copies apart from pinned ones. */
static groups gather(const struct gp_profile *profile, bool kernels)
{
    struct gp_map by_name = {0};
    GP_EACH (reducer, profile->reducers)
        GP_EACH (known, reducer->source->shapes) {
            const struct gp_shape_totals *totals =
                &reducer->shapes[known - reducer->source->shapes.items];
            if (!totals->count || (known->shape.kind == GP_WORK_KERNEL) != kernels)
                continue;
            struct group *pair =
                gp_map_get(&by_name, known->name, strlen(known->name), 2 * sizeof *pair);
            pair[known->shape.pageable].example = known;
            add_totals(&pair[known->shape.pageable].totals, totals);
        }
    groups all = {0};
    for (struct group *pair = gp_map_first(&by_name); pair; pair = gp_map_next(pair))
        for (int i = 0; i < 2; i++)
            if (pair[i].example)
                GP_PUSH(all) = pair[i];
    gp_map_clear(&by_name);
    GP_SORT(all, compare_groups);
    return all;
}

struct gp_table gp_kernels_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"name", GP_UNIT_TEXT},  {"launches", GP_UNIT_NUMBER},
        {"time_ns", GP_UNIT_NS}, {"time_pct", GP_UNIT_PERCENT},
        {"mean_ns", GP_UNIT_NS}, {"min_ns", GP_UNIT_NS},
        {"max_ns", GP_UNIT_NS},  {0},
    };
    struct gp_table t = gp_table_new(columns);
    groups all = gather(profile, true);
    double whole_ns = 0;
    GP_EACH (group, all)
        whole_ns += (double)group->totals.time_ns;
    GP_EACH (group, all) {
        const struct gp_shape_totals *totals = &group->totals;
        gp_table_add_row(&t);
        gp_table_set_text(&t, "name", group->example->name);
        gp_table_set_integer(&t, "launches", totals->count);
        gp_table_set_integer(&t, "time_ns", totals->time_ns);
        gp_table_set_real(&t, "time_pct", gp_percent((double)totals->time_ns, whole_ns));
        gp_table_set_integer(&t, "mean_ns",
                             llround((double)totals->time_ns / (double)totals->count));
        gp_table_set_integer(&t, "min_ns", totals->shortest_ns);
        gp_table_set_integer(&t, "max_ns", totals->longest_ns);
    }
    free(all.items);
    return t;
}

static const char *host_memory(const struct gp_shape *shape)
{
    if (shape->pageable)
        return "pageable";
    return shape->link == GP_LINK_HOST_TO_DEVICE || shape->link == GP_LINK_DEVICE_TO_HOST ? "pinned"
                                                                                          : NULL;
}

struct gp_table gp_copies_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"kind", GP_UNIT_TEXT},         {"link", GP_UNIT_TEXT},
        {"host_memory", GP_UNIT_TEXT},  {"count", GP_UNIT_NUMBER},
        {"bytes", GP_UNIT_BYTES},       {"time_ns", GP_UNIT_NS},
        {"gb_per_s", GP_UNIT_GB_PER_S}, {0},
    };
    struct gp_table t = gp_table_new(columns);
    groups all = gather(profile, false);
    GP_EACH (group, all) {
        const struct gp_shape *shape = &group->example->shape;
        const struct gp_shape_totals *totals = &group->totals;
        bool copy = shape->kind == GP_WORK_COPY;
        gp_table_add_row(&t);
        gp_table_set_text(&t, "kind", copy ? "copy" : "memset");
        gp_table_set_text(&t, "link", copy ? gp_links[shape->link].name : NULL);
        gp_table_set_text(&t, "host_memory", host_memory(shape));
        gp_table_set_integer(&t, "count", totals->count);
        gp_table_set_integer(&t, "bytes", totals->bytes);
        gp_table_set_integer(&t, "time_ns", totals->time_ns);
        if (totals->time_ns)
            gp_table_set_real(&t, "gb_per_s", (double)totals->bytes / (double)totals->time_ns);
    }
    free(all.items);
    return t;
}
