#include "agent/sensors/sampler.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/sensors/probes.h"
#include "proto/clock.h"
#include "proto/hash.h"

enum {
    PROCESS_TICKS = 2,
    PORT_TICKS = 4,
    MAX_GPUS = 64,
    MAX_WAITING = 4096,
};

struct order {
    enum {
        WATCH,
        WATCH_GPU,
        FORGET
    } kind;
    pid_t pid;
    uint32_t index;
    struct gp_ring_device device;
};
typedef GP_ARRAY(struct order) orders;

struct process {
    pid_t pid;
    struct gp_family family;
    struct gp_reading before;
};

struct gpu {
    pid_t pid;
    uint32_t index;
    char *uuid;
    int64_t node;
    int office; /* -1 unless we are the one to sample it */
    struct gp_nvml_gpu *nvml;
    struct gp_reading before;
};

struct gp_sampler {
    struct gp_sampler_settings settings;
    pthread_mutex_t lock; /* for the next two */
    orders orders;
    gp_samples samples;

    GP_ARRAY(struct process) processes;
    GP_ARRAY(struct gpu) gpus;
    struct gp_census census;
    int ports_office;
    struct gp_map ports; /* their readings before, by name */
};

/* Whoever binds the name has the office, until it closes the socket or dies. Else -1. */
static int stand_for(const struct gp_sampler *sampler, const char *what)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    char *name = gp_format("gpuprof-sampler-%016" PRIx64,
                           gp_hash_text(gp_hash_text(sampler->settings.job, host), what));
    struct sockaddr_un address;
    socklen_t size = gp_ring_address(&address, name);
    free(name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

static void deliver(struct gp_sampler *sampler, const struct gp_sample *sample)
{
    pthread_mutex_lock(&sampler->lock);
    if (sampler->samples.count < MAX_WAITING)
        GP_PUSH(sampler->samples) = *sample;
    else
        free(sample->value);
    pthread_mutex_unlock(&sampler->lock);
}

/* Takes over the value, which may be NULL. */
static void deliver_setting(struct gp_sampler *sampler, pid_t pid, const char *name, char *value)
{
    if (value)
        deliver(sampler, &(struct gp_sample){pid, .setting = name, .value = value});
}

/* A total that has fallen was reset, and is unknown this once. */
static void deliver_change(struct gp_sampler *sampler, pid_t pid, struct gp_reading *before,
                           struct gp_reading now)
{
    now.end_ns = gp_clock_now();
    struct gp_sample sample = {pid, .reading = now};
    sample.reading.start_ns = before->end_ns;
    for (enum gp_sensor_id id = 0; id < GP_SENSOR_COUNT; id++)
        if (gp_sensors[id].is_total && gp_reading_has(&now, id))
            gp_reading_set(&sample.reading, id,
                           gp_reading_has(before, id) ? now.values[id] - before->values[id] : -1);
    if (before->end_ns && sample.reading.known)
        deliver(sampler, &sample);
    *before = now;
}

static void sample_gpu(struct gp_sampler *sampler, struct gpu *gpu)
{
    if (gpu->office < 0 && (gpu->office = stand_for(sampler, gpu->uuid)) >= 0) {
        char *status = NULL;
        if (sampler->settings.without_nvml)
            status = gp_format(GP_NVML_NONE " (left alone, since the agent's drainer keeps dying)");
        else
            gpu->nvml = gp_nvml_open(gpu->uuid, &status);
        deliver_setting(sampler, gpu->pid, GP_SETTING_NVML, status);
    }
    if (!gpu->nvml)
        return;
    struct gp_reading reading = {.subject = GP_SUBJECT_GPU, .gpu = gpu->index};
    gp_nvml_read(gpu->nvml, &reading);
    gp_reading_set(&reading, GP_SENSOR_NUMA_NODE, gpu->node);
    deliver_change(sampler, gpu->pid, &gpu->before, reading);
}

static void sample_processes(struct gp_sampler *sampler)
{
    gp_numbers traced = {0};
    GP_EACH (process, sampler->processes)
        GP_PUSH(traced) = process->pid;
    gp_census_take(&sampler->census);
    GP_EACH (process, sampler->processes) {
        pid_t pid = process->pid;
        struct gp_reading reading = {.subject = GP_SUBJECT_PROCESS};
        gp_process_read(pid, &sampler->census, &traced, &process->family, &reading);
        deliver_change(sampler, pid, &process->before, reading);
        deliver_setting(sampler, pid, GP_SETTING_AFFINITY, gp_placement_find_cpus(pid));
        deliver_setting(sampler, pid, GP_SETTING_NUMA, gp_placement_find_nodes(pid));
    }
    free(traced.items);
}

static void sample_ports(struct gp_sampler *sampler)
{
    if (sampler->ports_office < 0 && (sampler->ports_office = stand_for(sampler, "ports")) < 0)
        return;
    gp_readings readings = {0};
    gp_ports_read(&readings);
    GP_EACH (reading, readings)
        deliver_change(
            sampler, sampler->processes.items->pid,
            gp_map_get(&sampler->ports, reading->port, strlen(reading->port), sizeof *reading),
            *reading);
    free(readings.items);
}

static void add_gpu(struct gp_sampler *sampler, const struct order *order)
{
    const struct gp_ring_device *device = &order->device;
    if (!*device->uuid || sampler->gpus.count >= MAX_GPUS)
        return;
    char *address = gp_format("%.*s", (int)sizeof device->pci_address, device->pci_address);
    GP_PUSH(sampler->gpus) = (struct gpu){order->pid, order->index,
                                          gp_format("%.*s", (int)sizeof device->uuid, device->uuid),
                                          gp_placement_find_gpu_node(address), .office = -1};
    free(address);
}

/* Its offices fall vacant, for an agent whose processes go on. */
static void forget(struct gp_sampler *sampler, pid_t pid)
{
    for (size_t i = sampler->gpus.count; i-- > 0;) {
        struct gpu *gpu = &sampler->gpus.items[i];
        if (gpu->pid != pid)
            continue;
        if (gpu->office >= 0)
            close(gpu->office);
        gp_nvml_close(gpu->nvml);
        free(gpu->uuid);
        *gpu = sampler->gpus.items[--sampler->gpus.count];
    }
    for (size_t i = sampler->processes.count; i-- > 0;)
        if (sampler->processes.items[i].pid == pid) {
            gp_map_clear(&sampler->processes.items[i].family.threads);
            sampler->processes.items[i] = sampler->processes.items[--sampler->processes.count];
        }
    if (!sampler->processes.count && sampler->ports_office >= 0) {
        close(sampler->ports_office);
        sampler->ports_office = -1;
        gp_map_clear(&sampler->ports);
    }
}

static void obey(struct gp_sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    orders given = sampler->orders;
    sampler->orders = (orders){0};
    pthread_mutex_unlock(&sampler->lock);
    GP_EACH (order, given)
        if (order->kind == WATCH)
            GP_PUSH(sampler->processes) = (struct process){.pid = order->pid};
        else if (order->kind == WATCH_GPU)
            add_gpu(sampler, order);
        else
            forget(sampler, order->pid);
    free(given.items);
}

static void *work(void *state)
{
    struct gp_sampler *sampler = state;
    for (uint64_t tick = 0;; tick = sampler->processes.count ? tick + 1 : 0) {
        obey(sampler);
        GP_EACH (gpu, sampler->gpus)
            sample_gpu(sampler, gpu);
        if (sampler->processes.count && tick % PROCESS_TICKS == 0)
            sample_processes(sampler);
        if (sampler->processes.count && tick % PORT_TICKS == 0)
            sample_ports(sampler);
        gp_clock_sleep(sampler->processes.count ? sampler->settings.period_ns : 50 * GP_MS);
    }
    return NULL;
}

struct gp_sampler *gp_sampler_start(const struct gp_sampler_settings *settings)
{
    if (!settings->period_ns)
        return NULL;
    struct gp_sampler *sampler = gp_alloc(1, sizeof *sampler);
    *sampler = (struct gp_sampler){*settings, PTHREAD_MUTEX_INITIALIZER, .ports_office = -1};
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, sampler) == 0)
        return sampler;
    free(sampler);
    return NULL;
}

static void give(struct gp_sampler *sampler, const struct order *order)
{
    if (!sampler)
        return;
    pthread_mutex_lock(&sampler->lock);
    if (sampler->orders.count < MAX_WAITING)
        GP_PUSH(sampler->orders) = *order;
    pthread_mutex_unlock(&sampler->lock);
}

void gp_sampler_watch(struct gp_sampler *sampler, pid_t pid)
{
    give(sampler, &(struct order){WATCH, .pid = pid});
}

void gp_sampler_watch_gpu(struct gp_sampler *sampler, pid_t pid, uint32_t index,
                          const struct gp_ring_device *device)
{
    give(sampler, &(struct order){WATCH_GPU, pid, index, *device});
}

void gp_sampler_forget(struct gp_sampler *sampler, pid_t pid)
{
    give(sampler, &(struct order){FORGET, .pid = pid});
}

gp_samples gp_sampler_take(struct gp_sampler *sampler)
{
    if (!sampler)
        return (gp_samples){0};
    pthread_mutex_lock(&sampler->lock);
    gp_samples taken = sampler->samples;
    sampler->samples = (gp_samples){0};
    pthread_mutex_unlock(&sampler->lock);
    return taken;
}
