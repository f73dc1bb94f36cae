#include "aggregator/output/walk.h"

#include <string.h>

/* Of one source. */
struct pass {
    struct gp_walk *walk;
    const struct gp_visitor *visitor;
    gp_intervals shown;
    struct gp_interval launched; /* when the work that is shown was */
    struct gp_map carried;       /* each curve's last point before the time that is shown */
};

static bool goes_on(const struct gp_walk *walk)
{
    return !walk->failed && !gp_destination_is_abandoned();
}

static void pass_over(void *walk, const struct gp_scope *scope)
{
    (void)walk;
    (void)scope;
}

static void visit_events(struct pass *p, struct gp_omissions *omissions)
{
    struct gp_walk *walk = p->walk;
    struct gp_cursor *cursor = gp_cursor_new(walk->source, &walk->what->run->traced);
    struct gp_scopes *scopes =
        gp_scopes_new(&walk->labels, p->visitor->scope ? p->visitor->scope : pass_over, walk);
    for (struct gp_event event; goes_on(walk) && gp_cursor_next(cursor, &event);) {
        bool shown = gp_intervals_find(&p->shown, event.start_ns);
        const struct gp_scope *scope =
            event.shape ? gp_scopes_attribute(scopes, &event, shown) : NULL;
        if (!shown)
            continue;
        char *range =
            scope ? gp_label_text(walk->source, scope->range.name, scope->range.number) : NULL;
        p->visitor->event(walk, &event, range);
        walk->what->records++;
        free(range);
        if (event.launch_ns != GP_LAUNCH_UNKNOWN)
            gp_interval_widen(&p->launched, (struct gp_interval){event.launch_ns, event.launch_ns});
    }
    gp_scopes_finish(scopes);
    gp_cursor_free(cursor, omissions);
}

/* A range is shown if it was open in the time that is, or while that time's work was launched. */
static bool is_shown(const struct pass *p, const struct gp_range *range)
{
    return (range->start_ns <= p->launched.end_ns && range->end_ns > p->launched.start_ns) ||
           gp_intervals_measure(&p->shown, range->start_ns,
                                GP_MAX(range->end_ns, range->start_ns + 1));
}

static void visit_ranges(const struct pass *p)
{
    struct gp_walk *walk = p->walk;
    struct gp_cursor *cursor = gp_cursor_new_ranges(walk->source);
    for (struct gp_range range; goes_on(walk) && gp_cursor_next_range(cursor, &range);) {
        if (!is_shown(p, &range))
            continue;
        char *name = gp_label_text(walk->source, range.name, range.number);
        p->visitor->range(walk, &range, name);
        walk->what->records++;
        free(name);
    }
    gp_cursor_free(cursor, NULL);
}

/* So that a GPU that was not watched does not look idle. */
static void visit_gaps(const struct pass *p)
{
    const struct gp_walk *walk = p->walk;
    if (!p->shown.count)
        return;
    struct gp_interval extent = {p->shown.items->start_ns,
                                 p->shown.items[p->shown.count - 1].end_ns};
    if (!walk->what->step_count) {
        int64_t last_ns = gp_source_correct(walk->source, walk->source->last_ns);
        extent = (struct gp_interval){walk->origin_ns, GP_MIN(extent.end_ns, last_ns)};
    }
    gp_intervals gaps = {0};
    gp_intervals_append(&gaps, extent);
    gp_intervals_subtract(&gaps, &walk->what->run->traced);
    GP_EACH (gap, gaps)
        p->visitor->gap(p->walk, *gap);
    free(gaps.items);
}

static void visit_steps(const struct pass *p)
{
    const struct gp_export *what = p->walk->what;
    const gp_intervals *steps = p->walk->steps;
    size_t end = what->step_count ? what->first_step + what->step_count
                                  : gp_intervals_seek(steps, what->until_ns);
    for (size_t i = what->first_step; i < end; i++)
        p->visitor->step(p->walk, i);
}

static struct gp_interval extent_of(const struct pass *p)
{
    return (struct gp_interval){GP_MAX(p->shown.items->start_ns, p->walk->origin_ns),
                                p->shown.items[p->shown.count - 1].end_ns};
}

/* A curve's value from before the time that is shown still holds at its start. */
static void keep_point(void *context, const struct gp_point *point)
{
    struct pass *p = context;
    struct gp_interval extent = extent_of(p);
    if (point->at_ns >= extent.start_ns) {
        if (point->at_ns < extent.end_ns && goes_on(p->walk))
            p->visitor->point(p->walk, point);
        return;
    }
    char *key = gp_point_name(point);
    struct gp_point *kept = gp_map_get(&p->carried, key, strlen(key), sizeof *kept);
    char *subject = kept->subject ? (char *)kept->subject : gp_format("%s", point->subject);
    *kept = *point;
    kept->subject = subject;
    kept->at_ns = extent.start_ns;
    free(key);
}

static void visit_points(struct pass *p)
{
    if (!p->shown.count)
        return;
    gp_counters_visit(p->walk->source, keep_point, p);
    for (struct gp_point *point = gp_map_first(&p->carried); point; point = gp_map_next(point)) {
        if (point->at_ns < extent_of(p).end_ns)
            p->visitor->point(p->walk, point);
        free((char *)point->subject);
    }
    gp_map_clear(&p->carried);
}

static void visit_source(struct gp_walk *walk, const struct gp_visitor *visitor,
                         struct gp_omissions *omissions)
{
    const struct gp_export *what = walk->what;
    struct pass p = {walk, visitor, .launched = {INT64_MAX, INT64_MIN}};
    for (size_t i = 0; i < what->step_count; i++)
        gp_intervals_append(&p.shown, walk->steps->items[what->first_step + i]);
    if (!what->step_count)
        GP_PUSH(p.shown) = (struct gp_interval){INT64_MIN, what->until_ns};
    gp_labels_read(&walk->labels, walk->source);
    visitor->begin(walk);
    visit_events(&p, omissions);
    visit_ranges(&p);
    visit_gaps(&p);
    visit_steps(&p);
    visit_points(&p);
    if (visitor->end)
        visitor->end(walk);
    gp_labels_free(&walk->labels);
    free(p.shown.items);
}

int64_t gp_export_origin(const struct gp_run *run)
{
    int64_t first_ns = INT64_MAX;
    GP_EACH (source, run->sources) {
        struct gp_cursor *events = gp_cursor_new(source, NULL);
        struct gp_cursor *ranges = gp_cursor_new_ranges(source);
        int64_t range_ns = gp_cursor_peek(ranges), event_ns = gp_cursor_peek(events);
        struct gp_event event;
        if (gp_cursor_next(events, &event) && event.launch_ns != GP_LAUNCH_UNKNOWN)
            event_ns = GP_MIN(event_ns, event.launch_ns);
        first_ns = GP_MIN(first_ns, GP_MIN(range_ns, event_ns));
        gp_cursor_free(events, NULL);
        gp_cursor_free(ranges, NULL);
    }
    return first_ns;
}

void gp_export_walk(struct gp_export *what, const struct gp_visitor *visitor, void *context)
{
    static const gp_intervals no_steps;
    struct gp_omissions omissions = {0};
    struct gp_walk walk = {context, what, .origin_ns = gp_export_origin(what->run)};
    for (size_t i = 0; i < what->run->sources.count && goes_on(&walk); i++) {
        walk.source = &what->run->sources.items[i];
        walk.steps =
            what->steps && what->steps->count ? &what->steps->by_source[i].steps : &no_steps;
        if (what->shown[i])
            visit_source(&walk, visitor, &omissions);
    }
    gp_omissions_warn(&omissions, what->run->imported, what->warnings);
}
