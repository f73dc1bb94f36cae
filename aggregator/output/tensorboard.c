/* Each step's figures, as scalars in an event file of TensorBoard's. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "aggregator/analysis/profile.h"
#include "aggregator/output/export.h"
#include "aggregator/output/tensorboard.pb-c.h"
#include "proto/clock.h"

/* One name, so that a new export replaces the last. TensorBoard follows only the file whose name
 * sorts last, and that must stay the job's own. */
#define FILE_NAME "events.out.tfevents.0000000000.gpuprof"

enum {
    OVERLAP = GP_FIGURES,
    THROUGHPUT,
    SCALARS,
};

static const char *const names[SCALARS] = {
    [GP_FIGURE_TIME] = "step_time_ms",
    [GP_FIGURE_COMPUTE] = "compute_ms",
    [GP_FIGURE_COMM] = "comm_ms",
    [GP_FIGURE_EXPOSED_COMM] = "exposed_comm_ms",
    [GP_FIGURE_EXPOSED_MEMORY] = "exposed_memory_ms",
    [GP_FIGURE_IDLE] = "idle_ms",
    [GP_FIGURE_WAIT] = "wait_ms",
    [GP_FIGURE_TRANSFER] = "transfer_ms",
    [GP_FIGURE_CAUSED_WAIT] = "caused_wait_ms",
    [OVERLAP] = "overlap_pct",
    [THROUGHPUT] = "throughput_per_s",
};

struct log {
    FILE *out;
    gp_strings tags;
    int64_t work_per_step;
    gp_bytes buffer;
};

/* CRC-32C, masked as the format asks. */
static uint32_t checksum(const uint8_t *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    return (~crc >> 15 | ~crc << 17) + 0xa282ead8;
}

static void store(uint8_t *to, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)(value >> 8 * i);
}

static void put_checked(FILE *out, const uint8_t *data, size_t size)
{
    uint8_t sum[4];
    store(sum, checksum(data, size), sizeof sum);
    fwrite(data, 1, size, out);
    fwrite(sum, 1, sizeof sum, out);
}

static void put_event(struct log *log, const Tb__Event *event)
{
    uint8_t length[8];
    log->buffer.count = 0;
    gp_message_append(&log->buffer, &event->base);
    store(length, log->buffer.count, sizeof length);
    put_checked(log->out, length, sizeof length);
    put_checked(log->out, log->buffer.items, log->buffer.count);
}

static double value_of(const struct log *log, const struct gp_step_cell *cell, int scalar)
{
    double comm_ns = gp_step_cell_mean(cell, GP_FIGURE_COMM);
    if (scalar == OVERLAP)
        return 100 * (comm_ns - gp_step_cell_mean(cell, GP_FIGURE_EXPOSED_COMM)) / comm_ns;
    if (scalar == THROUGHPUT)
        return log->work_per_step ? (double)log->work_per_step * GP_SECOND /
                                        gp_step_cell_mean(cell, GP_FIGURE_TIME)
                                  : NAN;
    return gp_step_cell_mean(cell, (enum gp_figure)scalar) / GP_MS;
}

/* What is not known gets no point. Returns whether anything was. */
static bool put_step(struct log *log, const struct gp_step_cell *cell, Tb__Event event)
{
    Tb__Scalar scalars[SCALARS], *known[SCALARS];
    Tb__Summary summary = TB__SUMMARY__INIT;
    summary.scalars = known;
    for (int i = 0; i < SCALARS; i++) {
        tb__scalar__init(&scalars[i]);
        scalars[i].tag = log->tags.items[i];
        scalars[i].value = (float)value_of(log, cell, i);
        if (isfinite(scalars[i].value))
            known[summary.n_scalars++] = &scalars[i];
    }
    event.summary = &summary;
    if (summary.n_scalars)
        put_event(log, &event);
    return summary.n_scalars;
}

/* At the step's end, by the leading rank's wall clock as it was set at first. */
static double wall_time(const struct gp_cover *cover, size_t step)
{
    const struct gp_source *leader = &cover->run->sources.items[cover->steps.leader];
    int64_t end_ns = gp_cover_borrow_steps(cover, leader)->items[step].end_ns;
    int64_t ahead_ns = leader->wall.points.count ? leader->wall.points.items->offset_ns : 0;
    return (double)(end_ns + gp_clock_fit_offset(&leader->clock, end_ns) + ahead_ns) / GP_SECOND;
}

static void put_steps(FILE *out, struct gp_export *what, const struct gp_scene *scene)
{
    struct log log = {.out = out};
    for (int i = 0; i < SCALARS; i++)
        gp_strings_add(&log.tags, "gpuprof%s/%s", what->run->simulated ? "_simulated" : "",
                       names[i]);
    log.work_per_step = gp_run_find_work_per_step(what->run);
    Tb__Event event = TB__EVENT__INIT;
    event.wall_time = wall_time(what->cover, scene->first_step);
    event.file_version = "brain.Event:2";
    put_event(&log, &event);
    event.file_version = NULL;
    for (size_t i = 0; i < scene->step_count && !gp_destination_is_abandoned(); i++) {
        event.step = (int64_t)(scene->first_step + i + 1);
        event.wall_time = wall_time(what->cover, scene->first_step + i);
        what->records += put_step(&log, &scene->cells[i], event);
    }
    gp_strings_free(&log.tags);
    free(log.buffer.items);
}

static void gather(struct gp_export *what, struct gp_scene *scene)
{
    struct gp_profile profile;
    gp_profile_take(&profile, what->cover, 0, scene);
    gp_omissions_warn(&profile.omissions, what->run->imported, what->warnings);
    gp_ledger_warn(&profile.ledger, what->warnings);
    gp_profile_free(&profile);
}

bool gp_export_tensorboard(struct gp_export *what, struct gp_destination *to, struct gp_error *err)
{
    if (!what->steps->count)
        return gp_fail(err, "no steps were found in %s, so there are no curves to draw",
                       what->run->path);
    char *path = gp_format("%s%s", to->draft, to->is_folder ? "/" FILE_NAME : "");
    FILE *out = fopen(path, "we");
    free(path);
    if (!out)
        return gp_destination_fail(to, strerror(errno), err);
    struct gp_scene scene = {.pooled = what->shown};
    gather(what, &scene);
    put_steps(out, what, &scene);
    gp_scene_free(&scene);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed)
        return gp_destination_fail(to, strerror(errno), err);
    return what->records || gp_fail(err, "the chosen ranks have no figures in any of these steps");
}
