/* What the sensors read, and what memory was allocated, in the time that is covered. */
#ifndef GP_MACHINE_SURVEY_H
#define GP_MACHINE_SURVEY_H

#include "aggregator/timeline/levels.h"
#include "aggregator/timeline/readings.h"

struct gp_profile;

/* Of one subject's figures, each weighted by its time. Two agents that read it at once change
 * nothing. All zeroes is empty. */
struct gp_summary {
    struct gp_figures {
        double weight_ns, sum, least, most;
    } sensors[GP_SENSOR_COUNT];
    double throttled_ns[GP_THROTTLE_COUNT];
};

/* NaN if it was never read. These accept NULL. */
double gp_summary_mean(const struct gp_summary *summary, enum gp_sensor_id id);
double gp_summary_least(const struct gp_summary *summary, enum gp_sensor_id id);
double gp_summary_most(const struct gp_summary *summary, enum gp_sensor_id id);

/* As "power cap, heat", which the caller frees; NULL if there are none. */
char *gp_summary_list_throttles(const struct gp_summary *summary);

struct gp_surveyed_gpu {
    const struct gp_source *source; /* the first that uses it */
    const struct gp_device *device;
    int64_t users;
    const char *nvml; /* as its sampler's setting has it, or NULL */
    struct gp_summary summary;
};

struct gp_surveyed_port {
    const char *host;
    char name[sizeof((struct gp_reading *)0)->port];
    struct gp_summary summary;
};

/* One source's memory on one GPU. */
struct gp_holding {
    const struct gp_source *source;
    struct gp_level last;
    int64_t peak_bytes, covered_peak_bytes, lowest_bytes, peak_reserved_bytes;
    int64_t allocations, frees;

    /* The driver's, in the covered steps after warm-up. */
    int64_t steps, allocating_steps, last_step;
    int64_t steady_allocations, steady_allocated_bytes, steady_freed_bytes;
};

struct gp_step_energy {
    _Atomic int64_t microjoules, sampled_ns; /* over all GPUs */
};

struct gp_survey {
    struct gp_map gpus;           /* by UUID */
    struct gp_map ports;          /* by host and name */
    struct gp_summary *processes; /* by source */
    GP_ARRAY(struct gp_holding) holdings;
    struct gp_step_energy *steps; /* as the profile lists them */
    struct gp_interval extent;    /* of the work that is covered */
    uint64_t invalid_readings;
};

/* survey.c. The leader's profile has chosen its peers. */
void gp_survey_take(struct gp_profile *profile);
void gp_survey_free(struct gp_survey *survey);

/* NULL if the GPU has no UUID. */
const struct gp_summary *gp_survey_borrow_gpu(const struct gp_survey *survey,
                                              const struct gp_source *source, uint32_t device);

/* The energy of all GPUs in a listed step, in joules; NaN if the readings are too coarse for it. */
double gp_survey_step_energy(const struct gp_survey *survey, size_t listed, int64_t time_ns);

/* memory.c */
void gp_survey_take_memory(struct gp_profile *profile);

#endif
