#include "aggregator/analysis/worker.h"

#include "aggregator/analysis/scene/lane.h"

/* A wait counts whole or not at all, so the edges of what is covered leave such a part over. */
enum {
    CRUMB = 1000
};

static void add_to_step(struct gp_step_totals *totals, const struct gp_layer_times *times)
{
    struct gp_breakdown b = gp_layer_times_break_down(times, 0);
    totals->compute_ns += b.compute_ns;
    totals->comm_ns += b.comm_ns;
    totals->exposed_comm_ns += b.exposed_comm_ns;
    totals->exposed_memory_ns += b.exposed_memory_ns;
}

static void count_meeting(struct gp_worker *worker, const struct gp_attendance *attendance)
{
    int64_t waited_until_ns = gp_attendance_waited_until(attendance);
    worker->meetings++;
    worker->wait_ns += waited_until_ns - attendance->start_ns;
    worker->transfer_ns += attendance->end_ns - waited_until_ns;
    worker->times_last += attendance->kept_waiting;
    worker->caused_wait_ns += attendance->caused_ns;
}

void gp_worker_attend(struct gp_worker *worker)
{
    struct gp_sweep_gauge compute = gp_sweep_gauge(&worker->sweep, GP_LAYER_COMPUTE);
    GP_EACH (one, worker->attendances) {
        one->computed_ns = worker->swept_compute_ns + gp_sweep_measure(&compute, one->all_here_ns);
        if (one->covered && one->counts)
            count_meeting(worker, one);
        if (one->in_breakdown)
            gp_sweep_add(&worker->sweep, GP_LAYER_TRANSFER, gp_attendance_waited_until(one),
                         one->end_ns);
        if (one->node != GP_NO_NODE) {
            struct gp_node *fork = &worker->track.nodes.items[one->node];
            fork->meeting = one->meeting;
            fork->transfer_ns = GP_MAX(-1, one->end_ns - one->all_here_ns);
        }
        if (worker->sweep.lane)
            gp_lane_attend(worker->sweep.lane, one);
    }
}

void gp_worker_advance(struct gp_worker *worker, int64_t until_ns)
{
    for (int64_t next_ns; worker->swept_ns < until_ns; worker->swept_ns = next_ns) {
        next_ns = until_ns;
        bool covered = gp_intervals_clip(worker->covered, worker->swept_ns, &next_ns);
        const struct gp_interval *step =
            gp_intervals_clip(&worker->steps, worker->swept_ns, &next_ns);
        struct gp_layer_times times = gp_sweep_advance(&worker->sweep, next_ns);
        worker->swept_compute_ns += gp_layer_times_sum(&times, GP_LAYER_COMPUTE, 0);
        if (covered)
            gp_layer_times_add(&worker->times, &times);
        if (step)
            add_to_step(&worker->step_totals[step - worker->steps.items], &times);
    }
}

void gp_worker_finish(struct gp_worker *worker, bool in_steps)
{
    const struct gp_source *source = worker->source;
    gp_company_finish(&worker->company);
    if (!worker->sweep.used)
        return;
    gp_worker_advance(worker, worker->sweep.last_ns);
    struct gp_interval worked = {worker->sweep.first_ns, worker->sweep.last_ns}, lived = worked;
    if (worker->is_gpu && gp_source_is_complete(source))
        lived = (struct gp_interval){
            GP_MIN(worked.start_ns, gp_source_correct(source, source->start_ns)),
            GP_MAX(worked.end_ns, gp_source_correct(source, source->last_ns))};
    worker->extent = in_steps ? lived : worked;
    if (source->digest && !gp_intervals_measure(worker->covered, lived.start_ns, lived.end_ns))
        worker->sweep.used = false; /* its excerpt ends before those of the others begin */
    if (worker->sweep.lane)
        gp_lane_finish(worker->sweep.lane, lived);
    GP_EACH (step, worker->steps) {
        struct gp_step_totals *totals = &worker->step_totals[step - worker->steps.items];
        int64_t span_ns =
            GP_MIN(step->end_ns, lived.end_ns) - GP_MAX(step->start_ns, lived.start_ns);
        totals->workers += span_ns > 0;
        totals->span_ns += GP_MAX(0, span_ns);
    }
}

void gp_worker_free(struct gp_worker *worker)
{
    gp_sweep_free(&worker->sweep);
    gp_map_clear(&worker->lateness.partings);
    gp_track_free(&worker->track);
    free(worker->cycles.items);
    free(worker->attendances.items);
}

struct gp_breakdown gp_worker_breakdown(const struct gp_worker *worker)
{
    struct gp_interval extent = worker->extent;
    const gp_intervals *counted = worker->cycles.count ? &worker->cycles : worker->covered;
    struct gp_breakdown b = gp_layer_times_break_down(
        &worker->times, gp_intervals_measure(counted, extent.start_ns, extent.end_ns));
    b.exposed_transfer_ns = GP_MIN(b.transferring_ns - b.hidden_transfer_ns, b.exposed_comm_ns);
    b.exposed_wait_ns =
        GP_MIN(worker->lateness.exposed_wait_ns, b.exposed_comm_ns - b.exposed_transfer_ns);
    if (b.exposed_comm_ns - b.exposed_transfer_ns - b.exposed_wait_ns < b.exposed_comm_ns / CRUMB)
        b.exposed_wait_ns = b.exposed_comm_ns - b.exposed_transfer_ns;
    b.exposed_unmatched_ns = b.exposed_comm_ns - b.exposed_transfer_ns - b.exposed_wait_ns;
    b.gaps_ns = GP_MIN(worker->gaps_ns, b.idle_ns);
    b.stalls_ns = b.idle_ns - b.gaps_ns;
    return b;
}
