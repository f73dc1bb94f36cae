/* How the job was set up, as names and values that can be held against another run's. */
#include <inttypes.h>
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "proto/text.h"

enum {
    MAX_VALUES_LISTED = 6
};

static void add(struct gp_table *t, const char *name, const char *value)
{
    if (!value)
        return;
    gp_table_add_row(t);
    gp_table_set_text(t, "name", name);
    gp_table_set_text(t, "value", value);
}

static void add_count(struct gp_table *t, const char *name, int64_t count)
{
    char *text = gp_format("%" PRId64, count);
    add(t, name, count ? text : NULL);
    free(text);
}

static void note(struct gp_map *values, const char *value)
{
    if (value)
        gp_map_get(values, value, strlen(value) + 1, 0);
}

static int compare_texts(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* Empties the map of different values. */
static void add_list(struct gp_table *t, const char *name, struct gp_map *values)
{
    GP_ARRAY(const char *) all = {0};
    char *text = NULL;
    for (const void *one = gp_map_first(values); one; one = gp_map_next(one))
        GP_PUSH(all) = gp_map_borrow_key(one);
    GP_SORT(all, compare_texts);
    for (size_t i = 0; i < GP_MIN(all.count, MAX_VALUES_LISTED); i++)
        gp_extend(&text, "%s%s", i ? " | " : "", all.items[i]);
    if (all.count > MAX_VALUES_LISTED)
        gp_extend(&text, " | and %zu more", all.count - MAX_VALUES_LISTED);
    add(t, name, text);
    free(text);
    gp_map_clear(values);
    free(all.items);
}

static void add_machines(struct gp_table *t, const struct gp_run *run)
{
    struct gp_map hosts = {0}, gpus = {0};
    GP_EACH (source, run->sources) {
        note(&hosts, source->host);
        GP_EACH (device, source->devices)
            note(&gpus, device->name);
    }
    add_count(t, "ranks", run->world_size);
    add_count(t, "hosts", (int64_t)run->hosts);
    add_list(t, "host names", &hosts);
    add_list(t, "GPU", &gpus);
}

static void add_equipment(struct gp_table *t, const struct gp_survey *survey)
{
    struct gp_map limits = {0}, ports = {0};
    for (const struct gp_surveyed_gpu *gpu = gp_map_first(&survey->gpus); gpu;
         gpu = gp_map_next(gpu)) {
        double watts = gp_summary_least(&gpu->summary, GP_SENSOR_POWER_LIMIT);
        char *text = gp_format("%.0f W", watts);
        note(&limits, watts > 0 ? text : NULL);
        free(text);
    }
    for (const struct gp_surveyed_port *port = gp_map_first(&survey->ports); port;
         port = gp_map_next(port)) {
        double rate = gp_summary_least(&port->summary, GP_SENSOR_PORT_RATE);
        char *text = gp_format("%s %g Gb/s", port->name, rate);
        note(&ports, rate > 0 ? text : NULL);
        free(text);
    }
    add_list(t, "GPU power limit", &limits);
    add_list(t, "ports", &ports);
}

static void add_settings(struct gp_table *t, const struct gp_run *run)
{
    struct gp_map by_name = {0};
    GP_ARRAY(const char *) names = {0};
    GP_EACH (source, run->sources)
        for (const struct gp_setting *one = gp_map_first(&source->settings); one;
             one = gp_map_next(one)) {
            struct gp_map *values =
                gp_map_get(&by_name, one->name, strlen(one->name), sizeof *values);
            if (!gp_map_count(values))
                GP_PUSH(names) = one->name;
            note(values, one->value);
        }
    GP_SORT(names, compare_texts);
    GP_EACH (name, names)
        add_list(t, *name, gp_map_find(&by_name, *name, strlen(*name)));
    gp_map_clear(&by_name);
    free(names.items);
}

/* A bucket is a reduction that comes in most steps, so a loss that is logged now and then is none.
 */
static void add_traffic(struct gp_table *t, const struct gp_profile *profile)
{
    struct gp_map sizes = {0}, types = {0};
    double steps = (double)profile->cover->step_count, bytes = 0;
    for (const struct gp_meeting_totals *totals = gp_map_first(&profile->ledger.totals); totals;
         totals = gp_map_next(totals)) {
        const struct gp_meeting_kind *kind = &totals->kind;
        double count = (double)totals->transfers_ns.count;
        if (kind->ranks < 2)
            continue;
        bytes += count * (double)kind->bytes * (double)kind->ranks / (double)profile->peers.count;
        if ((kind->op != GP_OP_ALLREDUCE && kind->op != GP_OP_REDUCESCATTER) || 2 * count < steps)
            continue;
        note(&sizes, kind->bytes ? gp_text_size((double)kind->bytes).text : NULL);
        note(&types, totals->method.type);
    }
    add_list(t, "bucket sizes", &sizes);
    add_list(t, "bucket types", &types);
    add(t, "bytes a step", bytes > 0 ? gp_text_size(bytes / steps).text : NULL);
}

struct gp_table gp_setup_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"name", GP_UNIT_TEXT}, {"value", GP_UNIT_TEXT}, {0}};
    struct gp_table t = gp_table_new(columns);
    const struct gp_run *run = profile->run;
    const struct gp_steps *steps = &profile->cover->steps;
    if (!run->sources.count)
        return t;
    add(&t, "command", run->sources.items->command);
    add(&t, "label", run->sources.items->label);
    add(&t, "profiler", run->imported ? "PyTorch Profiler" : "gpuprof");
    add_machines(&t, run);
    add_equipment(&t, &profile->survey);
    if (steps->count && profile->peers.count) {
        add_count(&t, "passes a step", steps->by_source[steps->leader].passes);
        add_traffic(&t, profile);
    }
    add_settings(&t, run);
    return t;
}
