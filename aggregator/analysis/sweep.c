#include "aggregator/analysis/sweep.h"

#include <string.h>

static void append(struct gp_sweep_layer *layer, struct gp_interval next)
{
    size_t count = layer->intervals.count;
    struct gp_interval *last = count ? &layer->intervals.items[count - 1] : NULL;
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

static int compare_starts(const void *a, const void *b)
{
    return GP_COMPARE(((const struct gp_interval *)a)->start_ns,
                      ((const struct gp_interval *)b)->start_ns);
}

/* Leaves the intervals in order and apart. */
static void unite(struct gp_sweep_layer *layer)
{
    if (!layer->disordered)
        return;
    GP_SORT(layer->intervals, compare_starts);
    size_t count = layer->intervals.count;
    layer->intervals.count = 0;
    layer->disordered = false;
    for (size_t i = 0; i < count; i++)
        append(layer, layer->intervals.items[i]);
}

static void forget(struct gp_sweep_layer *layer, size_t passed, int64_t now_ns)
{
    layer->intervals.count -= passed;
    if (!layer->intervals.count)
        return;
    struct gp_interval *items = layer->intervals.items;
    memmove(items, items + passed, layer->intervals.count * sizeof *items);
    items->start_ns = GP_MAX(items->start_ns, now_ns);
}

void gp_sweep_advance(struct gp_sweep *sweep, int64_t until_ns)
{
    size_t passed[GP_LAYER_COUNT] = {0};
    for (int i = 0; i < GP_LAYER_COUNT; i++)
        unite(&sweep->layers[i]);
    for (int64_t now_ns = sweep->first_ns, next_ns; now_ns < until_ns; now_ns = next_ns) {
        unsigned present = 0;
        next_ns = until_ns;
        for (int i = 0; i < GP_LAYER_COUNT; i++) {
            const struct gp_interval *items = sweep->layers[i].intervals.items;
            size_t count = sweep->layers[i].intervals.count;
            if (passed[i] == count)
                continue;
            bool inside = items[passed[i]].start_ns <= now_ns;
            present |= (unsigned)inside << i;
            next_ns = GP_MIN(next_ns, inside ? items[passed[i]].end_ns : items[passed[i]].start_ns);
        }
        if (present)
            sweep->time_ns[present] += next_ns - now_ns;
        for (int i = 0; i < GP_LAYER_COUNT; i++)
            passed[i] +=
                present >> i & 1 && sweep->layers[i].intervals.items[passed[i]].end_ns == next_ns;
    }
    for (int i = 0; i < GP_LAYER_COUNT; i++)
        forget(&sweep->layers[i], passed[i], until_ns);
}

void gp_sweep_free(struct gp_sweep *sweep)
{
    for (int i = 0; i < GP_LAYER_COUNT; i++)
        free(sweep->layers[i].intervals.items);
}

int64_t gp_sweep_time(const struct gp_sweep *sweep, unsigned with, unsigned without)
{
    int64_t total_ns = 0;
    for (unsigned present = 0; present < GP_COUNT(sweep->time_ns); present++)
        if ((present & with) == with && !(present & without))
            total_ns += sweep->time_ns[present];
    return total_ns;
}
