/* A stand-in for the CUDA driver as the doctor meets it. $SIMULATED_DRIVER names a fault. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is(const char *fault)
{
    const char *chosen = getenv("SIMULATED_DRIVER");
    return chosen && strcmp(chosen, fault) == 0;
}

int cuInit(unsigned flags)
{
    (void)flags;
    if (is("crashes"))
        abort();
    if (is("mismatched") || is("empty"))
        return is("empty") ? 100 : 803;
    void *tool = is("deaf") ? NULL : dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
    if (tool)
        ((int (*)(void))dlsym(tool, "InitializeInjection"))();
    return 0;
}

int cuDriverGetVersion(int *version)
{
    *version = 13010;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 3;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "simulated GPU %s", device < 2 ? "A" : "B");
    return 0;
}
