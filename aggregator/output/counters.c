#include "aggregator/output/counters.h"

#include <inttypes.h>
#include <stdio.h>

#include "aggregator/timeline/levels.h"
#include "aggregator/timeline/readings.h"
#include "proto/clock.h"

/* Of the changes of memory in so long, only the highest and the last are given. */
#define BURST_NS GP_MS

struct burst {
    bool open;
    int64_t start_ns, reserved_bytes;
    struct gp_level highest, last;
};

struct visit {
    void (*give)(void *context, const struct gp_point *point);
    void *context;
    struct gp_map bursts; /* by device */
};

struct label {
    char text[32];
};

static struct label label_gpu(int64_t index)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "GPU %" PRId64, index);
    return label;
}

static void give_reading(void *context, const struct gp_reading *reading)
{
    const struct visit *visit = context;
    struct label gpu = label_gpu(reading->gpu);
    struct gp_point point = {"process", .group = "process"};
    if (reading->subject == GP_SUBJECT_GPU)
        point = (struct gp_point){gpu.text, .group = "GPU"};
    else if (reading->subject == GP_SUBJECT_PORT)
        point = (struct gp_point){reading->port, .group = "port"};
    for (enum gp_sensor_id id = 0; id < GP_SENSOR_COUNT; id++) {
        if (!gp_sensors[id].title || !gp_reading_has(reading, id))
            continue;
        point.title = gp_sensors[id].title;
        point.unit = gp_sensors[id].unit;
        point.at_ns = gp_sensor_is_mean(id) ? reading->start_ns : reading->end_ns;
        point.value = gp_reading_figure(reading, id);
        visit->give(visit->context, &point);
    }
}

static void give_bytes(const struct visit *visit, const struct gp_level *level, const char *title,
                       int64_t bytes)
{
    struct label gpu = label_gpu(level->device);
    visit->give(visit->context,
                &(struct gp_point){gpu.text, "GPU", title, "bytes", level->at_ns, (double)bytes});
}

static void close_burst(const struct visit *visit, struct burst *burst)
{
    const struct gp_level *last = &burst->last;
    const char *title = last->certainty == GP_LEVEL_RELATIVE ? "tensors, from the trace's start"
                        : last->kind == GP_MEMORY_TENSOR     ? "tensors"
                                                             : "allocated";
    if (burst->highest.bytes > last->bytes)
        give_bytes(visit, &burst->highest, title, burst->highest.bytes);
    give_bytes(visit, last, title, last->bytes);
    if (last->reserved_bytes >= 0 && last->reserved_bytes != burst->reserved_bytes)
        give_bytes(visit, last, "reserved", last->reserved_bytes);
    burst->reserved_bytes = last->reserved_bytes;
    burst->open = false;
}

static void add_level(void *context, const struct gp_level *level)
{
    struct visit *visit = context;
    if (level->certainty == GP_LEVEL_UNKNOWN)
        return;
    struct burst *burst =
        gp_map_get(&visit->bursts, &level->device, sizeof level->device, sizeof *burst);
    if (burst->open && level->at_ns - burst->start_ns >= BURST_NS)
        close_burst(visit, burst);
    if (!burst->open)
        burst->start_ns = level->at_ns;
    if (!burst->open || level->bytes > burst->highest.bytes)
        burst->highest = *level;
    burst->last = *level;
    burst->open = true;
}

void gp_counters_visit(const struct gp_source *source,
                       void (*visit)(void *context, const struct gp_point *point), void *context)
{
    struct visit own = {visit, .context = context};
    gp_readings_visit(source, give_reading, &own);
    gp_levels_visit(source, add_level, &own, NULL);
    for (struct burst *burst = gp_map_first(&own.bursts); burst; burst = gp_map_next(burst))
        close_burst(&own, burst);
    gp_map_clear(&own.bursts);
}

char *gp_point_name(const struct gp_point *point)
{
    return gp_format("%s %s (%s)", point->subject, point->title, point->unit);
}
