/* What agents sample beside the job. Enum values are stored in run folders: append, never renumber.
 */
#ifndef GP_PROTO_SENSORS_H
#define GP_PROTO_SENSORS_H

#include <string.h>

#include "proto/array.h"
#include "proto/gpuprof.pb-c.h"

enum gp_subject {
    GP_SUBJECT_GPU = 1,
    GP_SUBJECT_PROCESS, /* the traced one; its helpers are its descendants that are not traced */
    GP_SUBJECT_PORT,
};

/* A total's value is what it grew by in the reading's time. Any other is as it was at the end. */
enum gp_sensor_id {
    GP_SENSOR_UTILISATION,  /* percent */
    GP_SENSOR_MEMORY_USED,  /* MiB */
    GP_SENSOR_MEMORY_SIZE,  /* MiB */
    GP_SENSOR_TEMPERATURE,  /* degrees Celsius */
    GP_SENSOR_POWER,        /* mW */
    GP_SENSOR_POWER_LIMIT,  /* mW */
    GP_SENSOR_ENERGY,       /* a total of mJ */
    GP_SENSOR_SM_CLOCK,     /* MHz */
    GP_SENSOR_MAX_SM_CLOCK, /* MHz */
    GP_SENSOR_MEMORY_CLOCK, /* MHz */
    GP_SENSOR_CLOCK_EVENTS, /* NVML's bits; see gp_throttles */
    GP_SENSOR_SM_ACTIVE,    /* these three are tenths of a percent, over the reading's time */
    GP_SENSOR_TENSOR_ACTIVE,
    GP_SENSOR_DRAM_ACTIVE,
    GP_SENSOR_PCIE_SENT, /* these two are MiB/s, likewise */
    GP_SENSOR_PCIE_RECEIVED,
    GP_SENSOR_NVLINK_SENT, /* these two are totals of KiB */
    GP_SENSOR_NVLINK_RECEIVED,
    GP_SENSOR_NUMA_NODE,

    GP_SENSOR_CPU_TIME, /* these five are totals of microseconds */
    GP_SENSOR_HELPER_CPU_TIME,
    GP_SENSOR_RUN_DELAY,     /* of its first thread */
    GP_SENSOR_ALL_RUN_DELAY, /* of all its threads and its helpers' */
    GP_SENSOR_CGROUP_THROTTLED,
    GP_SENSOR_READ, /* these three are totals of bytes, with its helpers' */
    GP_SENSOR_WRITTEN,
    GP_SENSOR_STORAGE_READ,
    GP_SENSOR_BLOCKED, /* 1 if it or a helper is in uninterruptible sleep */
    GP_SENSOR_HELPERS,

    GP_SENSOR_PORT_KIND, /* enum gp_port_kind */
    GP_SENSOR_PORT_RATE, /* Mb/s */
    GP_SENSOR_PORT_UP,   /* 0 or 1 */
    GP_SENSOR_PORT_SENT, /* these two are totals of bytes */
    GP_SENSOR_PORT_RECEIVED,
    GP_SENSOR_PORT_ERRORS, /* a total */
    GP_SENSOR_COUNT,
};

enum gp_port_kind {
    GP_PORT_ETHERNET = 1,
    GP_PORT_INFINIBAND,
    GP_PORT_ROCE,
};

/* The names of a source's settings that come from its sampler. */
#define GP_SETTING_AFFINITY "CPU affinity"
#define GP_SETTING_NUMA "NUMA nodes"
#define GP_SETTING_NVML "NVML"

/* How NVML's setting begins, in place of a version, where it gives nothing. */
#define GP_NVML_NONE "none"

static inline bool gp_nvml_is_none(const char *setting)
{
    return setting && strncmp(setting, GP_NVML_NONE, strlen(GP_NVML_NONE)) == 0;
}

/* A sensor's figure is its value times `scale`, and for a total that much a second. */
struct gp_sensor {
    enum gp_subject subject;
    bool is_total;
    double scale;
    const char *key;          /* of its mean in the report's table; NULL if that has none */
    const char *title, *unit; /* of its curve; NULL if it has none */
};
extern const struct gp_sensor gp_sensors[GP_SENSOR_COUNT];

/* Whether its value is of all the reading's time. */
static inline bool gp_sensor_is_mean(enum gp_sensor_id id)
{
    return gp_sensors[id].is_total || (id >= GP_SENSOR_SM_ACTIVE && id <= GP_SENSOR_PCIE_RECEIVED);
}

/* The clock events that slow a busy GPU down. */
enum {
    GP_THROTTLE_COUNT = 6
};
extern const struct gp_throttle {
    int64_t bit;
    const char *cause;
} gp_throttles[GP_THROTTLE_COUNT];

/* One look at one subject. */
struct gp_reading {
    int64_t start_ns, end_ns; /* from the look before, on the raw clock */
    enum gp_subject subject;
    uint32_t gpu;  /* as the source numbers it */
    char port[80]; /* "eth0", "mlx5_0/1" */
    uint64_t known;
    int64_t values[GP_SENSOR_COUNT];
};

static inline bool gp_reading_has(const struct gp_reading *reading, enum gp_sensor_id id)
{
    return reading->known >> id & 1;
}

/* A value below 0 leaves the sensor unknown. */
void gp_reading_set(struct gp_reading *reading, enum gp_sensor_id id, int64_t value);

/* NaN if the reading lacks the sensor. */
double gp_reading_figure(const struct gp_reading *reading, enum gp_sensor_id id);

/* Appends it to a Readings message. */
void gp_reading_pack(const struct gp_reading *reading, gp_bytes *packed);

/* False if it is impossible. Sensors from a later release are passed over. */
bool gp_reading_unpack(struct gp_reading *reading, const Gp__Reading *given);

#endif
