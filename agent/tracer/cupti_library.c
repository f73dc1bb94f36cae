/* Finds CUPTI. A second copy in one process would collide with the first as a subscriber, so the
 * job's own copy comes first, and the one that a release carries comes last. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/tracer/gpu.h"

static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12"};

static void *open_in(const char *root, const char *folder, int flags)
{
    void *library = NULL;
    for (size_t i = 0; root && !library && i < sizeof sonames / sizeof *sonames; i++) {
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

void *gp_cupti_open(void)
{
    void *library = open_in("", "", RTLD_NOLOAD);
    if (!library)
        library = open_in("", "", 0);
    if (!library)
        library = open_in_toolkits();
    return library ? library : open_bundled();
}
