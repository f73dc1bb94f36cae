/* NVML, loaded at run time. Its interface is declared here, since the toolkit may lack nvml.h. */
#include <dlfcn.h>
#include <limits.h>
#include <math.h>

#include "agent/sensors/probes.h"

#define LIBRARY "libnvidia-ml.so.1"

enum {
    SUCCESS = 0,
    CLOCK_SM = 1,
    CLOCK_MEMORY = 2,
    FIELD_NVLINK_SENT = 138,
    FIELD_NVLINK_RECEIVED = 139,
    GPM_VERSION = 1,
    GPM_ROOM = 1024, /* NVML's own array grows with each release */
};

struct memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct field {
    unsigned id, scope;
    long long timestamp, latency;
    int type, result;
    unsigned long long value;
};

struct gpm_request {
    unsigned version, count;
    void *before, *after;
    struct {
        unsigned id;
        int result;
        double value;
        char *names[3];
    } metrics[GPM_ROOM];
};

static struct {
    int (*init)(void);
    const char *(*explain)(int);
    int (*version)(char *, unsigned);
    int (*find)(const char *, void **);
    int (*utilisation)(void *, unsigned[2]);
    int (*memory)(void *, struct memory *);
    int (*temperature)(void *, int, unsigned *);
    int (*clock)(void *, int, unsigned *);
    int (*max_clock)(void *, int, unsigned *);
    int (*power)(void *, unsigned *);
    int (*power_limit)(void *, unsigned *);
    int (*energy)(void *, unsigned long long *);
    int (*clock_events)(void *, unsigned long long *);
    int (*fields)(void *, int, struct field *);
    int (*gpm_support)(void *, unsigned[2]);
    int (*gpm_allocate)(void **);
    int (*gpm_free)(void *);
    int (*gpm_sample)(void *, void *);
    int (*gpm_get)(struct gpm_request *);
} nvml;

/* Of two names for one function, the later wins if the driver has it. */
static const struct {
    void *slot;
    const char *name;
} functions[] = {
    {&nvml.init, "nvmlInit_v2"},
    {&nvml.explain, "nvmlErrorString"},
    {&nvml.version, "nvmlSystemGetNVMLVersion"},
    {&nvml.find, "nvmlDeviceGetHandleByUUID"},
    {&nvml.utilisation, "nvmlDeviceGetUtilizationRates"},
    {&nvml.memory, "nvmlDeviceGetMemoryInfo_v2"},
    {&nvml.temperature, "nvmlDeviceGetTemperature"},
    {&nvml.clock, "nvmlDeviceGetClockInfo"},
    {&nvml.max_clock, "nvmlDeviceGetMaxClockInfo"},
    {&nvml.power, "nvmlDeviceGetPowerUsage"},
    {&nvml.power_limit, "nvmlDeviceGetEnforcedPowerLimit"},
    {&nvml.energy, "nvmlDeviceGetTotalEnergyConsumption"},
    {&nvml.clock_events, "nvmlDeviceGetCurrentClocksThrottleReasons"},
    {&nvml.clock_events, "nvmlDeviceGetCurrentClocksEventReasons"},
    {&nvml.fields, "nvmlDeviceGetFieldValues"},
    {&nvml.gpm_support, "nvmlGpmQueryDeviceSupport"},
    {&nvml.gpm_allocate, "nvmlGpmSampleAlloc"},
    {&nvml.gpm_free, "nvmlGpmSampleFree"},
    {&nvml.gpm_sample, "nvmlGpmSampleGet"},
    {&nvml.gpm_get, "nvmlGpmMetricsGet"},
};

#define CALL(function, ...) (nvml.function && nvml.function(__VA_ARGS__) == SUCCESS)

struct gp_nvml_gpu {
    void *handle;
    int64_t max_sm_clock;
    struct gpm_request *gpm; /* NULL before Hopper */
    bool has_sample;         /* in gpm->before */
};

const char *gp_nvml_load(void)
{
    static char *failure;
    static bool tried;
    if (tried)
        return failure;
    tried = true;
    void *library = dlopen(LIBRARY, RTLD_NOW);
    for (size_t i = 0; library && i < GP_COUNT(functions); i++) {
        void *found = dlsym(library, functions[i].name);
        if (found)
            *(void **)functions[i].slot = found;
    }
    if (!nvml.init || !nvml.explain || !nvml.find)
        return failure = gp_format("cannot load " LIBRARY);
    int result = nvml.init();
    return failure = result == SUCCESS ? NULL : gp_format("%s", nvml.explain(result));
}

static void free_gpm(struct gpm_request *gpm)
{
    if (gpm && gpm->before)
        nvml.gpm_free(gpm->before);
    if (gpm && gpm->after)
        nvml.gpm_free(gpm->after);
    free(gpm);
}

static struct gpm_request *make_gpm(void *handle)
{
    unsigned support[2] = {GPM_VERSION};
    if (!nvml.gpm_free || !CALL(gpm_support, handle, support) || !support[1])
        return NULL;
    struct gpm_request *gpm = gp_alloc(1, sizeof *gpm);
    if (CALL(gpm_allocate, &gpm->before) && CALL(gpm_allocate, &gpm->after))
        return gpm;
    free_gpm(gpm);
    return NULL;
}

struct gp_nvml_gpu *gp_nvml_open(const char *uuid, char **status)
{
    void *handle = NULL;
    const char *failure = gp_nvml_load();
    int result = failure ? SUCCESS : nvml.find(uuid, &handle);
    if (failure || result != SUCCESS) {
        *status =
            failure ? gp_format(GP_NVML_NONE " (%s)", failure)
                    : gp_format(GP_NVML_NONE " (it cannot find the GPU: %s)", nvml.explain(result));
        return NULL;
    }
    char version[80] = "";
    *status = gp_format("%s", CALL(version, version, sizeof version - 1) ? version : "unknown");
    struct gp_nvml_gpu *gpu = gp_alloc(1, sizeof *gpu);
    unsigned clock;
    gpu->handle = handle;
    gpu->max_sm_clock = CALL(max_clock, handle, CLOCK_SM, &clock) ? (int64_t)clock : -1;
    gpu->gpm = make_gpm(handle);
    return gpu;
}

void gp_nvml_close(struct gp_nvml_gpu *gpu)
{
    if (gpu)
        free_gpm(gpu->gpm);
    free(gpu);
}

static void read_gpm(struct gp_nvml_gpu *gpu, struct gp_reading *reading)
{
    static const struct {
        unsigned id;
        enum gp_sensor_id sensor;
        double factor;
    } wanted[] = {{2, GP_SENSOR_SM_ACTIVE, 10},
                  {5, GP_SENSOR_TENSOR_ACTIVE, 10},
                  {10, GP_SENSOR_DRAM_ACTIVE, 10},
                  {20, GP_SENSOR_PCIE_SENT, 1},
                  {21, GP_SENSOR_PCIE_RECEIVED, 1}};
    struct gpm_request *gpm = gpu->gpm;
    gpm->version = GPM_VERSION;
    gpm->count = GP_COUNT(wanted);
    for (size_t i = 0; i < GP_COUNT(wanted); i++)
        gpm->metrics[i].id = wanted[i].id;
    bool sampled = CALL(gpm_sample, gpu->handle, gpm->after);
    if (sampled && gpu->has_sample && CALL(gpm_get, gpm))
        for (size_t i = 0; i < GP_COUNT(wanted); i++)
            if (gpm->metrics[i].result == SUCCESS && fabs(gpm->metrics[i].value) < 1e12)
                gp_reading_set(reading, wanted[i].sensor,
                               llround(wanted[i].factor * gpm->metrics[i].value));
    void *spare = gpm->before;
    gpm->before = gpm->after;
    gpm->after = spare;
    gpu->has_sample = sampled;
}

/* GPM would give 0 for a GPU that has no links. */
static void read_nvlink(void *handle, struct gp_reading *reading)
{
    struct field both[] = {{.id = FIELD_NVLINK_SENT, .scope = UINT_MAX},
                           {.id = FIELD_NVLINK_RECEIVED, .scope = UINT_MAX}};
    if (!CALL(fields, handle, GP_COUNT(both), both) || both[0].result || both[1].result)
        return;
    gp_reading_set(reading, GP_SENSOR_NVLINK_SENT, (int64_t)both[0].value);
    gp_reading_set(reading, GP_SENSOR_NVLINK_RECEIVED, (int64_t)both[1].value);
}

void gp_nvml_read(struct gp_nvml_gpu *gpu, struct gp_reading *reading)
{
    void *handle = gpu->handle;
    unsigned value, rates[2];
    unsigned long long wide;
    struct memory memory = {.version = sizeof memory | 2U << 24};
    if (CALL(utilisation, handle, rates))
        gp_reading_set(reading, GP_SENSOR_UTILISATION, rates[0]);
    if (CALL(memory, handle, &memory)) {
        gp_reading_set(reading, GP_SENSOR_MEMORY_USED, llround((double)memory.used / 0x1p20));
        gp_reading_set(reading, GP_SENSOR_MEMORY_SIZE, llround((double)memory.total / 0x1p20));
    }
    if (CALL(temperature, handle, 0, &value))
        gp_reading_set(reading, GP_SENSOR_TEMPERATURE, value);
    if (CALL(power, handle, &value))
        gp_reading_set(reading, GP_SENSOR_POWER, value);
    if (CALL(power_limit, handle, &value))
        gp_reading_set(reading, GP_SENSOR_POWER_LIMIT, value);
    if (CALL(clock, handle, CLOCK_SM, &value))
        gp_reading_set(reading, GP_SENSOR_SM_CLOCK, value);
    if (CALL(clock, handle, CLOCK_MEMORY, &value))
        gp_reading_set(reading, GP_SENSOR_MEMORY_CLOCK, value);
    if (CALL(clock_events, handle, &wide))
        gp_reading_set(reading, GP_SENSOR_CLOCK_EVENTS, (int64_t)wide);
    if (CALL(energy, handle, &wide))
        gp_reading_set(reading, GP_SENSOR_ENERGY, (int64_t)wide);
    gp_reading_set(reading, GP_SENSOR_MAX_SM_CLOCK, gpu->max_sm_clock);
    read_nvlink(handle, reading);
    if (gpu->gpm)
        read_gpm(gpu, reading);
}
