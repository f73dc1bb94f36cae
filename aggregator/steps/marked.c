/* Steps of a program that marks them with NVTX. */
#include <string.h>

#include "aggregator/steps/own.h"
#include "aggregator/timeline/cursor.h"
#include "aggregator/timeline/labels.h"

/* The rarer, since a step may hold several batches; but one that takes far less time holds none of
 * the other, and is some corner of the run, such as an evaluation. */
static bool is_better(const struct gp_label *label, const struct gp_label *other)
{
    if (llabs(label->count - other->count) <= 1)
        return label->time_ns > other->time_ns;
    const struct gp_label *rare = label->count < other->count ? label : other;
    const struct gp_label *common = rare == label ? other : label;
    bool is_corner =
        rare->meaning == GP_MEANS_STEP && !rare->marks && rare->time_ns < common->time_ns / 2;
    return label == (is_corner ? common : rare);
}

/* A trace may well be of one step. */
static bool is_profiler_step(const struct gp_labels *labels, size_t name)
{
    const char *text = gp_source_borrow_name(labels->source, (int64_t)name);
    return labels->source->imported && text && strcmp(text, GP_RANGE_PROFILER_STEP) == 0;
}

/* The best of the labels that mean this; 0 if there is none. */
static size_t find_label(const struct gp_labels *labels, enum gp_label_meaning meaning)
{
    const struct gp_label *all = labels->by_name;
    size_t best = 0;
    for (size_t id = 1; id < labels->source->names.count; id++)
        if (all[id].meaning == meaning && (all[id].count > 1 || is_profiler_step(labels, id)) &&
            (!best || is_better(&all[id], &all[best])))
            best = id;
    return best;
}

static bool outnumbers(const struct gp_labels *labels, size_t name, size_t other)
{
    return other && 2 * labels->by_name[name].count > 3 * labels->by_name[other].count;
}

/* With gradient accumulation, what a program calls a step may be only a pass. What it calls its
 * optimizer may also be put around the zeroing of gradients, and then tells nothing. */
static size_t choose_label(const struct gp_labels *labels, size_t update)
{
    size_t step = find_label(labels, GP_MEANS_STEP),
           backward = find_label(labels, GP_MEANS_BACKWARD);
    if (labels->by_name[backward].owner == GP_LABEL_PROGRAM && outnumbers(labels, update, backward))
        return step;
    return !step || outnumbers(labels, step, update) ? update : step;
}

static int64_t first_forward(const struct gp_labels *labels)
{
    int64_t first_ns = INT64_MAX;
    for (size_t id = 0; id < labels->source->names.count; id++)
        if (labels->by_name[id].meaning == GP_MEANS_FORWARD)
            first_ns = GP_MIN(first_ns, labels->by_name[id].first_ns);
    return first_ns;
}

/* On the host: when the first step began, or INT64_MIN if that is unknown, and when each one ended.
 */
static gp_numbers read_edges(const struct gp_labels *labels, size_t name,
                             const gp_intervals *traced, gp_numbers *numbers)
{
    gp_numbers edges_ns = {0};
    const struct gp_label *label = &labels->by_name[name];
    bool whole = label->meaning == GP_MEANS_STEP && !label->marks;
    int64_t start_ns = whole ? label->first_ns : first_forward(labels);
    GP_PUSH(edges_ns) = whole || start_ns < label->first_ns ? start_ns : INT64_MIN;
    GP_PUSH(*numbers) = 0;
    struct gp_cursor *cursor = gp_cursor_new_ranges(labels->source);
    for (struct gp_range range; gp_cursor_next_range(cursor, &range);) {
        /* One that is mostly inside the last is another thread's part of the same step. */
        int64_t middle_ns = range.start_ns + (range.end_ns - range.start_ns) / 2;
        if (range.name != (int64_t)name || middle_ns < edges_ns.items[edges_ns.count - 1])
            continue;
        /* Each cycle of torch.profiler begins with a step. */
        if (whole && labels->source->imported &&
            range.start_ns > edges_ns.items[edges_ns.count - 1] &&
            !gp_intervals_hold(traced, edges_ns.items[edges_ns.count - 1], range.start_ns)) {
            GP_PUSH(edges_ns) = range.start_ns;
            GP_PUSH(*numbers) = 0;
        }
        GP_PUSH(edges_ns) = range.end_ns;
        GP_PUSH(*numbers) = label->marks ? 0 : range.number; /* a mark may open the next step */
    }
    gp_cursor_free(cursor, NULL);
    return edges_ns;
}

/* The host runs ahead of its GPU, so each edge moves to the end of the work launched before it. */
static void follow_work(const struct gp_source *source, gp_numbers *edges_ns)
{
    int64_t *edges = edges_ns->items, *done_ns = gp_alloc(edges_ns->count, sizeof *done_ns);
    memcpy(done_ns, edges, edges_ns->count * sizeof *edges);
    struct gp_cursor *cursor = gp_cursor_new(source, NULL);
    size_t next = 0;    /* the first edge after the launch */
    bool timed = false; /* launches are, from the program's first range on */
    int64_t earlier_ns = INT64_MIN;
    for (struct gp_event event; gp_cursor_next(cursor, &event);) {
        if (event.shape && event.launch_ns == GP_LAUNCH_UNKNOWN && !timed)
            earlier_ns = GP_MAX(earlier_ns, event.end_ns);
        if (!event.shape || event.launch_ns == GP_LAUNCH_UNKNOWN)
            continue;
        timed = true;
        while (next > 0 && edges[next - 1] > event.launch_ns)
            next--;
        while (next < edges_ns->count && edges[next] <= event.launch_ns)
            next++;
        if (next < edges_ns->count)
            done_ns[next] = GP_MAX(done_ns[next], event.end_ns);
    }
    gp_cursor_free(cursor, NULL);
    if (timed && edges[0] != INT64_MIN)
        done_ns[0] = GP_MAX(done_ns[0], earlier_ns);
    for (size_t i = 0; i < edges_ns->count; i++)
        edges[i] = i ? GP_MAX(edges[i - 1], done_ns[i]) : done_ns[i];
    free(done_ns);
}

static int64_t count_passes(const struct gp_labels *labels, size_t step)
{
    const struct gp_label *backward = &labels->by_name[find_label(labels, GP_MEANS_BACKWARD)];
    int64_t steps = labels->by_name[step].count;
    bool known = backward->meaning == GP_MEANS_BACKWARD && backward->owner == GP_LABEL_PROGRAM;
    return known ? (backward->count + steps / 2) / steps : 0;
}

struct gp_own_steps gp_steps_from_ranges(const struct gp_source *source, const gp_intervals *traced)
{
    struct gp_labels labels;
    gp_labels_read(&labels, source);
    size_t update = labels.by_name ? find_label(&labels, GP_MEANS_UPDATE) : 0;
    size_t name = labels.by_name ? choose_label(&labels, update) : 0;
    struct gp_own_steps own = {GP_STEPS_RANGES, .range = (int64_t)name};
    if (name) {
        gp_numbers numbers = {0}, edges_ns = read_edges(&labels, name, traced, &numbers);
        follow_work(source, &edges_ns);
        for (size_t i = 1; i < edges_ns.count; i++)
            if (edges_ns.items[i - 1] != INT64_MIN &&
                gp_own_steps_add(&own, traced,
                                 (struct gp_interval){edges_ns.items[i - 1], edges_ns.items[i]}))
                GP_PUSH(own.numbers) = numbers.items[i];
        own.passes = count_passes(&labels, name);
        own.confirmed =
            update && !outnumbers(&labels, name, update) && !outnumbers(&labels, update, name);
        free(edges_ns.items);
        free(numbers.items);
    }
    gp_labels_free(&labels);
    return own;
}
