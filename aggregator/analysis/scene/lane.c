#include "aggregator/analysis/scene/lane.h"

#include <math.h>
#include <string.h>

/* A collective that is still not whole after so many later ones is drawn as unmatched. */
#define PATIENCE ((size_t)128)

double gp_step_cell_mean(const struct gp_step_cell *cell, enum gp_figure figure)
{
    bool unmatched = figure >= GP_FIGURE_WAIT && !cell->meetings && cell->ns[GP_FIGURE_COMM];
    return cell->steps && !unmatched ? (double)cell->ns[figure] / (double)cell->steps : NAN;
}

static void paint(struct gp_lane *lane, enum gp_state state, int64_t start_ns, int64_t end_ns)
{
    GP_EACH (strip, lane->strips) {
        int64_t now_ns = GP_MAX(start_ns - strip->start_ns, 0);
        int64_t until_ns =
            GP_MIN(end_ns - strip->start_ns, strip->bin_ns * (int64_t)strip->bin_count);
        while (now_ns < until_ns) {
            int64_t bin = now_ns / strip->bin_ns;
            int64_t next_ns = GP_MIN(until_ns, (bin + 1) * strip->bin_ns);
            lane->bins[strip->first_bin + (size_t)bin].ns[state] += next_ns - now_ns;
            now_ns = next_ns;
        }
    }
}

static void drop_first(gp_intervals *set, size_t count)
{
    set->count -= count;
    if (count)
        memmove(set->items, set->items + count, set->count * sizeof *set->items);
}

static void paint_undecided(struct gp_lane *lane, struct gp_interval part)
{
    const gp_intervals *waits = &lane->waits;
    int64_t now_ns = part.start_ns;
    for (size_t i = gp_intervals_seek(waits, now_ns);
         i < waits->count && waits->items[i].start_ns < part.end_ns; i++) {
        int64_t from_ns = GP_MAX(now_ns, waits->items[i].start_ns);
        paint(lane, GP_STATE_UNMATCHED, now_ns, from_ns);
        now_ns = GP_MIN(part.end_ns, waits->items[i].end_ns);
        paint(lane, GP_STATE_WAIT, from_ns, now_ns);
    }
    paint(lane, GP_STATE_UNMATCHED, now_ns, part.end_ns);
}

/* Paints the oldest so many. */
static void decide(struct gp_lane *lane, size_t count)
{
    if (!count)
        return;
    gp_intervals_unite(&lane->waits);
    for (size_t i = 0; i < count; i++)
        paint_undecided(lane, lane->undecided.items[i]);
    drop_first(&lane->waits,
               gp_intervals_seek(&lane->waits, lane->undecided.items[count - 1].end_ns));
    drop_first(&lane->undecided, count);
}

static void add_to_strips(struct gp_lane *lane, unsigned layers, int64_t start_ns, int64_t end_ns)
{
    if (layers & (GP_LAYER_COMPUTE | GP_LAYER_MEMORY))
        paint(lane, layers & GP_LAYER_COMPUTE ? GP_STATE_COMPUTE : GP_STATE_COPY, start_ns, end_ns);
    if (layers & GP_LAYER_TRANSFER)
        paint(lane, GP_STATE_TRANSFER, start_ns, end_ns);
    else if (layers & GP_LAYER_COMMUNICATION)
        gp_intervals_append(&lane->undecided, (struct gp_interval){start_ns, end_ns});
    if (lane->undecided.count == 2 * PATIENCE)
        decide(lane, PATIENCE);
}

static void close_step(struct gp_lane *lane)
{
    struct gp_breakdown b = gp_layer_times_break_down(&lane->in_step, 0);
    _Atomic int64_t *ns = lane->cells[lane->step++ / lane->steps_per_cell].ns;
    ns[GP_FIGURE_COMPUTE] += b.compute_ns;
    ns[GP_FIGURE_COMM] += b.comm_ns;
    ns[GP_FIGURE_EXPOSED_COMM] += b.exposed_comm_ns;
    ns[GP_FIGURE_EXPOSED_MEMORY] += b.exposed_memory_ns;
    ns[GP_FIGURE_IDLE] += b.idle_ns; /* less than 0: the step's time is added apart */
    lane->in_step = (struct gp_layer_times){0};
}

void gp_lane_add(struct gp_lane *lane, unsigned layers, int64_t start_ns, int64_t end_ns)
{
    if (lane->strips.count)
        add_to_strips(lane, layers, start_ns, end_ns);
    for (; lane->step < lane->steps.count; close_step(lane)) {
        struct gp_interval step = lane->steps.items[lane->step];
        int64_t shared_ns = GP_MIN(end_ns, step.end_ns) - GP_MAX(start_ns, step.start_ns);
        lane->in_step.ns[layers] += GP_MAX(shared_ns, 0);
        if (end_ns <= step.end_ns)
            break;
    }
}

/* It counts in the step in which the worker arrived. */
void gp_lane_attend(struct gp_lane *lane, const struct gp_attendance *attendance)
{
    struct gp_interval wait = {attendance->start_ns, gp_attendance_waited_until(attendance)};
    if (lane->strips.count && attendance->in_breakdown && wait.end_ns > wait.start_ns)
        GP_PUSH(lane->waits) = wait;
    const struct gp_interval *step = gp_intervals_find(&lane->steps, wait.start_ns);
    if (!step || !attendance->counts)
        return;
    struct gp_step_cell *cell =
        &lane->cells[(size_t)(step - lane->steps.items) / lane->steps_per_cell];
    cell->meetings++;
    cell->ns[GP_FIGURE_WAIT] += wait.end_ns - wait.start_ns;
    cell->ns[GP_FIGURE_TRANSFER] += attendance->end_ns - wait.end_ns;
    cell->ns[GP_FIGURE_CAUSED_WAIT] += attendance->caused_ns;
}

void gp_lane_finish(struct gp_lane *lane, struct gp_interval lived)
{
    lane->lived = lived;
    decide(lane, lane->undecided.count);
    if (lane->step < lane->steps.count)
        close_step(lane);
    for (size_t i = 0; i < lane->steps.count; i++) {
        struct gp_interval step = lane->steps.items[i];
        struct gp_step_cell *cell = &lane->cells[i / lane->steps_per_cell];
        int64_t span_ns = GP_MIN(step.end_ns, lived.end_ns) - GP_MAX(step.start_ns, lived.start_ns);
        if (span_ns <= 0)
            continue;
        cell->steps++;
        cell->ns[GP_FIGURE_TIME] += step.end_ns - step.start_ns;
        cell->ns[GP_FIGURE_IDLE] += span_ns;
    }
}

void gp_lane_carry(struct gp_parcel *parcel, struct gp_lane *lane)
{
    size_t cells = lane->steps.count ? (lane->steps.count - 1) / lane->steps_per_cell + 1 : 0;
    GP_CARRY(parcel, lane->lived);
    gp_parcel_carry(parcel, lane->cells, cells * sizeof *lane->cells);
    GP_EACH (strip, lane->strips)
        gp_parcel_carry(parcel, lane->bins + strip->first_bin,
                        strip->bin_count * sizeof *lane->bins);
}

void gp_lane_free(struct gp_lane *lane)
{
    free(lane->undecided.items);
    free(lane->waits.items);
}
