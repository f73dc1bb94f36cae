#include "launch/environment.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "agent/ring.h"
#include "proto/file.h"

static void put_first(gp_strings *settings, const char *name, const char *value)
{
    const char *before = getenv(name);
    if (before && *before)
        gp_strings_add(settings, "%s=%s:%s", name, value, before);
    else
        gp_strings_add(settings, "%s=%s", name, value);
}

/* For a variable that can name only one library. */
static void displace(gp_strings *settings, gp_strings *notices, const char *name, const char *value)
{
    const char *before = getenv(name);
    if (before && *before && !strstr(before, GP_RING_TRACER))
        gp_strings_add(notices, "%s named %s, which is not loaded: gpuprof has taken its place",
                       name, before);
    gp_strings_add(settings, "%s=%s", name, value);
}

/* NCCL 2.27.3 takes no path. The bare name finds the copy that CUDA has loaded by then. */
static void chain_plugin(gp_strings *settings)
{
    const char *before = getenv("NCCL_PROFILER_PLUGIN");
    if (before && !strstr(before, GP_RING_TRACER))
        gp_strings_add(settings, GP_RING_PLUGIN_VARIABLE "=%s", before);
    gp_strings_add(settings, "NCCL_PROFILER_PLUGIN=" GP_RING_TRACER);
}

/* The loader splits LD_PRELOAD at spaces and colons, and LD_LIBRARY_PATH at colons and semicolons.
 * Ours goes first, and passes each MPI call on to any tool of the user's. */
static void preload(gp_strings *settings, gp_strings *notices, const char *folder, const char *path)
{
    if (!strpbrk(path, " :")) {
        put_first(settings, "LD_PRELOAD", path);
    } else if (!strpbrk(folder, ":;")) {
        put_first(settings, "LD_PRELOAD", GP_RING_TRACER);
        put_first(settings, "LD_LIBRARY_PATH", folder);
    } else {
        gp_strings_add(notices, "MPI calls are not traced: the loader cannot take the path %s",
                       path);
    }
    /* Otherwise a program built with AddressSanitizer refuses to start. */
    put_first(settings, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

bool gp_environment_plan(const char *socket_name, int64_t ring_bytes, bool waits,
                         gp_strings *settings, gp_strings *notices, struct gp_error *err)
{
    char *folder = gp_file_beside_program("../" GP_PRIVATE_DIR);
    char *path = gp_format("%s/" GP_RING_TRACER, folder);
    bool ok = access(path, R_OK) == 0 || gp_fail(err, "cannot read %s: %s", path, strerror(errno));
    if (ok) {
        gp_strings_add(settings, GP_RING_SOCKET_VARIABLE "=%s", socket_name);
        gp_strings_add(settings, GP_RING_SIZE_VARIABLE "=%" PRId64,
                       ring_bytes / GP_LANE_DEFINITIONS);
        gp_strings_add(settings, GP_RING_WAIT_VARIABLE "=%d", waits);
        preload(settings, notices, folder, path);
        displace(settings, notices, "CUDA_INJECTION64_PATH", path);
        displace(settings, notices, "NVTX_INJECTION64_PATH", path);
        chain_plugin(settings);
    }
    free(path);
    free(folder);
    return ok;
}
