#include "proto/sensors.h"

#include <math.h>

#include "proto/clock.h"
#include "proto/frame.h"
#include "proto/record.h"
#include "proto/wire.h"

#define MIB 1048576.0

#define GPU(...)                                                                                   \
    {                                                                                              \
        GP_SUBJECT_GPU, __VA_ARGS__                                                                \
    }
#define PROCESS(...)                                                                               \
    {                                                                                              \
        GP_SUBJECT_PROCESS, __VA_ARGS__                                                            \
    }
#define PORT(...)                                                                                  \
    {                                                                                              \
        GP_SUBJECT_PORT, __VA_ARGS__                                                               \
    }

const struct gp_sensor gp_sensors[GP_SENSOR_COUNT] = {
    [GP_SENSOR_UTILISATION] = GPU(false, 1, "utilisation_pct", "utilisation", "%"),
    [GP_SENSOR_MEMORY_USED] = GPU(false, MIB, NULL, "memory used", "bytes"),
    [GP_SENSOR_MEMORY_SIZE] = GPU(false, MIB, "memory_size_bytes", NULL, NULL),
    [GP_SENSOR_TEMPERATURE] = GPU(false, 1, "temperature_c", "temperature", "Celsius"),
    [GP_SENSOR_POWER] = GPU(false, 1e-3, "power_w", "power", "W"),
    [GP_SENSOR_POWER_LIMIT] = GPU(false, 1e-3, "power_limit_w", NULL, NULL),
    [GP_SENSOR_ENERGY] = GPU(true, 1e-3, NULL, NULL, NULL),
    [GP_SENSOR_SM_CLOCK] = GPU(false, 1, "sm_clock_mhz", "SM clock", "MHz"),
    [GP_SENSOR_MAX_SM_CLOCK] = GPU(false, 1, "max_sm_clock_mhz", NULL, NULL),
    [GP_SENSOR_MEMORY_CLOCK] = GPU(false, 1, "memory_clock_mhz", "memory clock", "MHz"),
    [GP_SENSOR_CLOCK_EVENTS] = GPU(false, 100, "throttled_pct", "throttled", "%"),
    [GP_SENSOR_SM_ACTIVE] = GPU(false, 0.1, "sm_active_pct", "SM activity", "%"),
    [GP_SENSOR_TENSOR_ACTIVE] = GPU(false, 0.1, "tensor_active_pct", "tensor activity", "%"),
    [GP_SENSOR_DRAM_ACTIVE] = GPU(false, 0.1, "dram_active_pct", "DRAM activity", "%"),
    [GP_SENSOR_PCIE_SENT] = GPU(false, MIB / 1e9, "pcie_sent_gb_per_s", "PCIe sent", "GB/s"),
    [GP_SENSOR_PCIE_RECEIVED] =
        GPU(false, MIB / 1e9, "pcie_received_gb_per_s", "PCIe received", "GB/s"),
    [GP_SENSOR_NVLINK_SENT] = GPU(true, 1024e-9, "nvlink_sent_gb_per_s", "NVLink sent", "GB/s"),
    [GP_SENSOR_NVLINK_RECEIVED] =
        GPU(true, 1024e-9, "nvlink_received_gb_per_s", "NVLink received", "GB/s"),
    [GP_SENSOR_NUMA_NODE] = GPU(false, 1, "numa_node", NULL, NULL),

    [GP_SENSOR_CPU_TIME] = PROCESS(true, 1e-6, "cpu_cores", "CPU use", "cores"),
    [GP_SENSOR_HELPER_CPU_TIME] =
        PROCESS(true, 1e-6, "helper_cpu_cores", "helpers' CPU use", "cores"),
    [GP_SENSOR_RUN_DELAY] = PROCESS(true, 1e-4, "run_delay_pct", "run-queue delay", "%"),
    [GP_SENSOR_ALL_RUN_DELAY] = PROCESS(true, 1e-4, "all_run_delay_pct", NULL, NULL),
    [GP_SENSOR_CGROUP_THROTTLED] =
        PROCESS(true, 1e-4, "cgroup_throttled_pct", "cgroup throttling", "%"),
    [GP_SENSOR_READ] = PROCESS(true, 1, "read_bytes_per_s", "reads", "bytes/s"),
    [GP_SENSOR_WRITTEN] = PROCESS(true, 1, "written_bytes_per_s", "writes", "bytes/s"),
    [GP_SENSOR_STORAGE_READ] = PROCESS(true, 1, "storage_read_bytes_per_s", NULL, NULL),
    [GP_SENSOR_BLOCKED] = PROCESS(false, 100, "blocked_pct", NULL, NULL),
    [GP_SENSOR_HELPERS] = PROCESS(false, 1, NULL, NULL, NULL),

    [GP_SENSOR_PORT_KIND] = PORT(false, 1, NULL, NULL, NULL),
    [GP_SENSOR_PORT_RATE] = PORT(false, 1e-3, NULL, NULL, NULL),
    [GP_SENSOR_PORT_UP] = PORT(false, 100, "up_pct", NULL, NULL),
    [GP_SENSOR_PORT_SENT] = PORT(true, 1e-9, "sent_gb_per_s", "sent", "GB/s"),
    [GP_SENSOR_PORT_RECEIVED] = PORT(true, 1e-9, "received_gb_per_s", "received", "GB/s"),
    [GP_SENSOR_PORT_ERRORS] = PORT(true, 1, NULL, NULL, NULL),
};

const struct gp_throttle gp_throttles[GP_THROTTLE_COUNT] = {
    {0x4, "power cap"}, {0x8, "hardware slowdown"}, {0x10, "sync boost"},
    {0x20, "heat"},     {0x40, "overheating"},      {0x80, "power brake"},
};

static bool is_throttled(int64_t clock_events)
{
    for (size_t i = 0; i < GP_THROTTLE_COUNT; i++)
        if (clock_events & gp_throttles[i].bit)
            return true;
    return false;
}

void gp_reading_set(struct gp_reading *reading, enum gp_sensor_id id, int64_t value)
{
    uint64_t bit = UINT64_C(1) << id;
    reading->known = value < 0 ? reading->known & ~bit : reading->known | bit;
    reading->values[id] = value;
}

double gp_reading_figure(const struct gp_reading *reading, enum gp_sensor_id id)
{
    if (!gp_reading_has(reading, id))
        return NAN;
    int64_t value = reading->values[id];
    double seconds = (double)(reading->end_ns - reading->start_ns) / GP_SECOND;
    return (double)(id == GP_SENSOR_CLOCK_EVENTS ? is_throttled(value) : value) *
           gp_sensors[id].scale / (gp_sensors[id].is_total ? seconds : 1);
}

void gp_reading_pack(const struct gp_reading *reading, gp_bytes *packed)
{
    int64_t values[GP_SENSOR_COUNT];
    Gp__Reading one = GP__READING__INIT;
    one.start_ns = reading->start_ns;
    one.length_ns = reading->end_ns - reading->start_ns;
    one.subject = reading->subject;
    one.gpu = reading->gpu;
    one.port = gp_wire_text(reading->port);
    one.sensors = reading->known;
    one.values = values;
    for (enum gp_sensor_id id = 0; id < GP_SENSOR_COUNT; id++)
        if (gp_reading_has(reading, id))
            values[one.n_values++] = reading->values[id];
    Gp__Readings message = GP__READINGS__INIT;
    message.n_readings = 1;
    message.readings = (Gp__Reading *[]){&one};
    gp_message_append(packed, &message.base);
}

bool gp_reading_unpack(struct gp_reading *reading, const Gp__Reading *given)
{
    if (given->start_ns <= 0 || given->start_ns > GP_SANE_LIMIT || given->length_ns <= 0 ||
        given->length_ns > GP_SANE_LIMIT - given->start_ns || given->subject < GP_SUBJECT_GPU ||
        given->subject > GP_SUBJECT_PORT || given->port.len >= sizeof reading->port ||
        given->n_values != (size_t)__builtin_popcountll(given->sensors))
        return false;
    *reading = (struct gp_reading){given->start_ns, given->start_ns + given->length_ns,
                                   given->subject, .gpu = given->gpu};
    if (given->port.len)
        memcpy(reading->port, given->port.data, given->port.len);
    const int64_t *value = given->values;
    for (enum gp_sensor_id id = 0; id < GP_SENSOR_COUNT; id++)
        if (given->sensors >> id & 1) {
            if (gp_sensors[id].subject == reading->subject)
                gp_reading_set(reading, id, *value);
            value++;
        }
    return true;
}
