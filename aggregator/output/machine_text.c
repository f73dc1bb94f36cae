/* The report's tables of sensors, memory and ports, for people. */
#include "aggregator/output/formats.h"
#include "aggregator/output/grid.h"
#include "proto/sensors.h"

enum {
    MAX_ROWS = 16
};

static const struct gp_grid gpu_grid = {
    "GPU sensors (means; memory and temperature are the highest)",
    MAX_ROWS,
    {{"rank", "rank", GP_GRID_LABEL},
     {"gpu_index", "GPU", GP_GRID_IF_VARIED},
     {"ranks", "ranks", GP_GRID_IF_NOT_1},
     {"memory_used_bytes", "memory", GP_GRID_ALWAYS},
     {"max_temperature_c", "Celsius", GP_GRID_ALWAYS},
     {"power_w", "W", GP_GRID_ALWAYS},
     {"power_limit_w", "limit", GP_GRID_ALWAYS},
     {"energy_per_step_j", "J a step", GP_GRID_IF_KNOWN},
     {"sm_clock_mhz", "MHz", GP_GRID_ALWAYS},
     {"max_sm_clock_mhz", "max", GP_GRID_ALWAYS},
     {"throttled_pct", "throttled", GP_GRID_ALWAYS},
     {"throttled_by", "by", GP_GRID_IF_KNOWN}},
};

static const struct gp_grid activity_grid = {
    "GPU activity (traffic in GB/s)",
    MAX_ROWS,
    {{"rank", "rank", GP_GRID_LABEL},
     {"gpu_index", "GPU", GP_GRID_IF_VARIED},
     {"utilisation_pct", "busy", GP_GRID_ALWAYS},
     {"sm_active_pct", "SM", GP_GRID_ALWAYS},
     {"tensor_active_pct", "tensor", GP_GRID_ALWAYS},
     {"dram_active_pct", "DRAM", GP_GRID_ALWAYS},
     {"pcie_sent_gb_per_s", "PCIe out", GP_GRID_ALWAYS},
     {"pcie_received_gb_per_s", "in", GP_GRID_ALWAYS},
     {"nvlink_sent_gb_per_s", "NVLink out", GP_GRID_ALWAYS},
     {"nvlink_received_gb_per_s", "in", GP_GRID_ALWAYS}},
};

static const struct gp_grid memory_grid = {
    "Device memory (the peak is of the whole recording; a step's are calls to the driver)",
    MAX_ROWS,
    {{"rank", "rank", GP_GRID_LABEL},
     {"gpu_index", "GPU", GP_GRID_IF_VARIED},
     {"peak_bytes", "peak", GP_GRID_ALWAYS},
     {"covered_peak_bytes", "while covered", GP_GRID_ALWAYS},
     {"peak_reserved_bytes", "reserved", GP_GRID_IF_KNOWN},
     {"allocations", "allocations", GP_GRID_ALWAYS},
     {"frees", "frees", GP_GRID_ALWAYS},
     {"driver_allocations_per_step", "a step", GP_GRID_IF_KNOWN},
     {"driver_bytes_per_step", "bytes a step", GP_GRID_IF_NOT_0}},
};

static const struct gp_grid process_grid = {
    "Processes (run queue is its first thread's wait for a processor; I/O a second, with helpers)",
    MAX_ROWS,
    {{"rank", "rank", GP_GRID_LABEL},
     {"cpu_affinity", "CPUs", GP_GRID_ALWAYS},
     {"numa_nodes", "NUMA", GP_GRID_ALWAYS},
     {"cpu_cores", "cores", GP_GRID_ALWAYS},
     {"helpers", "helpers", GP_GRID_IF_NOT_0},
     {"helper_cpu_cores", "their cores", GP_GRID_IF_NOT_0},
     {"run_delay_pct", "run queue", GP_GRID_ALWAYS},
     {"cgroup_throttled_pct", "cgroup limit", GP_GRID_ALWAYS},
     {"blocked_pct", "blocked", GP_GRID_ALWAYS},
     {"read_bytes_per_s", "read", GP_GRID_ALWAYS},
     {"written_bytes_per_s", "written", GP_GRID_ALWAYS}},
};

static const struct gp_grid port_grid = {
    "Network ports (traffic in GB/s is the whole host's)",
    MAX_ROWS,
    {{"host", "host", GP_GRID_LABEL},
     {"port", "port", GP_GRID_ALWAYS},
     {"kind", "kind", GP_GRID_ALWAYS},
     {"up_pct", "up", GP_GRID_ALWAYS},
     {"rate_gbit_per_s", "Gb/s", GP_GRID_ALWAYS},
     {"sent_gb_per_s", "sent", GP_GRID_ALWAYS},
     {"received_gb_per_s", "received", GP_GRID_ALWAYS},
     {"errors", "errors", GP_GRID_ALWAYS}},
};

static void print_gpus(FILE *out, const struct gp_table *gpus)
{
    const char *nvml = gpus->row_count ? gp_table_borrow_cell(gpus, 0, "nvml")->text : NULL;
    if (gp_table_count_known(gpus, "sm_clock_mhz") ||
        gp_table_count_known(gpus, "memory_used_bytes")) {
        gp_grid_print(out, &gpu_grid, gpus);
        gp_grid_print(out, &activity_grid, gpus);
    } else if (nvml) {
        fputc('\n', out);
        gp_grid_print_paragraph(
            out, "GPU sensors: ",
            gp_nvml_is_none(nvml) ? nvml : "none was read in the time that is covered");
    }
}

void gp_output_machine_text(FILE *out, const struct gp_report *report)
{
    const struct gp_table *tables = report->tables, *memory = &tables[GP_TABLE_MEMORY];
    print_gpus(out, &tables[GP_TABLE_GPUS]);
    gp_grid_print(out, &memory_grid, memory);
    if (gp_table_count_known(memory, "peak_bytes") < memory->row_count)
        fputs("A peak needs every allocation since the start: no windows, and no lost records.\n",
              out);
    if (gp_table_count_known(&tables[GP_TABLE_PROCESSES], "cpu_cores"))
        gp_grid_print(out, &process_grid, &tables[GP_TABLE_PROCESSES]);
    if (gp_table_number(&tables[GP_TABLE_RUN], 0, "hosts") > 1)
        gp_grid_print(out, &port_grid, &tables[GP_TABLE_PORTS]);
}
