/* The vendors' libraries, as a job started here would find them. */
#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <string.h>

#include "agent/sensors/probes.h"
#include "agent/versions.h"
#include "launch/doctor/checks.h"
#include "launch/program.h"

enum {
    CUDA_NO_DEVICE = 100,
    CUDA_STUB_LIBRARY = 34,
};

/* The functions used here all return an int, and take what the caller passes. */
#define CALL(library, name, parameters, ...)                                                       \
    (dlsym(library, name) ? ((int(*) parameters)dlsym(library, name))(__VA_ARGS__) : -1)

static const char *path_of(void *library)
{
    struct link_map *map = NULL;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "?";
}

static bool list_gpus(gp_bytes *findings, void *driver)
{
    int count = 0;
    CALL(driver, "cuDeviceGetCount", (int *), &count);
    char name[128] = "", next[128];
    for (int i = 0, alike = 0; i <= count; i++, alike++) {
        int device = 0;
        *next = '\0';
        if (i < count &&
            (CALL(driver, "cuDeviceGet", (int *, int), &device, i) ||
             CALL(driver, "cuDeviceGetName", (char *, int, int), next, sizeof next, device)))
            stpcpy(next, "unnamed GPU");
        if (i && strcmp(name, next) != 0) {
            gp_find(findings, GP_TOPIC_GPUS, GP_FINE, "%d x %s", alike, name);
            alike = 0;
        }
        stpcpy(name, next);
    }
    return count > 0;
}

bool gp_check_driver(gp_bytes *findings)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int result = driver ? CALL(driver, "cuInit", (unsigned), 0) : CUDA_STUB_LIBRARY;
    if (result == CUDA_STUB_LIBRARY) {
        gp_find(findings, GP_TOPIC_DRIVER, GP_ABSENT,
                "%s. On a GPU node, install NVIDIA's driver; in a container, pass the GPUs in",
                driver ? "libcuda.so.1 is the toolkit's stub" : "no libcuda.so.1");
        gp_find(findings, GP_TOPIC_GPUS, GP_ABSENT, "no GPU work can run here");
        return false;
    }
    int driver_version = 0; /* 12080 for CUDA 12.8 */
    CALL(driver, "cuDriverGetVersion", (int *), &driver_version);
    if (result && result != CUDA_NO_DEVICE) {
        gp_find(findings, GP_TOPIC_DRIVER, GP_BROKEN,
                "cuInit() fails with error %d, so no GPU job can run; see what nvidia-smi says",
                result);
        return false;
    }
    char *release =
        gp_version_spell(GP_COMPONENT_DRIVER, &(struct gp_ring_version){.number = driver_version});
    gp_find(findings, GP_TOPIC_DRIVER, GP_FINE, "runs CUDA %s", release);
    free(release);
    if (!result && list_gpus(findings, driver))
        return true;
    gp_find(findings, GP_TOPIC_GPUS, GP_ABSENT, "the driver shows none%s",
            getenv("CUDA_VISIBLE_DEVICES") ? "; check CUDA_VISIBLE_DEVICES" : "");
    return false;
}

static int find_cupti(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    *(const char **)path = object->dlpi_name;
    return strstr(basename(object->dlpi_name), "libcupti.so") != NULL;
}

/* The tracer has said why if it has loaded none, or could not start it. */
void gp_check_cupti(gp_bytes *findings)
{
    const char *path = NULL;
    if (dl_iterate_phdr(find_cupti, &path))
        gp_find(findings, GP_TOPIC_CUPTI, GP_FINE, "found %s; a job's own comes first", path);
}

void gp_check_sensors(gp_bytes *findings)
{
    const char *failure = gp_nvml_load();
    if (failure)
        gp_find(findings, GP_TOPIC_SENSORS, GP_LIMITED,
                "no GPU's power, clocks or throttling can be read: %s. NVML comes with the driver; "
                "a container needs `utility` in NVIDIA_DRIVER_CAPABILITIES",
                failure);
    else
        gp_find(findings, GP_TOPIC_SENSORS, GP_FINE, "NVML starts");
}

/* The newest version of the plugin interface that a release has; 0 before 2, the first of use. */
static int plugin_version(int nccl)
{
    static const int first_releases[] = {22403, 22602, 22703, 22803, 22902};
    int version = 0;
    for (int i = 0; i < (int)GP_COUNT(first_releases) && nccl >= first_releases[i]; i++)
        version = i + 2;
    return version;
}

static bool describe_nccl(gp_bytes *findings, const char *file)
{
    void *library = dlopen(file, RTLD_LAZY);
    int code = 0;
    if (!library || CALL(library, "ncclGetVersion", (int *), &code) != 0)
        return false;
    char *release = gp_version_spell(GP_COMPONENT_NCCL, &(struct gp_ring_version){.number = code});
    gp_extend(&release, " (%s)", path_of(library));
    if (plugin_version(code))
        gp_find(findings, GP_TOPIC_NCCL, GP_FINE, "%s, with plugin version %d", release,
                plugin_version(code));
    else
        gp_find(findings, GP_TOPIC_NCCL, GP_LIMITED,
                "%s gives overlap and load balance only. Sizes, waits and bandwidth need 2.24.3 "
                "or later",
                release);
    free(release);
    return true;
}

/* PyTorch and JAX bring their own, in a package of the Python that is first on the PATH. */
static bool describe_pythons_nccl(gp_bytes *findings)
{
    char *python = gp_program_locate("python3");
    if (!python)
        return false;
    char *pattern = gp_format("%.*s../lib/python3*/*-packages/nvidia/*/lib/libnccl.so.2",
                              (int)(basename(python) - python), python);
    glob_t found = {0};
    char *path = glob(pattern, 0, NULL, &found) == 0 ? realpath(found.gl_pathv[0], NULL) : NULL;
    bool described = path && describe_nccl(findings, path);
    globfree(&found);
    free(path);
    free(pattern);
    free(python);
    return described;
}

void gp_check_nccl(gp_bytes *findings)
{
    bool found = describe_nccl(findings, "libnccl.so.2");
    if (!describe_pythons_nccl(findings) && !found)
        gp_find(findings, GP_TOPIC_NCCL, GP_ABSENT,
                "no libnccl.so.2 on the library path. A job may bring its own; 2.24.3 or later "
                "gives sizes, waits and bandwidth");
}

void gp_check_mpi(gp_bytes *findings)
{
    static const char *const names[] = {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};
    void *library = NULL;
    /* Hydra's tasks are MPICH's, even on a machine that has both. */
    for (size_t i = getenv("MPI_LOCALNRANKS") ? 1 : 0; i < GP_COUNT(names) && !library; i++)
        library = dlopen(names[i], RTLD_LAZY);
    static char version[1 << 16];
    if (!library) {
        gp_find(findings, GP_TOPIC_MPI, GP_ABSENT,
                "none on the library path. Only Open MPI's calls are traced");
        return;
    }
    CALL(library, "PMPI_Get_library_version", (char *, int *), version, &(int){0});
    version[strcspn(version, ",\n")] = '\0';
    if (dlsym(library, "ompi_mpi_comm_world"))
        gp_find(findings, GP_TOPIC_MPI, GP_FINE, "%s (%s)", version, path_of(library));
    else
        gp_find(
            findings, GP_TOPIC_MPI, GP_LIMITED,
            "%s is not Open MPI, so its calls are not traced. Ranks, GPU work and NCCL still are",
            path_of(library));
}
