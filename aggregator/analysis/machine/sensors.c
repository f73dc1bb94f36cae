/* The tables of GPUs, processes and ports, and the one row that sums them up. */
#include <math.h>

#include "aggregator/analysis/analyses.h"

static void set_means(struct gp_table *t, const struct gp_summary *summary, enum gp_subject subject)
{
    for (enum gp_sensor_id id = 0; id < GP_SENSOR_COUNT; id++)
        if (gp_sensors[id].subject == subject && gp_sensors[id].key)
            gp_table_set_number(t, gp_sensors[id].key, gp_summary_mean(summary, id));
}

/* NaN unless it was read for long enough to stand for all of the time. */
static double energy_of(const struct gp_profile *profile, const struct gp_summary *summary)
{
    double read_ns = summary->sensors[GP_SENSOR_ENERGY].weight_ns;
    if (read_ns < GP_SECOND || 2 * read_ns < (double)profile->covered_ns)
        return NAN;
    return gp_summary_mean(summary, GP_SENSOR_ENERGY) * (double)profile->covered_ns / GP_SECOND;
}

static void set_energy(struct gp_table *t, const struct gp_profile *profile, double joules)
{
    gp_table_set_real(t, "energy_j", joules);
    if (!profile->cover->whole)
        gp_table_set_real(t, "energy_per_step_j", joules / (double)profile->cover->step_count);
}

struct gp_table gp_gpus_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"rank", GP_UNIT_NUMBER}, /* the first that uses it */
        {"gpu_index", GP_UNIT_NUMBER},
        {"ranks", GP_UNIT_NUMBER},
        {"host", GP_UNIT_TEXT},
        {"utilisation_pct", GP_UNIT_PERCENT},
        {"sm_active_pct", GP_UNIT_PERCENT},
        {"tensor_active_pct", GP_UNIT_PERCENT},
        {"dram_active_pct", GP_UNIT_PERCENT},
        {"memory_used_bytes", GP_UNIT_BYTES},
        {"memory_size_bytes", GP_UNIT_BYTES},
        {"temperature_c", GP_UNIT_RATIO},
        {"max_temperature_c", GP_UNIT_NUMBER},
        {"power_w", GP_UNIT_RATIO},
        {"power_limit_w", GP_UNIT_RATIO},
        {"energy_j", GP_UNIT_RATIO},
        {"energy_per_step_j", GP_UNIT_RATIO},
        {"sm_clock_mhz", GP_UNIT_NUMBER},
        {"max_sm_clock_mhz", GP_UNIT_NUMBER},
        {"memory_clock_mhz", GP_UNIT_NUMBER},
        {"throttled_pct", GP_UNIT_PERCENT},
        {"throttled_by", GP_UNIT_TEXT},
        {"pcie_sent_gb_per_s", GP_UNIT_GB_PER_S},
        {"pcie_received_gb_per_s", GP_UNIT_GB_PER_S},
        {"nvlink_sent_gb_per_s", GP_UNIT_GB_PER_S},
        {"nvlink_received_gb_per_s", GP_UNIT_GB_PER_S},
        {"numa_node", GP_UNIT_NUMBER},
        {"uuid", GP_UNIT_TEXT},
        {"nvml", GP_UNIT_TEXT},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    for (const struct gp_surveyed_gpu *gpu = gp_map_first(&profile->survey.gpus); gpu;
         gpu = gp_map_next(gpu)) {
        const struct gp_summary *summary = &gpu->summary;
        char *throttles = gp_summary_list_throttles(summary);
        gp_table_add_row(&t);
        gp_table_set_integer(&t, "rank", gpu->source->rank);
        gp_table_set_integer(&t, "gpu_index", gpu->device->index);
        gp_table_set_integer(&t, "ranks", gpu->users);
        gp_table_set_text(&t, "host", gpu->source->host);
        gp_table_set_text(&t, "uuid", gpu->device->uuid);
        gp_table_set_text(&t, "nvml", gpu->nvml);
        gp_table_set_text(&t, "throttled_by", throttles);
        set_means(&t, summary, GP_SUBJECT_GPU);
        gp_table_set_number(&t, "memory_used_bytes",
                            gp_summary_most(summary, GP_SENSOR_MEMORY_USED));
        gp_table_set_number(&t, "max_temperature_c",
                            gp_summary_most(summary, GP_SENSOR_TEMPERATURE));
        set_energy(&t, profile, energy_of(profile, summary));
        free(throttles);
    }
    return t;
}

struct gp_table gp_processes_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"rank", GP_UNIT_NUMBER},
        {"host", GP_UNIT_TEXT},
        {"pid", GP_UNIT_NUMBER},
        {"cpu_affinity", GP_UNIT_TEXT},
        {"numa_nodes", GP_UNIT_TEXT},
        {"cpu_cores", GP_UNIT_RATIO},
        {"helpers", GP_UNIT_NUMBER},
        {"helper_cpu_cores", GP_UNIT_RATIO},
        {"run_delay_pct", GP_UNIT_PERCENT},
        {"all_run_delay_pct", GP_UNIT_PERCENT},
        {"cgroup_throttled_pct", GP_UNIT_PERCENT},
        {"blocked_pct", GP_UNIT_PERCENT},
        {"read_bytes_per_s", GP_UNIT_BYTES},
        {"storage_read_bytes_per_s", GP_UNIT_BYTES},
        {"written_bytes_per_s", GP_UNIT_BYTES},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    GP_EACH (source, profile->run->sources) {
        const struct gp_summary *summary =
            &profile->survey.processes[source - profile->run->sources.items];
        const char *cpus = gp_source_borrow_setting(source, GP_SETTING_AFFINITY);
        if (!cpus && !source->readings.count)
            continue;
        gp_table_add_row(&t);
        gp_table_set_integer(&t, "rank", source->rank);
        gp_table_set_text(&t, "host", source->host);
        gp_table_set_integer(&t, "pid", source->pid);
        gp_table_set_text(&t, "cpu_affinity", cpus);
        gp_table_set_text(&t, "numa_nodes", gp_source_borrow_setting(source, GP_SETTING_NUMA));
        set_means(&t, summary, GP_SUBJECT_PROCESS);
        gp_table_set_number(&t, "helpers", gp_summary_most(summary, GP_SENSOR_HELPERS));
    }
    return t;
}

static const char *borrow_kind(const struct gp_summary *summary)
{
    double kind = gp_summary_most(summary, GP_SENSOR_PORT_KIND);
    return kind == GP_PORT_ETHERNET     ? "Ethernet"
           : kind == GP_PORT_INFINIBAND ? "InfiniBand"
           : kind == GP_PORT_ROCE       ? "RoCE"
                                        : NULL;
}

static int compare_ports(const void *left, const void *right)
{
    const struct gp_surveyed_port *a = *(void *const *)left, *b = *(void *const *)right;
    int order = strverscmp(a->host ? a->host : "", b->host ? b->host : "");
    return order ? order : strverscmp(a->name, b->name);
}

struct gp_table gp_ports_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"host", GP_UNIT_TEXT},
        {"port", GP_UNIT_TEXT},
        {"kind", GP_UNIT_TEXT},
        {"up_pct", GP_UNIT_PERCENT},
        {"rate_gbit_per_s", GP_UNIT_RATIO}, /* the lowest while it was up */
        {"max_rate_gbit_per_s", GP_UNIT_RATIO},
        {"sent_gb_per_s", GP_UNIT_GB_PER_S},
        {"received_gb_per_s", GP_UNIT_GB_PER_S},
        {"sent_bytes", GP_UNIT_BYTES},
        {"received_bytes", GP_UNIT_BYTES},
        {"errors", GP_UNIT_NUMBER},
        {0},
    };
    static const struct {
        const char *key;
        enum gp_sensor_id id;
        double scale;
    } totals[] = {{"sent_bytes", GP_SENSOR_PORT_SENT, 1e9},
                  {"received_bytes", GP_SENSOR_PORT_RECEIVED, 1e9},
                  {"errors", GP_SENSOR_PORT_ERRORS, 1}};
    struct gp_table t = gp_table_new(columns);
    GP_ARRAY(const struct gp_surveyed_port *) ports = {0};
    for (const void *port = gp_map_first(&profile->survey.ports); port; port = gp_map_next(port))
        GP_PUSH(ports) = port;
    GP_SORT(ports, compare_ports);
    GP_EACH (port, ports) {
        const struct gp_summary *summary = &(*port)->summary;
        gp_table_add_row(&t);
        gp_table_set_text(&t, "host", (*port)->host);
        gp_table_set_text(&t, "port", (*port)->name);
        gp_table_set_text(&t, "kind", borrow_kind(summary));
        set_means(&t, summary, GP_SUBJECT_PORT);
        gp_table_set_number(&t, "rate_gbit_per_s", gp_summary_least(summary, GP_SENSOR_PORT_RATE));
        gp_table_set_number(&t, "max_rate_gbit_per_s",
                            gp_summary_most(summary, GP_SENSOR_PORT_RATE));
        for (size_t i = 0; i < GP_COUNT(totals); i++) {
            double ns = fmin(summary->sensors[totals[i].id].weight_ns, (double)profile->covered_ns);
            gp_table_set_number(&t, totals[i].key,
                                gp_summary_mean(summary, totals[i].id) * totals[i].scale * ns /
                                    GP_SECOND);
        }
    }
    free(ports.items);
    return t;
}

/* A sum needs every row, and so does a peak. */
enum pooling {
    MEAN,
    SUM,
    MOST,
};

static double pool(const struct gp_table *t, const char *key, enum pooling how, const char *kinds)
{
    double sum = 0, most = -INFINITY, known = 0, rows = 0;
    for (size_t row = 0; row < t->row_count; row++) {
        const char *kind = kinds ? gp_table_borrow_cell(t, row, "kind")->text : NULL;
        double value = gp_table_number(t, row, key);
        if (kinds && !(kind && strstr(kinds, kind)))
            continue;
        rows++;
        known += !isnan(value);
        sum += isnan(value) ? 0 : value;
        most = fmax(most, value);
    }
    if (how == MEAN)
        return sum / known;
    return !rows || known < rows ? NAN : how == SUM ? sum : most;
}

struct gp_table gp_machine_tabulate(const struct gp_table *tables)
{
    static const struct gp_column columns[] = {GP_MACHINE_COLUMNS, {0}};
    static const struct {
        const char *key;
        enum gp_table_id table;
        enum pooling how;
        const char *from, *kinds;
    } figures[] = {
        {"peak_memory_bytes", GP_TABLE_MEMORY, MOST, "peak_bytes", NULL},
        {"covered_peak_memory_bytes", GP_TABLE_MEMORY, MOST, "covered_peak_bytes", NULL},
        {"memory_is_lower_bound", GP_TABLE_MEMORY, MOST, "lower_bound", NULL},
        {"memory_used_bytes", GP_TABLE_GPUS, MOST, NULL, NULL},
        {"energy_j", GP_TABLE_GPUS, SUM, NULL, NULL},
        {"energy_per_step_j", GP_TABLE_GPUS, SUM, NULL, NULL},
        {"power_w", GP_TABLE_GPUS, MEAN, NULL, NULL},
        {"utilisation_pct", GP_TABLE_GPUS, MEAN, NULL, NULL},
        {"tensor_active_pct", GP_TABLE_GPUS, MEAN, NULL, NULL},
        {"sm_clock_mhz", GP_TABLE_GPUS, MEAN, NULL, NULL},
        {"throttled_pct", GP_TABLE_GPUS, MEAN, NULL, NULL},
        {"max_temperature_c", GP_TABLE_GPUS, MOST, NULL, NULL},
        {"cpu_cores", GP_TABLE_PROCESSES, MEAN, NULL, NULL},
        {"helper_cpu_cores", GP_TABLE_PROCESSES, MEAN, NULL, NULL},
        {"run_delay_pct", GP_TABLE_PROCESSES, MEAN, NULL, NULL},
        {"cgroup_throttled_pct", GP_TABLE_PROCESSES, MEAN, NULL, NULL},
        {"read_bytes_per_s", GP_TABLE_PROCESSES, MEAN, NULL, NULL},
        {"rdma_gb_per_s", GP_TABLE_PORTS, SUM, "sent_gb_per_s", "InfiniBand RoCE"},
        {"ethernet_gb_per_s", GP_TABLE_PORTS, SUM, "sent_gb_per_s", "Ethernet"},
    };
    struct gp_table t = gp_table_new(columns);
    gp_table_add_row(&t);
    for (size_t i = 0; i < GP_COUNT(figures); i++)
        gp_table_set_number(&t, figures[i].key,
                            pool(&tables[figures[i].table],
                                 figures[i].from ? figures[i].from : figures[i].key, figures[i].how,
                                 figures[i].kinds));
    if (gp_table_number(&t, 0, "memory_is_lower_bound") > 0) {
        gp_table_mark_at_least(&t, "peak_memory_bytes");
        gp_table_mark_at_least(&t, "covered_peak_memory_bytes");
    }
    return t;
}
