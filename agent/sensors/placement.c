/* Where a process may run, and how much: its processors, their NUMA nodes, and its cgroups. */
#include <ctype.h>
#include <sched.h>
#include <string.h>

#include "agent/sensors/probes.h"

#define NODES "/sys/devices/system/node"
#define CGROUPS "/sys/fs/cgroup"

static char *spell(const cpu_set_t *set)
{
    char *list = NULL;
    for (int first = 0, last; first < CPU_SETSIZE; first = last + 1) {
        for (last = first;
             CPU_ISSET(last, set) && last + 1 < CPU_SETSIZE && CPU_ISSET(last + 1, set);)
            last++;
        if (CPU_ISSET(first, set))
            gp_extend(&list, last > first ? "%s%d-%d" : "%s%d", list ? "," : "", first, last);
    }
    return list;
}

char *gp_placement_find_cpus(pid_t pid)
{
    cpu_set_t cpus;
    return sched_getaffinity(pid, sizeof cpus, &cpus) == 0 ? spell(&cpus) : NULL;
}

static bool overlaps(char *list, const cpu_set_t *cpus)
{
    for (char *at = list; at && isdigit((unsigned char)*at); at += *at == ',') {
        long first = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        for (long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, cpus))
                return true;
    }
    return false;
}

char *gp_placement_find_nodes(pid_t pid)
{
    cpu_set_t cpus, nodes;
    if (sched_getaffinity(pid, sizeof cpus, &cpus) != 0)
        return NULL;
    CPU_ZERO(&nodes);
    gp_strings names = gp_sysfs_list(NODES);
    GP_EACH (name, names) {
        if (strncmp(*name, "node", strlen("node")) != 0)
            continue;
        char *list = gp_sysfs_text(NODES "/%s/cpulist", *name);
        if (overlaps(list, &cpus))
            CPU_SET(strtoul(*name + strlen("node"), NULL, 10), &nodes);
        free(list);
    }
    gp_strings_free(&names);
    return spell(&nodes);
}

int64_t gp_placement_find_gpu_node(const char *pci_address)
{
    char *name = gp_format("%s", pci_address);
    for (char *c = name; *c; c++) /* the text is the job's, and must not lead elsewhere */
        *c = isxdigit((unsigned char)*c) || strchr(":.", *c) ? (char)tolower(*c) : '_';
    int64_t node = gp_sysfs_number("/sys/bus/pci/devices/%s/numa_node", name);
    free(name);
    return node;
}

/* The limit may be on any cgroup above its own. In a container only the last of them is mounted.
 * Cuts the path short. */
static int64_t find_most_throttled(const char *root, char *path, const char *field, int64_t per_us)
{
    int64_t most = -1;
    for (char *cut = path + strlen(path); cut; cut = strrchr(path, '/')) {
        *cut = '\0';
        char *text = gp_sysfs_text("%s%s/cpu.stat", root, path);
        int64_t own = gp_sysfs_field(text, field);
        most = GP_MAX(most, own);
        free(text);
    }
    return most < 0 ? -1 : most / per_us;
}

/* Its lines are ID:CONTROLLERS:PATH, with no controllers in version 2. */
int64_t gp_placement_find_throttled(pid_t pid)
{
    char *text = gp_sysfs_text("/proc/%d/cgroup", pid), *rest = text;
    int64_t throttled_us = -1;
    for (char *line; throttled_us < 0 && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            throttled_us = find_most_throttled(CGROUPS, line, "throttled_usec ", 1);
        for (char *one; line && (one = strsep(&controllers, ","));)
            if (strcmp(one, "cpu") == 0)
                throttled_us = find_most_throttled(CGROUPS "/cpu", line, "throttled_time ", 1000);
    }
    free(text);
    return throttled_us;
}
