/* What a traced process and its helpers, such as a data loader's workers, have used. The kernel
 * adds an ended child's time and I/O to its parent's, so sums over the living do not fall. */
#include <string.h>
#include <unistd.h>

#include "agent/sensors/probes.h"
#include "proto/clock.h"

enum {
    MAX_HELPERS = 512
};

struct stat_line {
    char state;
    int64_t parent, own_us, children_us;
};

/* A process's parent, or a thread's run-queue delay. */
struct entry {
    int64_t value;
    uint64_t round;
};

static bool read_stat(int64_t pid, struct stat_line *out)
{
    enum {
        PARENT = 4, /* as proc(5) numbers the fields */
        USER_TIME = 14,
        SYSTEM_TIME,
        CHILDREN_USER_TIME,
        CHILDREN_SYSTEM_TIME,
    };
    char *text = gp_sysfs_text("/proc/%ld/stat", (long)pid);
    char *at = text ? strrchr(text, ')') : NULL; /* its name may hold anything */
    bool whole = at && strlen(at) > strlen(") S");
    if (whole) {
        int64_t fields[CHILDREN_SYSTEM_TIME + 1], tick_us = 1000000 / sysconf(_SC_CLK_TCK);
        out->state = at[2];
        at += strlen(") S");
        for (size_t i = PARENT; i < GP_COUNT(fields); i++)
            fields[i] = strtoll(at, &at, 10);
        out->parent = fields[PARENT];
        out->own_us = (fields[USER_TIME] + fields[SYSTEM_TIME]) * tick_us;
        out->children_us = (fields[CHILDREN_USER_TIME] + fields[CHILDREN_SYSTEM_TIME]) * tick_us;
    }
    free(text);
    return whole;
}

static void forget_absent(struct gp_map *entries, uint64_t round)
{
    for (struct entry *entry = gp_map_first(entries), *next; entry; entry = next) {
        next = gp_map_next(entry);
        if (entry->round != round)
            gp_map_remove(entries, entry);
    }
}

/* Not every kernel lists a process's children. Each process is read once, when it is new. */
void gp_census_take(struct gp_census *census)
{
    gp_strings names = gp_sysfs_list("/proc");
    census->round++;
    GP_EACH (name, names) {
        int64_t pid = strtoll(*name, NULL, 10);
        struct stat_line line;
        if (!pid)
            continue;
        struct entry *entry = gp_map_get(&census->entries, &pid, sizeof pid, sizeof *entry);
        if (!entry->round && read_stat(pid, &line))
            entry->value = line.parent;
        entry->round = census->round;
    }
    gp_strings_free(&names);
    forget_absent(&census->entries, census->round);
}

static bool is_among(const gp_numbers *pids, int64_t pid)
{
    GP_EACH (one, *pids)
        if (*one == pid)
            return true;
    return false;
}

/* The process comes first. */
static gp_numbers list_family(pid_t pid, const struct gp_census *census, const gp_numbers *traced)
{
    gp_numbers family = {0};
    GP_PUSH(family) = pid;
    for (size_t i = 0; i < family.count; i++)
        for (const struct entry *entry = gp_map_first(&census->entries);
             entry && family.count <= MAX_HELPERS; entry = gp_map_next(entry)) {
            int64_t child = *(const int64_t *)gp_map_borrow_key(entry);
            if (entry->value == family.items[i] && !is_among(traced, child))
                GP_PUSH(family) = child;
        }
    return family;
}

/* -1 where the kernel does not count it, and gives no time run either. */
static int64_t read_delay_ns(int64_t pid, int64_t thread)
{
    char *text = gp_sysfs_text("/proc/%ld/task/%ld/schedstat", (long)pid, (long)thread), *rest;
    int64_t delay_ns = text && strtoll(text, &rest, 10) > 0 ? strtoll(rest, NULL, 10) : -1;
    free(text);
    return delay_ns;
}

/* A thread takes its delay with it when it ends, so the total is kept here. */
static void add_delays(struct gp_family *family, int64_t pid)
{
    gp_strings names = gp_sysfs_list("/proc/%ld/task", (long)pid);
    GP_EACH (name, names) {
        int64_t thread = strtoll(*name, NULL, 10), delay_ns = read_delay_ns(pid, thread);
        struct entry *entry = gp_map_get(&family->threads, &thread, sizeof thread, sizeof *entry);
        family->delay_ns += GP_MAX(delay_ns - entry->value, 0);
        *entry = (struct entry){GP_MAX(delay_ns, entry->value), family->round};
    }
    gp_strings_free(&names);
}

static void add_io(int64_t pid, bool is_helper, struct gp_reading *reading)
{
    static const struct {
        const char *name;
        enum gp_sensor_id sensor;
    } fields[] = {{"rchar:", GP_SENSOR_READ},
                  {"wchar:", GP_SENSOR_WRITTEN},
                  {"read_bytes:", GP_SENSOR_STORAGE_READ}};
    char *text = gp_sysfs_text("/proc/%ld/io", (long)pid);
    for (size_t i = 0; i < GP_COUNT(fields); i++)
        gp_reading_set(reading, fields[i].sensor,
                       gp_sysfs_add(is_helper ? reading->values[fields[i].sensor] : 0,
                                    gp_sysfs_field(text, fields[i].name)));
    free(text);
}

/* In a new PID namespace, /proc may still be the old one's. */
static bool proc_is_ours(void)
{
    char link[24] = "";
    return readlink("/proc/self", link, sizeof link - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

void gp_process_read(pid_t pid, const struct gp_census *census, const gp_numbers *traced,
                     struct gp_family *family, struct gp_reading *reading)
{
    struct stat_line own, helper;
    if (!proc_is_ours() || !read_stat(pid, &own) || own.state == 'Z')
        return;
    gp_numbers members = list_family(pid, census, traced);
    int64_t helpers = 0, helper_us = own.children_us, delay_ns = read_delay_ns(pid, pid);
    bool blocked = own.state == 'D';
    family->round++;
    add_delays(family, pid);
    add_io(pid, false, reading);
    for (size_t i = 1; i < members.count; i++)
        if (read_stat(members.items[i], &helper)) {
            helpers += helper.state != 'Z';
            helper_us += helper.own_us + helper.children_us;
            blocked |= helper.state == 'D';
            add_delays(family, members.items[i]);
            add_io(members.items[i], true, reading);
        }
    free(members.items);
    forget_absent(&family->threads, family->round);
    gp_reading_set(reading, GP_SENSOR_CPU_TIME, own.own_us);
    gp_reading_set(reading, GP_SENSOR_HELPER_CPU_TIME, helper_us);
    gp_reading_set(reading, GP_SENSOR_HELPERS, helpers);
    gp_reading_set(reading, GP_SENSOR_BLOCKED, blocked);
    gp_reading_set(reading, GP_SENSOR_CGROUP_THROTTLED, gp_placement_find_throttled(pid));
    if (delay_ns >= 0) {
        gp_reading_set(reading, GP_SENSOR_RUN_DELAY, delay_ns / GP_US);
        gp_reading_set(reading, GP_SENSOR_ALL_RUN_DELAY, family->delay_ns / GP_US);
    }
}
