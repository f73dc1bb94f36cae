/* A stand-in for NVML, whose GPU draws 400 W. It notes each GPU that is asked for in the file
 * $SEAM_NVML_LOG. $SEAM_NVML may make it "old", "slow", "refusing", "stuck" or "crashing". */
#include <signal.h>
#include <unistd.h>

#include "proto/clock.h"

enum {
    NOT_SUPPORTED = 3
};

static bool is(const char *mode)
{
    const char *own = getenv("SEAM_NVML");
    return own && strcmp(own, mode) == 0;
}

int nvmlInit_v2(void)
{
    if (is("crashing"))
        raise(SIGKILL);
    while (is("stuck"))
        pause();
    return is("refusing") ? 18 : 0;
}

const char *nvmlErrorString(int result)
{
    return result ? "Driver/library version mismatch" : "Success";
}

int nvmlSystemGetNVMLVersion(char *out, unsigned size)
{
    return snprintf(out, size, "simulated") < 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **handle)
{
    const char *path = getenv("SEAM_NVML_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s\n", uuid);
        fclose(log);
    }
    *handle = handle;
    return 0;
}

#define GIVES(name, type, value)                                                                   \
    int name(__attribute__((unused)) void *gpu, type *out)                                         \
    {                                                                                              \
        *out = value;                                                                              \
        return 0;                                                                                  \
    }
#define GIVES_OF(name, value)                                                                      \
    int name(__attribute__((unused)) void *gpu, int which, unsigned *out)                          \
    {                                                                                              \
        *out = value;                                                                              \
        return 0;                                                                                  \
    }

GIVES(nvmlDeviceGetUtilizationRates, unsigned, 90)
GIVES(nvmlDeviceGetPowerUsage, unsigned, 400000)
GIVES(nvmlDeviceGetEnforcedPowerLimit, unsigned, 700000)
GIVES(nvmlDeviceGetTotalEnergyConsumption, uint64_t, (uint64_t)gp_clock_now() / 2500)
GIVES(nvmlDeviceGetCurrentClocksThrottleReasons, uint64_t, is("slow") ? 0x21 : 0x1)
GIVES_OF(nvmlDeviceGetTemperature, which ? 0 : 55)
GIVES_OF(nvmlDeviceGetClockInfo, which == 2 ? 2619 : is("slow") ? 990 : 1980)
GIVES_OF(nvmlDeviceGetMaxClockInfo, which == 2 ? 2619 : 1980)

/* The rest go by offsets, which are those of NVML 13's header. */

int nvmlDeviceGetMemoryInfo_v2(__attribute__((unused)) void *gpu, uint64_t *memory)
{
    memory[1] = UINT64_C(80) << 30;
    memory[4] = UINT64_C(3) << 30;
    return (uint32_t)memory[0] != (40 | 2 << 24);
}

int nvmlDeviceGetFieldValues(__attribute__((unused)) void *gpu, int count, char *fields)
{
    for (char *field = fields; field < fields + 40 * count; field += 40) {
        uint32_t *words = (uint32_t *)field;
        words[7] = is("old") && words[1] == UINT32_MAX ? 0 : NOT_SUPPORTED;
        *(int64_t *)(field + 32) = gp_clock_now() / 1024 * (words[0] == 138 ? 2 : 1);
    }
    return 0;
}

int nvmlGpmQueryDeviceSupport(__attribute__((unused)) void *gpu, unsigned *support)
{
    support[1] = !is("old");
    return support[0] != 1;
}

int nvmlGpmSampleAlloc(void **sample)
{
    return !(*sample = malloc(1));
}

int nvmlGpmSampleFree(void *sample)
{
    free(sample);
    return 0;
}

int nvmlGpmSampleGet(void *gpu, void *sample)
{
    return !gpu || !sample;
}

/* Each metric's value is its id, and a half. */
int nvmlGpmMetricsGet(char *request)
{
    for (uint32_t i = 0; i < ((uint32_t *)request)[1]; i++) {
        char *metric = request + 24 + 40 * i;
        ((uint32_t *)metric)[1] = 0;
        *(double *)(metric + 8) = *(uint32_t *)metric + 0.5;
    }
    return *(uint32_t *)request != 1;
}
