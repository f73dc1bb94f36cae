/* The sampler's sources. Each gives totals as they stand, and leaves unknown what it cannot read.
 * They may block, so only the sampler's thread calls them. */
#ifndef GP_SENSORS_PROBES_H
#define GP_SENSORS_PROBES_H

#include <sys/types.h>

#include "proto/map.h"
#include "proto/sensors.h"

typedef GP_ARRAY(struct gp_reading) gp_readings;

/* sysfs.c: the small files of /proc and /sys. */

/* Its text without the last line break, which the caller frees; NULL if it cannot be read. */
GP_PRINTF(1) char *gp_sysfs_text(const char *path, ...);

/* The number that it begins with; -1 if there is none. */
GP_PRINTF(1) int64_t gp_sysfs_number(const char *path, ...);

/* The number after this name at the start of a line; -1 if there is none. It accepts NULL. */
int64_t gp_sysfs_field(const char *text, const char *name);

/* The names in a folder, but for those that begin with a dot. */
GP_PRINTF(1) gp_strings gp_sysfs_list(const char *path, ...);

/* A sum that is unknown, as -1, if either part is. */
static inline int64_t gp_sysfs_add(int64_t a, int64_t b)
{
    int64_t sum;
    return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? -1 : sum;
}

/* nvml.c */

struct gp_nvml_gpu;

/* Why it cannot be used, or NULL. The doctor asks too. */
const char *gp_nvml_load(void);

/* NULL if NVML cannot give this GPU. Either way the caller frees *status: NVML's version, or why
 * there is none. */
struct gp_nvml_gpu *gp_nvml_open(const char *uuid, char **status);
void gp_nvml_read(struct gp_nvml_gpu *gpu, struct gp_reading *reading);
void gp_nvml_close(struct gp_nvml_gpu *gpu); /* accepts NULL */

/* process.c */

/* Each process's parent, by pid. All zeroes to begin with. */
struct gp_census {
    struct gp_map entries;
    uint64_t round;
};
void gp_census_take(struct gp_census *census);

/* What is remembered of a process and its helpers. All zeroes to begin with. */
struct gp_family {
    struct gp_map threads;
    uint64_t round;
    int64_t delay_ns;
};

/* `traced` has the pids that are nobody's helpers. */
void gp_process_read(pid_t pid, const struct gp_census *census, const gp_numbers *traced,
                     struct gp_family *family, struct gp_reading *reading);

/* placement.c */

/* As "0-3,8". The caller frees them; NULL if unknown. */
char *gp_placement_find_cpus(pid_t pid);
char *gp_placement_find_nodes(pid_t pid);
int64_t gp_placement_find_gpu_node(const char *pci_address); /* -1 if unknown */

/* How long the CPU limits of its cgroups have held it back, in microseconds; -1 if unknown. */
int64_t gp_placement_find_throttled(pid_t pid);

/* ports.c: adds a reading for each of the host's InfiniBand, RoCE and Ethernet ports. */
void gp_ports_read(gp_readings *readings);

#endif
