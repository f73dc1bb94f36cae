#include "aggregator/analysis/machine/survey.h"

#include <math.h>

#include "aggregator/analysis/profile.h"

/* NVML adds to its count of energy every 100 ms. */
#define SHORTEST_ENERGY_STEP_NS GP_SECOND

enum {
    MAX_SUBJECTS = 256 /* of one source */
};

/* It has no padding. */
struct subject {
    uint32_t kind, gpu;
    char port[sizeof((struct gp_reading *)0)->port];
};

/* One source's readings. */
struct visit {
    const struct gp_profile *profile;
    const struct gp_source *source;
    struct gp_map summaries; /* by subject */
    uint64_t invalid;
};

static const struct gp_figures *find(const struct gp_summary *summary, enum gp_sensor_id id)
{
    return summary && summary->sensors[id].weight_ns > 0 ? &summary->sensors[id] : NULL;
}

double gp_summary_mean(const struct gp_summary *summary, enum gp_sensor_id id)
{
    const struct gp_figures *figures = find(summary, id);
    return figures ? fmin(fmax(figures->sum / figures->weight_ns, figures->least), figures->most)
                   : NAN;
}

double gp_summary_least(const struct gp_summary *summary, enum gp_sensor_id id)
{
    return find(summary, id) ? summary->sensors[id].least : NAN;
}

double gp_summary_most(const struct gp_summary *summary, enum gp_sensor_id id)
{
    return find(summary, id) ? summary->sensors[id].most : NAN;
}

char *gp_summary_list_throttles(const struct gp_summary *summary)
{
    char *list = NULL;
    for (size_t i = 0; summary && i < GP_THROTTLE_COUNT; i++)
        if (summary->throttled_ns[i] > 0)
            gp_extend(&list, "%s%s", list ? ", " : "", gp_throttles[i].cause);
    return list;
}

static void add_figures(struct gp_figures *into, struct gp_figures more)
{
    if (!(more.weight_ns > 0) || isnan(more.sum))
        return;
    into->least = into->weight_ns > 0 ? fmin(into->least, more.least) : more.least;
    into->most = into->weight_ns > 0 ? fmax(into->most, more.most) : more.most;
    into->weight_ns += more.weight_ns;
    into->sum += more.sum;
}

static void merge(struct gp_summary *into, const struct gp_summary *from)
{
    for (size_t i = 0; i < GP_SENSOR_COUNT; i++)
        add_figures(&into->sensors[i], from->sensors[i]);
    for (size_t i = 0; i < GP_THROTTLE_COUNT; i++)
        into->throttled_ns[i] += from->throttled_ns[i];
}

static void share_out_energy(const struct visit *visit, const struct gp_reading *reading)
{
    const struct gp_profile *profile = visit->profile;
    double watts = gp_reading_figure(reading, GP_SENSOR_ENERGY);
    if (!profile->listed_count || !(watts < 1e6))
        return;
    const gp_intervals listed = {gp_cover_borrow_steps(profile->cover, visit->source)->items +
                                     profile->first_listed,
                                 .count = profile->listed_count};
    for (size_t i = gp_intervals_seek(&listed, reading->start_ns);
         i < listed.count && listed.items[i].start_ns < reading->end_ns; i++) {
        int64_t ns = GP_MIN(listed.items[i].end_ns, reading->end_ns) -
                     GP_MAX(listed.items[i].start_ns, reading->start_ns);
        profile->survey.steps[i].sampled_ns += ns;
        profile->survey.steps[i].microjoules += llround(watts * (double)ns / 1000);
    }
}

static void add_reading(void *context, const struct gp_reading *reading)
{
    struct visit *visit = context;
    struct gp_interval extent = visit->profile->survey.extent;
    struct subject subject = {reading->subject, .gpu = reading->gpu};
    snprintf(subject.port, sizeof subject.port, "%s", reading->port);
    share_out_energy(visit, reading);
    int64_t start_ns = GP_MAX(reading->start_ns, extent.start_ns),
            end_ns = GP_MIN(reading->end_ns, extent.end_ns);
    const gp_intervals *covered = gp_cover_borrow(visit->profile->cover, visit->source);
    double weight_ns =
        start_ns < end_ns ? (double)gp_intervals_measure(covered, start_ns, end_ns) : 0;
    if (!(weight_ns > 0))
        return;
    if (gp_map_count(&visit->summaries) >= MAX_SUBJECTS &&
        !gp_map_find(&visit->summaries, &subject, sizeof subject)) {
        visit->invalid++;
        return;
    }
    struct gp_summary *summary =
        gp_map_get(&visit->summaries, &subject, sizeof subject, sizeof *summary);
    for (enum gp_sensor_id id = 0; id < GP_SENSOR_COUNT; id++) {
        double figure = gp_reading_figure(reading, id);
        add_figures(&summary->sensors[id],
                    (struct gp_figures){weight_ns, figure * weight_ns, figure, figure});
    }
    for (size_t i = 0; gp_reading_has(reading, GP_SENSOR_CLOCK_EVENTS) && i < GP_THROTTLE_COUNT;
         i++)
        if (reading->values[GP_SENSOR_CLOCK_EVENTS] & gp_throttles[i].bit)
            summary->throttled_ns[i] += weight_ns;
}

static struct gp_surveyed_gpu *find_gpu(const struct gp_survey *survey,
                                        const struct gp_source *source, uint32_t index)
{
    const struct gp_device *device = gp_source_borrow_device(source, index);
    return device && device->uuid ? gp_map_find(&survey->gpus, device->uuid, strlen(device->uuid))
                                  : NULL;
}

const struct gp_summary *gp_survey_borrow_gpu(const struct gp_survey *survey,
                                              const struct gp_source *source, uint32_t device)
{
    const struct gp_surveyed_gpu *gpu = find_gpu(survey, source, device);
    return gpu ? &gpu->summary : NULL;
}

static void list_gpus(struct gp_survey *survey, const struct gp_source *source)
{
    GP_EACH (device, source->devices) {
        if (!device->uuid)
            continue;
        struct gp_surveyed_gpu *gpu =
            gp_map_get(&survey->gpus, device->uuid, strlen(device->uuid), sizeof *gpu);
        if (!gpu->users++) {
            gpu->source = source;
            gpu->device = device;
        }
        gpu->nvml = gpu->nvml ? gpu->nvml : gp_source_borrow_setting(source, GP_SETTING_NVML);
    }
}

static struct gp_summary *port_of(struct gp_survey *survey, const char *host, const char *name)
{
    char *key = gp_format("%s\n%s", host ? host : "", name);
    struct gp_surveyed_port *port = gp_map_get(&survey->ports, key, strlen(key), sizeof *port);
    free(key);
    port->host = host;
    snprintf(port->name, sizeof port->name, "%s", name);
    return &port->summary;
}

static void read_sensors(void *profile, const struct gp_source *source, struct gp_parcel *result)
{
    struct visit visit = {profile, .source = source};
    uint64_t invalid = gp_readings_visit(source, add_reading, &visit);
    size_t count = gp_map_count(&visit.summaries);
    invalid += visit.invalid;
    GP_CARRY(result, invalid);
    GP_CARRY(result, count);
    for (struct gp_summary *own = gp_map_first(&visit.summaries); own; own = gp_map_next(own)) {
        struct subject subject = *(const struct subject *)gp_map_borrow_key(own);
        GP_CARRY(result, subject);
        GP_CARRY(result, *own);
    }
    gp_map_clear(&visit.summaries);
}

static void add_source(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    struct gp_profile *profile = context;
    struct gp_survey *survey = &profile->survey;
    size_t count = 0;
    gp_parcel_carry_sums(result, &survey->invalid_readings, sizeof survey->invalid_readings);
    for (GP_CARRY(result, count); count; count--) {
        struct subject subject;
        struct gp_summary own;
        GP_CARRY(result, subject);
        GP_CARRY(result, own);
        struct gp_surveyed_gpu *gpu = find_gpu(survey, source, subject.gpu);
        if (subject.kind == GP_SUBJECT_PROCESS)
            merge(&survey->processes[source - profile->run->sources.items], &own);
        else if (subject.kind == GP_SUBJECT_PORT)
            merge(port_of(survey, source->host, subject.port), &own);
        else if (gpu)
            merge(&gpu->summary, &own);
    }
}

static void carry_energy(void *context, size_t member, struct gp_parcel *parcel)
{
    (void)member;
    const struct gp_profile *profile = context;
    gp_parcel_carry_sums(parcel, profile->survey.steps,
                         profile->listed_count * sizeof *profile->survey.steps);
}

void gp_survey_take(struct gp_profile *profile)
{
    const struct gp_run *run = profile->run;
    struct gp_survey *survey = &profile->survey;
    survey->processes = gp_alloc(run->sources.count, sizeof *survey->processes);
    survey->steps = gp_alloc(profile->listed_count, sizeof *survey->steps);
    survey->extent = (struct gp_interval){INT64_MAX, INT64_MIN};
    GP_EACH (worker, profile->peers)
        gp_interval_widen(&survey->extent, (*worker)->extent);
    gp_team_announce(run->team, &survey->extent, sizeof survey->extent);
    GP_EACH (source, run->sources)
        list_gpus(survey, source);
    gp_run_share_out(run, read_sensors, add_source, profile, false);
    gp_team_gather(run->team, carry_energy, profile);
    gp_survey_take_memory(profile);
}

double gp_survey_step_energy(const struct gp_survey *survey, size_t listed, int64_t time_ns)
{
    const struct gp_step_energy *step = &survey->steps[listed];
    double wanted_ns = (double)time_ns * (double)gp_map_count(&survey->gpus);
    if (time_ns < SHORTEST_ENERGY_STEP_NS || !((double)step->sampled_ns > 0.9 * wanted_ns))
        return NAN;
    return (double)step->microjoules / 1e6 * wanted_ns / (double)step->sampled_ns;
}

void gp_survey_free(struct gp_survey *survey)
{
    gp_map_clear(&survey->gpus);
    gp_map_clear(&survey->ports);
    free(survey->processes);
    free(survey->holdings.items);
    free(survey->steps);
}
