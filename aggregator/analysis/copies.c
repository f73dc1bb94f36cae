/* Copies and memsets over all ranks, by link. */
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "proto/terms.h"

struct group {
    const struct gp_known_shape *example;
    int64_t count, time_ns, bytes, stall_ns;
};

/* The most time first. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    const int order[] = {GP_COMPARE(b->time_ns, a->time_ns),
                         strcmp(a->example->name, b->example->name),
                         GP_COMPARE(a->example->shape.pageable, b->example->shape.pageable)};
    for (size_t i = 0; i < GP_COUNT(order); i++)
        if (order[i])
            return order[i];
    return GP_COMPARE(a->example->unknowns, b->example->unknowns);
}

static void gather(struct gp_map *groups, const struct gp_reducer *reducer)
{
    GP_EACH (known, reducer->source->shapes) {
        const struct gp_shape *shape = &known->shape;
        const struct gp_shape_totals *totals =
            &reducer->shapes[known - reducer->source->shapes.items];
        if (!totals->count || shape->kind == GP_WORK_KERNEL)
            continue;
        const uint32_t key[] = {shape->kind, shape->kind == GP_WORK_COPY ? shape->link : 0,
                                shape->pageable, known->unknowns};
        struct group *group = gp_map_get(groups, key, sizeof key, sizeof *group);
        group->example = known;
        group->count += totals->count;
        group->time_ns += totals->time_ns;
        group->bytes += totals->bytes;
        group->stall_ns += totals->stall_ns;
    }
}

static const char *host_memory(const struct gp_known_shape *known)
{
    uint32_t link = known->shape.link;
    if (known->shape.pageable)
        return "pageable";
    bool crosses = link == GP_LINK_HOST_TO_DEVICE || link == GP_LINK_DEVICE_TO_HOST;
    return crosses && !(known->unknowns & GP_UNKNOWN_PINNING) ? "pinned" : NULL;
}

static void add_row(struct gp_table *t, const struct group *group)
{
    bool copy = group->example->shape.kind == GP_WORK_COPY;
    gp_table_add_row(t);
    gp_table_set_text(t, "kind", copy ? "copy" : "memset");
    gp_table_set_text(t, "link", copy ? gp_links[group->example->shape.link].name : NULL);
    gp_table_set_text(t, "host_memory", host_memory(group->example));
    gp_table_set_integer(t, "count", group->count);
    gp_table_set_integer(t, "time_ns", group->time_ns);
    gp_table_set_integer(t, "stall_before_ns", group->stall_ns);
    if (group->example->unknowns & GP_UNKNOWN_BYTES)
        return;
    gp_table_set_integer(t, "bytes", group->bytes);
    if (group->time_ns)
        gp_table_set_real(t, "gb_per_s", (double)group->bytes / (double)group->time_ns);
}

struct gp_table gp_copies_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"kind", GP_UNIT_TEXT},
        {"link", GP_UNIT_TEXT},
        {"host_memory", GP_UNIT_TEXT},
        {"count", GP_UNIT_NUMBER},
        {"bytes", GP_UNIT_BYTES},
        {"time_ns", GP_UNIT_NS},
        {"gb_per_s", GP_UNIT_GB_PER_S},
        {"stall_before_ns", GP_UNIT_NS},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    struct gp_map groups = {0};
    GP_ARRAY(struct group) all = {0};
    GP_EACH (reducer, profile->reducers)
        gather(&groups, reducer);
    for (const struct group *group = gp_map_first(&groups); group; group = gp_map_next(group))
        GP_PUSH(all) = *group;
    GP_SORT(all, compare_groups);
    GP_EACH (group, all)
        add_row(&t, group);
    gp_map_clear(&groups);
    free(all.items);
    return t;
}
