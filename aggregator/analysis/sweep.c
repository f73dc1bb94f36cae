#include "aggregator/analysis/sweep.h"

#include <string.h>

#include "aggregator/analysis/scene/lane.h"

void gp_sweep_add_compute(struct gp_sweep *sweep, const struct gp_work *kernels, size_t count)
{
    gp_intervals *all = &sweep->layers[0].intervals;
    gp_sweep_add(sweep, GP_LAYER_COMPUTE, kernels->start_ns, kernels->end_ns);
    GP_RESERVE(*all, all->count + count);
    struct gp_interval *next = all->items + all->count;
    for (const struct gp_work *kernel = kernels + 1; kernel < kernels + count; kernel++) {
        *next = (struct gp_interval){kernel->start_ns, kernel->end_ns};
        next += kernel->end_ns > kernel->start_ns;
    }
    all->count = (size_t)(next - all->items);
    sweep->last_ns = GP_MAX(sweep->last_ns, kernels[count - 1].end_ns);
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

static void spend(struct gp_sweep *sweep, struct gp_layer_times *times, unsigned present,
                  int64_t start_ns, int64_t end_ns)
{
    if (!present || end_ns <= start_ns)
        return;
    times->ns[present] += end_ns - start_ns;
    if (sweep->lane)
        gp_lane_add(sweep->lane, present, start_ns, end_ns);
}

/* Compute has the most intervals by far, so it is swept alone while the other layers stay as they
 * are. */
static void sweep_compute(struct gp_sweep *sweep, struct gp_layer_times *times, unsigned others,
                          int64_t now_ns, int64_t until_ns)
{
    struct gp_sweep_layer *layer = &sweep->layers[0];
    if (!sweep->lane) { /* then the sums will do */
        struct gp_sweep_gauge gauge = {layer, layer->passed, 0};
        int64_t before_ns = gp_sweep_measure(&gauge, now_ns);
        int64_t computing_ns = gp_sweep_measure(&gauge, until_ns) - before_ns;
        times->ns[others | GP_LAYER_COMPUTE] += computing_ns;
        times->ns[others] += others ? until_ns - now_ns - computing_ns : 0;
        layer->passed = gauge.next;
        return;
    }
    for (const struct gp_interval *head; (head = head_of(layer)) && head->start_ns < until_ns;) {
        int64_t start_ns = GP_MAX(now_ns, head->start_ns);
        spend(sweep, times, others, now_ns, start_ns);
        now_ns = GP_MIN(head->end_ns, until_ns);
        spend(sweep, times, others | GP_LAYER_COMPUTE, start_ns, now_ns);
        if (head->end_ns > until_ns)
            break;
        layer->passed++;
    }
    spend(sweep, times, others, now_ns, until_ns);
}

struct gp_layer_times gp_sweep_advance(struct gp_sweep *sweep, int64_t until_ns)
{
    struct gp_layer_times times = {0};
    for (int i = 0; i < GP_LAYER_COUNT; i++)
        tidy(&sweep->layers[i]);
    for (int64_t now_ns = sweep->first_ns, next_ns; now_ns < until_ns; now_ns = next_ns) {
        unsigned others = 0;
        next_ns = until_ns;
        for (int i = 1; i < GP_LAYER_COUNT; i++) {
            const struct gp_interval *head = head_of(&sweep->layers[i]);
            if (!head)
                continue;
            bool inside = head->start_ns <= now_ns;
            others |= (unsigned)inside << i;
            next_ns = GP_MIN(next_ns, inside ? head->end_ns : head->start_ns);
        }
        sweep_compute(sweep, &times, others, now_ns, next_ns);
        for (int i = 1; i < GP_LAYER_COUNT; i++)
            sweep->layers[i].passed +=
                others >> i & 1 && head_of(&sweep->layers[i])->end_ns == next_ns;
    }
    for (int i = 0; i < GP_LAYER_COUNT; i++) {
        tidy(&sweep->layers[i]);
        struct gp_interval *head = head_of(&sweep->layers[i]);
        if (head)
            head->start_ns = GP_MAX(head->start_ns, until_ns);
    }
    return times;
}

struct gp_sweep_gauge gp_sweep_gauge(const struct gp_sweep *sweep, enum gp_layer layer)
{
    const struct gp_sweep_layer *own = &sweep->layers[__builtin_ctz(layer)];
    return (struct gp_sweep_gauge){own, own->passed, 0};
}

int64_t gp_sweep_measure(struct gp_sweep_gauge *gauge, int64_t until_ns)
{
    const gp_intervals *all = &gauge->layer->intervals;
    size_t next = gauge->next;
    int64_t total_ns = gauge->total_ns;
    for (; next < all->count && all->items[next].end_ns <= until_ns; next++)
        total_ns += all->items[next].end_ns - all->items[next].start_ns;
    *gauge = (struct gp_sweep_gauge){gauge->layer, next, total_ns};
    return total_ns + (next < all->count ? GP_MAX(0, until_ns - all->items[next].start_ns) : 0);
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

struct gp_breakdown gp_layer_times_break_down(const struct gp_layer_times *times, int64_t span_ns)
{
    const unsigned compute = GP_LAYER_COMPUTE, comm = GP_LAYER_COMMUNICATION;
    struct gp_breakdown b = {
        .span_ns = span_ns,
        .compute_ns = gp_layer_times_sum(times, compute, 0),
        .comm_ns = gp_layer_times_sum(times, comm, 0),
        .overlap_ns = gp_layer_times_sum(times, compute | comm, 0),
        .exposed_comm_ns = gp_layer_times_sum(times, comm, compute),
        .exposed_memory_ns = gp_layer_times_sum(times, GP_LAYER_MEMORY, compute | comm),
        .transferring_ns = gp_layer_times_sum(times, GP_LAYER_TRANSFER, 0),
        .hidden_transfer_ns = gp_layer_times_sum(times, GP_LAYER_TRANSFER | compute, 0),
    };
    b.idle_ns = b.span_ns - b.compute_ns - b.exposed_comm_ns - b.exposed_memory_ns;
    return b;
}
