/* A comparison, a scaling study or a prediction for people: sentences, then tables. */
#include <string.h>

#include "aggregator/output/formats.h"
#include "aggregator/output/grid.h"

enum {
    MAX_ROWS = 64,
    MOVERS_EACH = 4, /* for a configuration */
    MAX_MOVERS = 24,
    LONG_VALUE_BYTES = 32,
};

static const struct gp_grid ranking_grid = {
    "Configurations, the best first (low and high bound the speed-up, with 95% confidence)",
    MAX_ROWS,
    {{"name", "name", GP_GRID_ALWAYS},
     {"runs", "runs", GP_GRID_ALWAYS},
     {"passes", "passes", GP_GRID_IF_NOT_1},
     {"step_ns", "step", GP_GRID_ALWAYS},
     {"throughput_per_s", "work/s", GP_GRID_IF_KNOWN},
     {"speedup", "speed-up", GP_GRID_ALWAYS},
     {"speedup_low", "low", GP_GRID_IF_KNOWN},
     {"speedup_high", "high", GP_GRID_IF_KNOWN},
     {"verdict", "verdict", GP_GRID_ALWAYS}},
};

static const struct gp_grid change_grid = {
    "Change from the baseline, for the work of its step (the parts add up)",
    MAX_ROWS,
    {{"name", "name", GP_GRID_ALWAYS},
     {"change.step_ns", "change", GP_GRID_IF_KNOWN},
     {"change.compute_ns", "compute", GP_GRID_IF_KNOWN},
     {"change.exposed_transfer_ns", "exposed transfer", GP_GRID_IF_KNOWN},
     {"change.exposed_wait_ns", "waiting", GP_GRID_IF_KNOWN},
     {"change.idle_ns", "idle", GP_GRID_IF_NOT_0},
     {"change.exposed_memory_ns", "copies", GP_GRID_IF_NOT_0},
     {"change.exposed_unmatched_ns", "unmatched", GP_GRID_IF_NOT_0}},
};

static const struct gp_grid collective_grid = {
    "Collectives whose transfer moved most, for a rank and that work",
    MAX_MOVERS,
    {{"configuration", "name", GP_GRID_IF_VARIED},
     {"op", "op", GP_GRID_ALWAYS},
     {"ranks", "ranks", GP_GRID_IF_VARIED},
     {"bytes", "size", GP_GRID_ALWAYS},
     {"baseline_count", "count was", GP_GRID_ALWAYS},
     {"count", "is", GP_GRID_ALWAYS},
     {"baseline_ns", "time was", GP_GRID_ALWAYS},
     {"time_ns", "is", GP_GRID_ALWAYS},
     {"change_ns", "change", GP_GRID_ALWAYS}},
};

static const struct gp_grid kernel_grid = {
    "Compute kernels that moved most, for a rank and that work",
    MAX_MOVERS,
    {{"configuration", "name", GP_GRID_IF_VARIED},
     {"baseline_count", "count was", GP_GRID_ALWAYS},
     {"count", "is", GP_GRID_ALWAYS},
     {"baseline_ns", "time was", GP_GRID_ALWAYS},
     {"change_ns", "change", GP_GRID_ALWAYS},
     {"name", "kernel", GP_GRID_ALWAYS}},
};

static const struct gp_grid size_grid = {
    "Sizes (efficiency is against the smallest, and the smallest on several hosts; busbw in GB/s)",
    MAX_ROWS,
    {{"world_size", "ranks", GP_GRID_ALWAYS},
     {"hosts", "hosts", GP_GRID_IF_KNOWN},
     {"runs", "runs", GP_GRID_ALWAYS},
     {"step_ns", "step", GP_GRID_ALWAYS},
     {"throughput_per_s", "work/s", GP_GRID_IF_KNOWN},
     {"speedup", "speed-up", GP_GRID_ALWAYS},
     {"efficiency", "efficiency", GP_GRID_ALWAYS},
     {"multi_node_efficiency", "multi-node", GP_GRID_IF_KNOWN},
     {"op", "op", GP_GRID_IF_KNOWN},
     {"busbw_gb_per_s", "busbw", GP_GRID_IF_KNOWN}},
};

static const struct gp_grid loss_grid = {
    "Efficiency lost since the smallest size (the parts add up; less than 0 is a gain)",
    MAX_ROWS,
    {{"world_size", "ranks", GP_GRID_ALWAYS},
     {"lost.load_balance_pct", "load balance", GP_GRID_ALWAYS},
     {"lost.waiting_pct", "waiting", GP_GRID_ALWAYS},
     {"lost.transfer_pct", "transfer", GP_GRID_ALWAYS},
     {"lost.compute_pct", "slower compute", GP_GRID_ALWAYS}},
};

static const struct gp_grid gpu_grid = {
    "GPUs (memory is the highest of any rank: allocated ever, in these steps, and as NVML has it)",
    MAX_ROWS,
    {{"configuration", "name", GP_GRID_ALWAYS},
     {"peak_memory_bytes", "peak", GP_GRID_IF_KNOWN},
     {"covered_peak_memory_bytes", "in steps", GP_GRID_IF_KNOWN},
     {"memory_used_bytes", "in use", GP_GRID_IF_KNOWN},
     {"energy_per_step_j", "J a step", GP_GRID_IF_KNOWN},
     {"power_w", "W each", GP_GRID_IF_KNOWN},
     {"sm_clock_mhz", "MHz", GP_GRID_IF_KNOWN},
     {"throttled_pct", "throttled", GP_GRID_IF_KNOWN},
     {"tensor_active_pct", "tensor", GP_GRID_IF_KNOWN}},
};

static const struct gp_grid host_grid = {
    "Hosts (means for a rank; what it read a second; what all ports sent, in GB/s)",
    MAX_ROWS,
    {{"configuration", "name", GP_GRID_ALWAYS},
     {"cpu_cores", "cores", GP_GRID_ALWAYS},
     {"helper_cpu_cores", "helpers' cores", GP_GRID_IF_NOT_0},
     {"run_delay_pct", "run queue", GP_GRID_ALWAYS},
     {"cgroup_throttled_pct", "cgroup limit", GP_GRID_IF_KNOWN},
     {"read_bytes_per_s", "read", GP_GRID_IF_NOT_0},
     {"rdma_gb_per_s", "RDMA", GP_GRID_IF_KNOWN},
     {"ethernet_gb_per_s", "Ethernet", GP_GRID_IF_NOT_0}},
};

static const char *text_at(const struct gp_table *t, size_t row, const char *key)
{
    return gp_table_borrow_cell(t, row, key)->text;
}

static void print_movers(FILE *out, const struct gp_grid *grid, const struct gp_table *all)
{
    struct gp_table first = gp_table_new(all->columns);
    for (size_t row = 0; row < all->row_count; row++)
        if (row < MOVERS_EACH || strcmp(text_at(all, row, "configuration"),
                                        text_at(all, row - MOVERS_EACH, "configuration")) != 0)
            gp_table_copy_row(&first, all, row);
    gp_grid_print(out, grid, &first);
    gp_table_free(&first);
}

/* How many bytes of whole words all the values of these rows begin with, if that is many. */
static size_t shared_words(const struct gp_table *t, size_t first, size_t past)
{
    const char *model = text_at(t, first, "value");
    size_t shared = model ? strlen(model) : 0;
    for (size_t row = first; row < past; row++) {
        const char *value = text_at(t, row, "value");
        size_t same = 0;
        while (value && same < shared && value[same] == model[same])
            same++;
        shared = same;
    }
    while (shared && model[shared] != ' ')
        shared--;
    return shared > LONG_VALUE_BYTES ? shared : 0;
}

static bool only_names(const struct gp_table *t, size_t first, size_t past)
{
    for (size_t row = first; row < past; row++) {
        const char *value = text_at(t, row, "value"), *name = text_at(t, row, "configuration");
        if (!value || strncmp(value, name, strlen(value)) != 0)
            return false;
    }
    return true;
}

/* A command line may differ only at its end, so it is the beginning that is left out. */
static void print_setup(FILE *out, const struct gp_table *t, size_t configurations)
{
    const char *title = "\nWhat differs in the set-up\n";
    for (size_t first = 0; first < t->row_count; first += configurations) {
        size_t past = first + configurations, shared = shared_words(t, first, past);
        if (only_names(t, first, past))
            continue;
        fputs(title, out);
        title = "";
        gp_grid_print_paragraph(out, "", text_at(t, first, "setting"));
        for (size_t row = first; row < past; row++) {
            const char *value = text_at(t, row, "value");
            char *line = gp_format("%s: %s%s", text_at(t, row, "configuration"),
                                   shared ? "..." : "", value ? value + shared : "(none)");
            gp_grid_print_paragraph(out, "  ", line);
            free(line);
        }
    }
}

void gp_output_study_text(FILE *out, const struct gp_study *study)
{
    const struct gp_table *configurations = &study->tables[GP_STUDY_CONFIGURATIONS];
    gp_grid_print_opening(out, &study->findings, &study->warnings);
    gp_grid_print(out, study->scaling ? &size_grid : &ranking_grid, configurations);
    if (study->scaling) {
        gp_grid_print(out, &loss_grid, configurations);
    } else {
        struct gp_table changes = gp_table_new(configurations->columns);
        for (size_t row = 0; row < configurations->row_count; row++)
            if (gp_table_borrow_cell(configurations, row, "change.step_ns")->known)
                gp_table_copy_row(&changes, configurations, row);
        gp_grid_print(out, &change_grid, &changes);
        gp_table_free(&changes);
    }
    print_movers(out, &collective_grid, &study->tables[GP_STUDY_COLLECTIVES]);
    print_movers(out, &kernel_grid, &study->tables[GP_STUDY_KERNELS]);
    const struct gp_table *machines = &study->tables[GP_STUDY_MACHINES];
    if (gp_table_count_known(machines, "peak_memory_bytes") ||
        gp_table_count_known(machines, "memory_used_bytes"))
        gp_grid_print(out, &gpu_grid, machines);
    if (gp_table_count_known(machines, "cpu_cores"))
        gp_grid_print(out, &host_grid, machines);
    print_setup(out, &study->tables[GP_STUDY_SETUP], configurations->row_count);
}

void gp_output_whatif_text(FILE *out, const struct gp_whatif *whatif)
{
    static const struct gp_grid grid = {"What other changes would give",
                                        MAX_ROWS,
                                        {{"change", "change", GP_GRID_ALWAYS},
                                         {"predicted_step_ns", "step", GP_GRID_ALWAYS},
                                         {"speedup", "speed-up", GP_GRID_ALWAYS}}};
    gp_grid_print_opening(out, &whatif->findings, &whatif->warnings);
    gp_grid_print(out, &grid, &whatif->scenarios);
}
