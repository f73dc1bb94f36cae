/* Finds CUPTI. A second copy in one process would collide with the first as a subscriber, so the
 * job's own copy comes first, and the one that a release carries comes last. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/setup.h"

struct gp_cupti gp_cupti;

static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12"};

static size_t first_suitable; /* a CUPTI that is newer than the driver cannot start */

void *gp_driver_find(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = driver ? dlsym(driver, name) : NULL;
    if (driver)
        dlclose(driver);
    return function;
}

static void *open_in(const char *root, const char *folder, int flags)
{
    void *library = NULL;
    for (size_t i = first_suitable; root && !library && i < sizeof sonames / sizeof *sonames; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s%s", root, folder, sonames[i]) < (int)sizeof path)
            library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
    }
    return library;
}

static void *open_in_toolkits(void)
{
    static const char *const folders[] = {"/extras/CUPTI/lib64/", "/lib64/", "/lib/"};
    const char *const roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *library = NULL;
    for (size_t r = 0; r < sizeof roots / sizeof *roots; r++)
        for (size_t f = 0; !library && f < sizeof folders / sizeof *folders; f++)
            library = open_in(roots[r] && *roots[r] ? roots[r] : NULL, folders[f], 0);
    return library ? library : open_in(GP_CUPTI_FOLDER, "/", 0);
}

static void *open_bundled(void)
{
    Dl_info self;
    char folder[PATH_MAX];
    const char *slash = dladdr(sonames, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash)
        return NULL;
    snprintf(folder, sizeof folder, "%.*s", (int)(slash - self.dli_fname), self.dli_fname);
    return open_in(folder, "/cupti/", 0);
}

static void *open_unloaded(void)
{
    void *library = open_in("", "", 0);
    if (!library)
        library = open_in_toolkits();
    return library ? library : open_bundled();
}

/* 0 if unknown. This one call needs no cuInit(), inside which we are. */
static int ask_driver_version(void)
{
    int version = 0;
    __typeof__(&cuDriverGetVersion) get_version = GP_DRIVER(cuDriverGetVersion);
    return get_version && get_version(&version) == CUDA_SUCCESS ? version : 0;
}

static void *open_best(int driver_version)
{
    void *library = open_in("", "", RTLD_NOLOAD);
    if (library)
        return library;
    first_suitable = driver_version && driver_version < 13000;
    return open_unloaded();
}

bool gp_cupti_load(void)
{
    int driver_version = ask_driver_version();
    if (driver_version)
        gp_setup_send_version(GP_COMPONENT_DRIVER, driver_version, NULL);
    void *library = open_best(driver_version);
    if (!library) {
        gp_tracer_notice("GPU work is not traced: found no %s; set CUDA_HOME, or add its folder to "
                         "LD_LIBRARY_PATH",
                         first_suitable ? "libcupti.so.12, which this driver needs"
                                        : "libcupti.so.13 or .12");
        return false;
    }
    const char *missing = NULL;
#define LOAD(name)                                                                                 \
    gp_cupti.name = dlsym(library, #name);                                                         \
    missing = gp_cupti.name ? missing : #name;
    GP_CUPTI_FUNCTIONS(LOAD)
    if (missing)
        gp_tracer_notice("GPU work is not traced: this CUPTI lacks %s", missing);
    uint32_t version = 0;
    if (gp_cupti.cuptiGetVersion && gp_cupti.cuptiGetVersion(&version) == CUPTI_SUCCESS)
        gp_setup_send_version(GP_COMPONENT_CUPTI, version, NULL);
    return !missing;
}

bool gp_cupti_check(CUptiResult result, const char *consequence)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = NULL;
    gp_cupti.cuptiGetResultString(result, &name);
    const char *hint = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                           ? "; another profiler or a debugger holds CUPTI"
                       : result == CUPTI_ERROR_NOT_INITIALIZED
                           ? "; the driver may be older than this CUPTI"
                           : "";
    gp_tracer_notice("%s: CUPTI error %d (%s)%s", consequence, result, name ? name : "unknown",
                     hint);
    return false;
}
