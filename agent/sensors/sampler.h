/* Samples the traced processes, their GPUs and the host's ports, on a thread of its own. Of a job's
 * agents only one samples each GPU, and one the ports. All of these accept NULL for no sampler. */
#ifndef GP_SENSORS_SAMPLER_H
#define GP_SENSORS_SAMPLER_H

#include <sys/types.h>

#include "agent/ring.h"
#include "proto/sensors.h"

struct gp_sampler_settings {
    int64_t
        period_ns; /* for GPUs; processes take twice as long, and ports four times. 0 for none */
    uint64_t job;  /* the same for all its agents on this host */
    bool without_nvml;
};

/* A reading, or else a setting, for this process's source. */
struct gp_sample {
    pid_t pid;
    struct gp_reading reading;
    const char *setting;
    char *value;
};
typedef GP_ARRAY(struct gp_sample) gp_samples;

struct gp_sampler;

/* NULL if it is off, or cannot start. It is never stopped, since its thread may be stuck in a
 * driver: the process ends with _exit(). */
struct gp_sampler *gp_sampler_start(const struct gp_sampler_settings *settings);

void gp_sampler_watch(struct gp_sampler *sampler, pid_t pid);
void gp_sampler_watch_gpu(struct gp_sampler *sampler, pid_t pid, uint32_t index,
                          const struct gp_ring_device *device);
void gp_sampler_forget(struct gp_sampler *sampler, pid_t pid);

/* What has come since the last call. The caller frees the array, and each value. */
gp_samples gp_sampler_take(struct gp_sampler *sampler);

#endif
