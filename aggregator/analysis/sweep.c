#include "aggregator/analysis/sweep.h"

#include <string.h>

#include "aggregator/analysis/scene/lane.h"

static void append(struct gp_sweep_layer *layer, struct gp_interval next)
{
    size_t count = layer->intervals.count;
    struct gp_interval *last = count > layer->passed ? &layer->intervals.items[count - 1] : NULL;
    if (last && next.start_ns >= last->start_ns && next.start_ns <= last->end_ns) {
        last->end_ns = GP_MAX(last->end_ns, next.end_ns);
        return;
    }
    layer->disordered |= last && next.start_ns < last->start_ns;
    GP_PUSH(layer->intervals) = next;
}

void gp_sweep_add(struct gp_sweep *sweep, enum gp_layer layer, int64_t start_ns, int64_t end_ns)
{
    sweep->first_ns = sweep->used ? GP_MIN(sweep->first_ns, start_ns) : start_ns;
    sweep->last_ns = sweep->used ? GP_MAX(sweep->last_ns, end_ns) : end_ns;
    sweep->used = true;
    if (end_ns > start_ns)
        append(&sweep->layers[__builtin_ctz(layer)], (struct gp_interval){start_ns, end_ns});
}

/* Leaves the intervals in order and apart. Those passed go once they are half, so that many short
 * advances cost no more than one long one. */
static void tidy(struct gp_sweep_layer *layer)
{
    gp_intervals *all = &layer->intervals;
    if (layer->passed && (layer->disordered || 2 * layer->passed >= all->count)) {
        all->count -= layer->passed;
        memmove(all->items, all->items + layer->passed, all->count * sizeof *all->items);
        layer->passed = 0;
    }
    if (layer->disordered)
        gp_intervals_unite(all);
    layer->disordered = false;
}

static struct gp_interval *head_of(const struct gp_sweep_layer *layer)
{
    return layer->passed < layer->intervals.count ? &layer->intervals.items[layer->passed] : NULL;
}

struct gp_layer_times gp_sweep_advance(struct gp_sweep *sweep, int64_t until_ns)
{
    struct gp_layer_times times = {0};
    for (int i = 0; i < GP_LAYER_COUNT; i++)
        tidy(&sweep->layers[i]);
    for (int64_t now_ns = sweep->first_ns, next_ns; now_ns < until_ns; now_ns = next_ns) {
        unsigned present = 0;
        next_ns = until_ns;
        for (int i = 0; i < GP_LAYER_COUNT; i++) {
            const struct gp_interval *head = head_of(&sweep->layers[i]);
            if (!head)
                continue;
            bool inside = head->start_ns <= now_ns;
            present |= (unsigned)inside << i;
            next_ns = GP_MIN(next_ns, inside ? head->end_ns : head->start_ns);
        }
        if (present)
            times.ns[present] += next_ns - now_ns;
        if (present && sweep->lane)
            gp_lane_add(sweep->lane, present, now_ns, next_ns);
        for (int i = 0; i < GP_LAYER_COUNT; i++)
            sweep->layers[i].passed +=
                present >> i & 1 && head_of(&sweep->layers[i])->end_ns == next_ns;
    }
    for (int i = 0; i < GP_LAYER_COUNT; i++) {
        tidy(&sweep->layers[i]);
        struct gp_interval *head = head_of(&sweep->layers[i]);
        if (head)
            head->start_ns = GP_MAX(head->start_ns, until_ns);
    }
    return times;
}

int64_t gp_sweep_measure(const struct gp_sweep *sweep, enum gp_layer layer, int64_t start_ns,
                         int64_t end_ns)
{
    return gp_intervals_measure(&sweep->layers[__builtin_ctz(layer)].intervals, start_ns, end_ns);
}

void gp_sweep_free(struct gp_sweep *sweep)
{
    for (int i = 0; i < GP_LAYER_COUNT; i++)
        free(sweep->layers[i].intervals.items);
}

void gp_layer_times_add(struct gp_layer_times *into, const struct gp_layer_times *more)
{
    for (size_t present = 0; present < GP_COUNT(into->ns); present++)
        into->ns[present] += more->ns[present];
}

int64_t gp_layer_times_sum(const struct gp_layer_times *times, unsigned with, unsigned without)
{
    int64_t total_ns = 0;
    for (unsigned present = 0; present < GP_COUNT(times->ns); present++)
        if ((present & with) == with && !(present & without))
            total_ns += times->ns[present];
    return total_ns;
}
