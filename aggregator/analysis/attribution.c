#include "aggregator/analysis/attribution.h"

#include <string.h>

#include "proto/progress.h"

enum {
    MAX_NUMBERED_ROWS = 4096 /* of one source; further ranges are told apart by name alone */
};

/* A row of one source. It has no padding. */
struct key {
    int64_t name, number; /* the first is minus its meaning for an inferred phase */
};

struct row {
    struct gp_range_totals totals;
    struct key parent; /* all zeroes for none */
};

struct reading {
    struct gp_labels labels;
    const gp_intervals *covered;
    struct gp_map phases, operators;
    bool infers; /* the program names no passes */
    int64_t work_ns;
};

static const struct gp_label *label_of(const struct reading *reading, const struct gp_scope *scope)
{
    return &reading->labels.by_name[scope->range.name];
}

static struct key key_of(const struct reading *reading, const struct gp_scope *scope)
{
    const struct gp_label *label = label_of(reading, scope);
    bool counts = label->owner == GP_LABEL_PROGRAM && gp_label_counts_up(label);
    return (struct key){scope->range.name, counts ? 0 : scope->range.number};
}

static struct row *row_of(struct gp_map *rows, struct key key)
{
    struct row *row = gp_map_find(rows, &key, sizeof key);
    if (!row && gp_map_count(rows) >= MAX_NUMBERED_ROWS)
        key.number = 0;
    return row ? row : gp_map_get(rows, &key, sizeof key, sizeof *row);
}

static void count_range(struct gp_range_totals *totals, const struct gp_range *range)
{
    totals->count++;
    totals->host_ns = GP_MIN(GP_SANE_LIMIT, totals->host_ns + (range->end_ns - range->start_ns));
}

/* A range inside another of its name is counted with that one. */
static void add_phase(struct reading *reading, const struct gp_scope *scope, struct key key)
{
    struct key parent = {0};
    size_t depth = 0;
    for (const struct gp_scope *outer = scope->parent; outer; outer = outer->parent) {
        if (label_of(reading, outer)->owner != GP_LABEL_PROGRAM)
            continue;
        struct key around = key_of(reading, outer);
        if (around.name == key.name && around.number == key.number)
            return;
        parent = depth++ ? parent : around;
    }
    struct row *row = row_of(&reading->phases, key);
    if (!row->totals.count) {
        row->parent = parent;
        row->totals.depth = depth;
    }
    count_range(&row->totals, &scope->range);
    gp_launched_add(&row->totals.work, &scope->all);
}

static void add_operator(struct reading *reading, const struct gp_scope *scope)
{
    if (scope->own.count) {
        struct row *row = row_of(&reading->operators, key_of(reading, scope));
        count_range(&row->totals, &scope->range);
        gp_launched_add(&row->totals.work, &scope->own);
    }
    for (const struct gp_scope *outer = scope->parent; outer; outer = outer->parent)
        if (label_of(reading, outer)->owner == GP_LABEL_PYTORCH)
            return;
    enum gp_label_meaning meaning = label_of(reading, scope)->meaning;
    if (reading->infers && scope->all.count)
        add_phase(reading, scope,
                  (struct key){.name = -(int64_t)(meaning == GP_MEANS_UPDATE ? GP_MEANS_OPTIMIZER
                                                                             : meaning)});
}

/* The host runs ahead of the GPU, so a range is covered if its work is, when it has any. */
static void add_scope(void *context, const struct gp_scope *scope)
{
    struct reading *reading = context;
    if (!scope->all.count &&
        (scope->has_uncounted || !gp_intervals_find(reading->covered, scope->range.start_ns)))
        return;
    if (label_of(reading, scope)->owner == GP_LABEL_PYTORCH)
        add_operator(reading, scope);
    else if (label_of(reading, scope)->owner == GP_LABEL_PROGRAM)
        add_phase(reading, scope, key_of(reading, scope));
}

static void read_source(struct reading *reading, const struct gp_source *source)
{
    gp_labels_read(&reading->labels, source);
    reading->infers = true;
    for (size_t id = 0; id < source->names.count; id++) {
        const struct gp_label *label = &reading->labels.by_name[id];
        reading->infers &= label->owner != GP_LABEL_PROGRAM || label->meaning <= GP_MEANS_STEP;
    }
    struct gp_scopes *scopes = gp_scopes_new(&reading->labels, add_scope, reading);
    struct gp_cursor *cursor = gp_cursor_new(source, NULL);
    for (struct gp_event event; gp_cursor_next(cursor, &event);) {
        if (!event.shape)
            continue;
        bool covered = gp_intervals_find(reading->covered, event.start_ns);
        gp_scopes_attribute(scopes, &event, covered);
        if (covered)
            reading->work_ns =
                GP_MIN(GP_SANE_LIMIT, reading->work_ns + event.end_ns - event.start_ns);
    }
    gp_cursor_free(cursor, NULL);
    gp_scopes_finish(scopes);
}

static char *text_of(const struct gp_source *source, struct key key, bool operators)
{
    static const char *const inferred[] = {[GP_MEANS_FORWARD] = "forward",
                                           [GP_MEANS_BACKWARD] = "backward",
                                           [GP_MEANS_OPTIMIZER] = "optimizer",
                                           [GP_MEANS_DATA] = "data"};
    if (key.name < 0)
        return gp_format("%s", inferred[-key.name]);
    return key.number || operators ? gp_label_text(source, key.name, key.number)
                                   : gp_label_stem(source, key.name);
}

static void pack_rows(struct gp_parcel *parcel, struct gp_map *rows)
{
    size_t count = gp_map_count(rows);
    GP_CARRY(parcel, count);
    for (struct row *row = gp_map_first(rows); row; row = gp_map_next(row)) {
        struct key key = *(const struct key *)gp_map_borrow_key(row);
        GP_CARRY(parcel, key);
        GP_CARRY(parcel, *row);
    }
    gp_map_clear(rows);
}

static void merge(struct gp_map *into, struct gp_parcel *parcel, const struct gp_source *source,
                  bool operators)
{
    size_t count = 0;
    for (GP_CARRY(parcel, count); count; count--) {
        struct key key;
        struct row row;
        GP_CARRY(parcel, key);
        GP_CARRY(parcel, row);
        char *name = text_of(source, key, operators);
        struct gp_range_totals *totals = gp_map_get(into, name, strlen(name), sizeof *totals);
        if (totals->name)
            free(name);
        else
            *totals = (struct gp_range_totals){
                name, row.totals.depth ? text_of(source, row.parent, false) : NULL,
                row.totals.depth, .inferred = key.name < 0};
        totals->sources++;
        totals->count += row.totals.count;
        totals->host_ns = GP_MIN(GP_SANE_LIMIT, totals->host_ns + row.totals.host_ns);
        gp_launched_add(&totals->work, &row.totals.work);
    }
}

struct job {
    struct gp_attribution *attribution;
    const struct gp_cover *cover;
};

static void attribute(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    const struct job *job = context;
    struct reading reading = {.covered = gp_cover_borrow(job->cover, source)};
    if (source->range_batches.count)
        read_source(&reading, source);
    pack_rows(result, &reading.phases);
    pack_rows(result, &reading.operators);
    GP_CARRY(result, reading.work_ns);
    gp_labels_free(&reading.labels);
}

static void add_source(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    struct gp_attribution *attribution = ((const struct job *)context)->attribution;
    int64_t work_ns;
    merge(&attribution->phases, result, source, false);
    merge(&attribution->operators, result, source, true);
    GP_CARRY(result, work_ns);
    attribution->work_ns = GP_MIN(GP_SANE_LIMIT, attribution->work_ns + work_ns);
}

void gp_attribution_take(struct gp_attribution *attribution, const struct gp_cover *cover)
{
    *attribution = (struct gp_attribution){0};
    gp_run_begin_progress(cover->run, "following ranges");
    gp_run_share_out(cover->run, attribute, add_source, &(struct job){attribution, cover}, false);
    gp_progress_end();
}

static void free_rows(struct gp_map *rows)
{
    for (struct gp_range_totals *row = gp_map_first(rows); row; row = gp_map_next(row)) {
        free(row->name);
        free(row->parent);
    }
    gp_map_clear(rows);
}

void gp_attribution_free(struct gp_attribution *attribution)
{
    free_rows(&attribution->phases);
    free_rows(&attribution->operators);
}
