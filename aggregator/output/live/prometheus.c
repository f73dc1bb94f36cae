/* The live view as Prometheus metrics. An unknown value has no sample. */
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "aggregator/output/formats.h"

enum {
    MAX_LABELS = 9,
    MAX_COLLECTIVE_ROWS = 32, /* a job whose sizes vary would make series without end */
    NOW = GP_TABLE_COUNT,     /* the view's own table */
};

/* Each label is a column of the metric's table. */
typedef const char *const label_keys[MAX_LABELS];
static label_keys run_labels = {"path", "label", "simulated"};
static label_keys process_labels = {"rank", "host", "pid"};
static label_keys gpu_labels = {"rank", "host", "pid", "gpu.index"};
static label_keys straggler_labels = {"rank", "host", "gpu.index", "cause", "reason"};
static label_keys sensor_labels = {"rank", "host", "uuid"};
static label_keys port_labels = {"host", "port", "kind"};
static label_keys alert_labels = {"kind", "host"};
static label_keys stall_labels = {"communicator", "op", "sequence", "mismatched"};
static label_keys collective_labels = {"communicator", "op",         "ranks",
                                       "bytes",        "operations", "type",
                                       "algorithm",    "protocol",   "lower_bound"};

/* A name that ends in _total is a counter. Without a key, the value is 1. */
static const struct metric {
    const char *name, *help;
    int table;
    const char *key;
    const char *const *labels;
} metrics[] = {
    {"run_info", "The run that these metrics are of.", GP_TABLE_RUN, NULL, run_labels},
    {"stalls", "Operations that ranks are stuck in.", NOW, "live.stalls", NULL},
    {"stall_seconds", "How long ranks have waited in an operation.", GP_TABLE_STUCK, "waited_ns",
     stall_labels},
    {"ranks", "The job's world size.", GP_TABLE_RUN, "world_size", NULL},
    {"attempt", "Which start of the job this is, from 0.", GP_TABLE_RUN, "attempt", NULL},
    {"stretch_seconds", "The time that the gauges cover.", GP_TABLE_RUN, "covered_ns", NULL},
    {"age_seconds", "How old the newest records are.", NOW, "live.age_ns", NULL},
    {"refresh_seconds", "How long these figures took to work out.", NOW, "live.refresh_ns", NULL},
    {"step_seconds", "The mean step time.", GP_TABLE_STEPS, "mean_ns", NULL},
    {"step_median_seconds", "The median step time.", GP_TABLE_STEPS, "median_ns", NULL},
    {"step_p99_seconds", "The 99th percentile of step times.", GP_TABLE_STEPS, "p99_ns", NULL},
    {"last_step_seconds", "The time of the newest step.", NOW, "live.last_step_ns", NULL},
    {"work_per_second", "Throughput, from --work-per-step.", GP_TABLE_STEPS, "throughput_per_s",
     NULL},
    {"load_balance_ratio", "Mean compute over the largest.", GP_TABLE_IMBALANCE, "load_balance",
     NULL},
    {"stragglers", "Ranks or hosts that hold the others up.", NOW, "live.stragglers", NULL},
    {"straggler_caused_wait_seconds", "The waits that it caused, summed over collectives.",
     GP_TABLE_STRAGGLERS, "caused_wait_ns", straggler_labels},
    {"bus_bytes_per_second", "Bus bandwidth.", GP_TABLE_COLLECTIVES, "busbw_gb_per_s",
     collective_labels},
    {"records_stored_total", "Records in the run folder.", GP_TABLE_RANKS, "records.stored",
     process_labels},
    {"records_dropped_total", "Records dropped for want of room.", GP_TABLE_RANKS,
     "records.dropped", process_labels},
    {"missing_records", "Records that were sent but are not stored.", NOW, "losses.missing_records",
     NULL},
    {"damaged_files", "Files of the run that are damaged.", NOW, "losses.damaged_files", NULL},
    {"killed_ranks", "Ranks that ended without exiting.", NOW, "losses.killed_ranks", NULL},
    {"silent_ranks", "Ranks whose agents have stopped sending.", NOW, "losses.silent_ranks", NULL},
    {"absent_ranks", "Ranks that have not been heard from.", NOW, "losses.absent_ranks", NULL},
    {"alert_info", "Something that is amiss with a link or with memory.", GP_TABLE_ALERTS, NULL,
     alert_labels},
    {"step_energy_joules", "The energy of all GPUs in a step.", GP_TABLE_MACHINE,
     "energy_per_step_j", NULL},
    {"gpu_utilisation_ratio", "The time with any kernel running.", GP_TABLE_GPUS, "utilisation_pct",
     sensor_labels},
    {"gpu_sm_active_ratio", "The SMs' activity.", GP_TABLE_GPUS, "sm_active_pct", sensor_labels},
    {"gpu_tensor_active_ratio", "The tensor cores' activity.", GP_TABLE_GPUS, "tensor_active_pct",
     sensor_labels},
    {"gpu_dram_active_ratio", "The memory's activity.", GP_TABLE_GPUS, "dram_active_pct",
     sensor_labels},
    {"gpu_memory_used_bytes", "The most memory in use.", GP_TABLE_GPUS, "memory_used_bytes",
     sensor_labels},
    {"gpu_temperature_celsius", "The mean temperature.", GP_TABLE_GPUS, "temperature_c",
     sensor_labels},
    {"gpu_power_watts", "The mean power.", GP_TABLE_GPUS, "power_w", sensor_labels},
    {"gpu_sm_clock_hertz", "The mean SM clock.", GP_TABLE_GPUS, "sm_clock_mhz", sensor_labels},
    {"gpu_memory_clock_hertz", "The mean memory clock.", GP_TABLE_GPUS, "memory_clock_mhz",
     sensor_labels},
    {"gpu_throttled_ratio", "The time under throttling.", GP_TABLE_GPUS, "throttled_pct",
     sensor_labels},
    {"gpu_pcie_sent_bytes_per_second", "PCIe traffic.", GP_TABLE_GPUS, "pcie_sent_gb_per_s",
     sensor_labels},
    {"gpu_pcie_received_bytes_per_second", "PCIe traffic.", GP_TABLE_GPUS, "pcie_received_gb_per_s",
     sensor_labels},
    {"gpu_nvlink_sent_bytes_per_second", "NVLink traffic.", GP_TABLE_GPUS, "nvlink_sent_gb_per_s",
     sensor_labels},
    {"gpu_nvlink_received_bytes_per_second", "NVLink traffic.", GP_TABLE_GPUS,
     "nvlink_received_gb_per_s", sensor_labels},
    {"rank_cpu_cores", "The processors in use.", GP_TABLE_PROCESSES, "cpu_cores", process_labels},
    {"rank_helper_cpu_cores", "Its helpers' processors in use.", GP_TABLE_PROCESSES,
     "helper_cpu_cores", process_labels},
    {"rank_run_delay_ratio", "Its wait for a processor.", GP_TABLE_PROCESSES, "run_delay_pct",
     process_labels},
    {"rank_cgroup_throttled_ratio", "The time under its cgroup's limit.", GP_TABLE_PROCESSES,
     "cgroup_throttled_pct", process_labels},
    {"rank_read_bytes_per_second", "What it and its helpers read.", GP_TABLE_PROCESSES,
     "read_bytes_per_s", process_labels},
    {"port_up_ratio", "The time that it was up.", GP_TABLE_PORTS, "up_pct", port_labels},
    {"port_rate_bits_per_second", "Its lowest rate.", GP_TABLE_PORTS, "rate_gbit_per_s",
     port_labels},
    {"port_sent_bytes_per_second", "Its traffic.", GP_TABLE_PORTS, "sent_gb_per_s", port_labels},
    {"port_received_bytes_per_second", "Its traffic.", GP_TABLE_PORTS, "received_gb_per_s",
     port_labels},
    {"port_errors", "Its errors in the stretch.", GP_TABLE_PORTS, "errors", port_labels},
};

static void put_head(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP gpuprof_%s %s\n# TYPE gpuprof_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

/* Gives `name="value"` for each label that is known. Clean text has no line breaks. */
static char *format_labels(const struct gp_table *table, size_t row, const char *const *labels)
{
    char *all = gp_format("%s", "");
    for (size_t i = 0; labels && i < MAX_LABELS && labels[i]; i++) {
        const struct gp_cell *cell = gp_table_borrow_cell(table, row, labels[i]);
        if (!cell->known)
            continue;
        gp_extend(&all, "%s%.*s=\"", *all ? "," : "", (int)strcspn(labels[i], "."), labels[i]);
        if (!cell->text)
            gp_extend(&all, "%lld", (long long)cell->integer);
        for (const char *rest = cell->text; rest && *rest;) {
            int plain = (int)strcspn(rest, "\"\\");
            gp_extend(&all, "%.*s%s%.1s", plain, rest, rest[plain] ? "\\" : "", rest + plain);
            rest += plain + (rest[plain] != 0);
        }
        gp_extend(&all, "\"");
    }
    return all;
}

/* Prometheus refuses a series that comes twice, as a process's would for each of its GPUs. */
static void put_sample(FILE *out, struct gp_map *seen, const char *name, const char *labels,
                       double value)
{
    char *series = gp_format(*labels ? "gpuprof_%s{%s}" : "gpuprof_%s%s", name, labels);
    bool *written = gp_map_get(seen, series, strlen(series), sizeof *written);
    if (!*written && isfinite(value))
        fprintf(out, "%s %.15g\n", series, value);
    *written = true;
    free(series);
}

static double in_base_unit(const struct gp_table *table, size_t row, const char *key)
{
    static const struct {
        const char *pattern;
        double times, over;
    } units[] = {{"*_ns", 1, 1e9},
                 {"*_gb_per_s", 1e9, 1},
                 {"*_gbit_per_s", 1e9, 1},
                 {"*_mhz", 1e6, 1},
                 {"*_pct", 1, 100}};
    double value = gp_table_number(table, row, key);
    for (size_t i = 0; i < GP_COUNT(units); i++)
        if (fnmatch(units[i].pattern, key, 0) == 0)
            return value * units[i].times / units[i].over;
    return value;
}

static void put_metric(FILE *out, struct gp_map *seen, const struct gp_view *view,
                       const struct metric *metric)
{
    const struct gp_table *table =
        metric->table == NOW ? &view->now : &view->report.tables[metric->table];
    size_t most = metric->table == GP_TABLE_COLLECTIVES ? MAX_COLLECTIVE_ROWS : SIZE_MAX;
    put_head(out, metric->name, metric->help);
    for (size_t row = 0; row < GP_MIN(table->row_count, most); row++) {
        char *labels = format_labels(table, row, metric->labels);
        put_sample(out, seen, metric->name, labels,
                   metric->key ? in_base_unit(table, row, metric->key) : 1);
        free(labels);
    }
}

static void put_shares(FILE *out, struct gp_map *seen, const struct gp_table *ranks)
{
    static const char *const states[GP_SHARE_COUNT] = {"compute", "communication", "wait", "copies",
                                                       "idle"};
    static const char name[] = "rank_time_ratio";
    put_head(out, name, "The share of a rank's time in each state.");
    for (size_t row = 0; row < ranks->row_count; row++) {
        double shares[GP_SHARE_COUNT];
        if (!gp_view_share_out(ranks, row, shares))
            continue;
        char *own = format_labels(ranks, row, gpu_labels);
        for (size_t i = 0; i < GP_SHARE_COUNT; i++) {
            char *labels = gp_format("%s,state=\"%s\"", own, states[i]);
            put_sample(out, seen, name, labels, shares[i]);
            free(labels);
        }
        free(own);
    }
}

static void put_stalled_ranks(FILE *out, struct gp_map *seen, const struct gp_table *stuck)
{
    static const char *const keys[] = {"missing_ranks", "silent_ranks", "waiting_ranks"};
    static const char name[] = "stall_rank_info";
    put_head(out, name, "A rank's part in a stall: missing, silent or waiting.");
    for (size_t row = 0; row < stuck->row_count; row++) {
        char *own = format_labels(stuck, row, stall_labels);
        for (size_t i = 0; i < GP_COUNT(keys); i++)
            for (char *list = gp_table_borrow_cell(stuck, row, keys[i])->text; list && *list;) {
                char *labels =
                    gp_format("%s,rank=\"%lld\",part=\"%.*s\"", own, strtoll(list, &list, 10),
                              (int)strcspn(keys[i], "_"), keys[i]);
                put_sample(out, seen, name, labels, 1);
                free(labels);
            }
        free(own);
    }
}

void gp_output_prometheus(FILE *out, const struct gp_view *view)
{
    struct gp_map seen = {0};
    for (size_t i = 0; i < GP_COUNT(metrics); i++)
        put_metric(out, &seen, view, &metrics[i]);
    put_shares(out, &seen, &view->report.tables[GP_TABLE_RANKS]);
    put_stalled_ranks(out, &seen, &view->report.tables[GP_TABLE_STUCK]);
    gp_map_clear(&seen);
}
