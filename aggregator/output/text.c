/* The report for people: sentences, then tables. */
#include <string.h>

#include "aggregator/output/formats.h"
#include "aggregator/output/grid.h"

enum {
    MAX_RANK_ROWS = 64,
    MAX_ROWS = 12,
};

static const struct gp_grid time_grid = {
    "Time by rank (span = compute + exposed comm + exposed copy + idle)",
    MAX_RANK_ROWS,
    {{"rank", "rank", GP_GRID_LABEL},
     {"gpu.index", "GPU", GP_GRID_IF_VARIED},
     {"span_ns", "span", GP_GRID_ALWAYS},
     {"compute_ns", "compute", GP_GRID_ALWAYS},
     {"exposed_comm_ns", "exposed comm", GP_GRID_ALWAYS},
     {"exposed_memory_ns", "exposed copy", GP_GRID_IF_NOT_0},
     {"idle_ns", "idle", GP_GRID_IF_NOT_0},
     {"stalls_ns", "in stalls", GP_GRID_IF_NOT_0},
     {"comm_ns", "all comm", GP_GRID_ALWAYS},
     {"overlap_pct", "overlap", GP_GRID_ALWAYS}},
};

static const struct gp_grid wait_grid = {
    "Waiting and transfer, summed over each rank's collectives (which may run at once)",
    MAX_RANK_ROWS,
    {{"rank", "rank", GP_GRID_LABEL},
     {"gpu.index", "GPU", GP_GRID_IF_VARIED},
     {"collectives", "collectives", GP_GRID_ALWAYS},
     {"wait_ns", "wait", GP_GRID_ALWAYS},
     {"transfer_ns", "transfer", GP_GRID_ALWAYS},
     {"hidden_transfer_pct", "transfer hidden", GP_GRID_IF_KNOWN},
     {"times_last", "times last", GP_GRID_ALWAYS},
     {"caused_wait_ns", "caused wait", GP_GRID_ALWAYS},
     {"passed_on_wait_ns", "passed on", GP_GRID_IF_NOT_0}},
};

static const struct gp_grid difference_grid = {
    "GPU work that took a straggler longer than the mean of the other ranks",
    MAX_ROWS,
    {{"rank", "rank", GP_GRID_ALWAYS},
     {"time_ns", "time", GP_GRID_ALWAYS},
     {"others_time_ns", "others", GP_GRID_ALWAYS},
     {"launches", "launches", GP_GRID_ALWAYS},
     {"others_launches", "others", GP_GRID_ALWAYS},
     {"name", "name", GP_GRID_ALWAYS}},
};

static const struct gp_grid fit_grid = {
    "Transfer = latency + size / bandwidth, fitted over sizes (half is the size for half of busbw)",
    MAX_ROWS / 2,
    {{"op", "op", GP_GRID_ALWAYS},
     {"communicator", "communicator", GP_GRID_IF_VARIED},
     {"sizes", "sizes", GP_GRID_ALWAYS},
     {"latency_ns", "latency", GP_GRID_IF_KNOWN},
     {"busbw_gb_per_s", "busbw", GP_GRID_IF_KNOWN},
     {"half_bandwidth_bytes", "half", GP_GRID_IF_KNOWN},
     {"too_small", "too small", GP_GRID_IF_KNOWN},
     {"reason", "no bandwidth, because", GP_GRID_IF_KNOWN}},
};

static const struct gp_grid collective_grid = {
    "Collectives (transfer is the median, without waiting; bandwidths in GB/s)",
    MAX_ROWS,
    {{"op", "op", GP_GRID_ALWAYS},
     {"communicator", "communicator", GP_GRID_IF_VARIED},
     {"ranks", "ranks", GP_GRID_ALWAYS},
     {"bytes", "size", GP_GRID_ALWAYS},
     {"count", "count", GP_GRID_ALWAYS},
     {"operations", "fused", GP_GRID_IF_NOT_1},
     {"algorithm", "algo", GP_GRID_IF_KNOWN},
     {"protocol", "proto", GP_GRID_IF_KNOWN},
     {"transfer_ns", "transfer", GP_GRID_ALWAYS},
     {"algbw_gb_per_s", "algbw", GP_GRID_IF_KNOWN},
     {"busbw_gb_per_s", "busbw", GP_GRID_IF_KNOWN}},
};

static const struct gp_grid step_grid = {
    "Time by step, as a mean over ranks",
    MAX_ROWS,
    {{"step", "step", GP_GRID_ALWAYS},
     {"range_number", "marked", GP_GRID_IF_KNOWN},
     {"time_ns", "time", GP_GRID_ALWAYS},
     {"compute_ns", "compute", GP_GRID_ALWAYS},
     {"exposed_comm_ns", "exposed comm", GP_GRID_IF_NOT_0},
     {"exposed_memory_ns", "exposed copy", GP_GRID_IF_NOT_0},
     {"idle_ns", "idle", GP_GRID_IF_NOT_0},
     {"energy_j", "joules", GP_GRID_IF_KNOWN},
     {"kind", "kind", GP_GRID_IF_VARIED}},
};

static const struct gp_grid outlier_grid = {
    "Slowest steps (lost is the time beyond the median)",
    MAX_ROWS / 2,
    {{"step", "step", GP_GRID_ALWAYS},
     {"range_number", "marked", GP_GRID_IF_KNOWN},
     {"start_ns", "start", GP_GRID_ALWAYS},
     {"time_ns", "time", GP_GRID_ALWAYS},
     {"lost_ns", "lost", GP_GRID_ALWAYS}},
};

static const struct gp_grid phase_grid = {
    "GPU work by the range that launched it, over all ranks (per step is for one rank)",
    MAX_ROWS,
    {{"name", "phase", GP_GRID_ALWAYS},
     {"parent", "inside", GP_GRID_IF_KNOWN},
     {"count", "count", GP_GRID_IF_KNOWN},
     {"host_ns", "host", GP_GRID_IF_KNOWN},
     {"gpu_pct", "share", GP_GRID_IF_KNOWN},
     {"gpu_ns", "GPU", GP_GRID_IF_NOT_0},
     {"comm_ns", "comm", GP_GRID_IF_NOT_0},
     {"gpu_per_step_ns", "per step", GP_GRID_IF_NOT_0},
     {"launches", "launches", GP_GRID_IF_NOT_0}},
};

static const struct gp_grid operator_grid = {
    "Top operators, by the GPU work that they launched themselves, over all ranks",
    MAX_ROWS,
    {{"gpu_pct", "share", GP_GRID_ALWAYS},
     {"gpu_ns", "time", GP_GRID_ALWAYS},
     {"count", "calls", GP_GRID_ALWAYS},
     {"name", "name", GP_GRID_ALWAYS},
     {"shapes", "shapes", GP_GRID_IF_KNOWN}},
};

static const struct gp_grid window_grid = {
    "Windows in which all running ranks were traced",
    MAX_ROWS,
    {{"start_ns", "start", GP_GRID_ALWAYS},
     {"time_ns", "length", GP_GRID_ALWAYS},
     {"steps", "steps", GP_GRID_IF_KNOWN},
     {"first_step", "first", GP_GRID_IF_KNOWN},
     {"mean_step_ns", "mean step", GP_GRID_IF_KNOWN}},
};

static const struct gp_grid tally_grid = {
    "Collectives of the whole job, counted between windows too",
    MAX_ROWS,
    {{"op", "op", GP_GRID_ALWAYS},
     {"communicator", "communicator", GP_GRID_IF_VARIED},
     {"ranks", "ranks", GP_GRID_ALWAYS},
     {"count", "count", GP_GRID_ALWAYS},
     {"bytes", "total size", GP_GRID_ALWAYS}},
};

static const struct gp_grid kernel_grid = {
    "Top kernels, over all ranks (spread is the slowest rank's time over the mean)",
    MAX_ROWS,
    {{"time_pct", "share", GP_GRID_ALWAYS},
     {"time_ns", "time", GP_GRID_ALWAYS},
     {"launches", "launches", GP_GRID_ALWAYS},
     {"mean_ns", "mean", GP_GRID_ALWAYS},
     {"median_ns", "median", GP_GRID_ALWAYS},
     {"p99_ns", "p99", GP_GRID_ALWAYS},
     {"rank_spread", "spread", GP_GRID_IF_KNOWN},
     {"name", "name", GP_GRID_ALWAYS}},
};

static const struct gp_grid copy_grid = {
    "Copies by link, over all ranks",
    MAX_ROWS,
    {{"kind", "kind", GP_GRID_ALWAYS},
     {"link", "link", GP_GRID_IF_KNOWN},
     {"host_memory", "host memory", GP_GRID_IF_KNOWN},
     {"count", "count", GP_GRID_ALWAYS},
     {"bytes", "size", GP_GRID_ALWAYS},
     {"time_ns", "time", GP_GRID_ALWAYS},
     {"gb_per_s", "GB/s", GP_GRID_ALWAYS}},
};

static const struct gp_grid recording_grid = {
    "Recording (clocks are corrected, to within their error)",
    MAX_RANK_ROWS,
    {{"rank", "rank", GP_GRID_LABEL},
     {"host", "host", GP_GRID_IF_KNOWN},
     {"device", "device", GP_GRID_IF_KNOWN},
     {"complete", "complete", GP_GRID_ALWAYS},
     {"records.stored", "records", GP_GRID_ALWAYS},
     {"records.dropped", "dropped", GP_GRID_ALWAYS},
     {"clock.offset_ns", "offset", GP_GRID_ALWAYS},
     {"clock.drift_ppm", "drift ppm", GP_GRID_IF_NOT_0},
     {"clock.error_ns", "error", GP_GRID_ALWAYS}},
};

void gp_output_summary(FILE *out, const struct gp_report *report)
{
    size_t ranked = report->tables[GP_TABLE_DIAGNOSIS].row_count;
    for (size_t i = 0; i < report->findings.count; i++) {
        size_t place = i - report->first_ranked;
        char lead[32] = "";
        if (place < ranked)
            snprintf(lead, sizeof lead, "%zu. ", place + 1);
        if (ranked && place == 0)
            fputs("\nFindings, by the time at stake:\n", out);
        if (ranked && place == ranked)
            fputc('\n', out);
        gp_grid_print_paragraph(out, lead, report->findings.items[i]);
    }
    gp_grid_print_warnings(out, &report->warnings);
}

static bool any_row_has(const struct gp_table *table, size_t rows, const char *key)
{
    for (size_t row = 0; row < GP_MIN(rows, table->row_count); row++)
        if (gp_table_borrow_cell(table, row, key)->integer)
            return true;
    return false;
}

static void print_origin(FILE *out, const struct gp_table *run)
{
    static const char *const lines[][2] = {
        {"path", "Run:     "}, {"label", "Label:   "}, {"command", "Command: "}};
    fputc('\n', out);
    for (size_t i = 0; i < GP_COUNT(lines); i++) {
        const struct gp_cell *cell = gp_table_borrow_cell(run, 0, lines[i][0]);
        if (cell->known)
            gp_grid_print_paragraph(out, lines[i][1], cell->text);
    }
}

/* A large job has hundreds of communicators that do the same, and would fill the table with one
 * kind. The rows come with the most transfer first, so the first of a kind is its slowest. */
static void print_collectives(FILE *out, const struct gp_table *all)
{
    struct gp_table kinds = gp_table_new(all->columns);
    struct gp_map seen = {0};
    for (size_t row = 0; all->row_count > collective_grid.max_rows && row < all->row_count; row++) {
        char *kind =
            gp_format("%s %g %.0f", gp_table_borrow_cell(all, row, "op")->text,
                      gp_table_number(all, row, "ranks"), gp_table_number(all, row, "bytes"));
        if (!(*(size_t *)gp_map_get(&seen, kind, strlen(kind), sizeof(size_t)))++)
            gp_table_copy_row(&kinds, all, row);
        free(kind);
    }
    bool folds = kinds.row_count && kinds.row_count < all->row_count;
    gp_grid_print(out, &collective_grid, folds ? &kinds : all);
    if (folds)
        fprintf(out,
                "Of alike communicators, the one with the most transfer is shown; --json has "
                "all %zu rows\n",
                all->row_count);
    gp_map_clear(&seen);
    gp_table_free(&kinds);
}

void gp_output_text(FILE *out, const struct gp_report *report)
{
    const struct gp_table *tables = report->tables, *ranks = &tables[GP_TABLE_RANKS];
    const struct gp_cell *balance =
        gp_table_borrow_cell(&tables[GP_TABLE_IMBALANCE], 0, "load_balance");
    gp_output_summary(out, report);
    if (any_row_has(ranks, SIZE_MAX, "span_ns"))
        gp_grid_print(out, &time_grid, ranks);
    if (balance->known && ranks->row_count > 1)
        fprintf(out, "Load balance (mean compute / largest): %.2f\n", balance->real);
    if (any_row_has(ranks, SIZE_MAX, "collectives"))
        gp_grid_print(out, &wait_grid, ranks);
    gp_grid_print(out, &difference_grid, &tables[GP_TABLE_DIFFERENCES]);
    print_collectives(out, &tables[GP_TABLE_COLLECTIVES]);
    if (any_row_has(&tables[GP_TABLE_COLLECTIVES], MAX_ROWS, "lower_bound"))
        fputs(
            ">= marks a lower bound: a non-blocking call may finish before the program sees it.\n",
            out);
    if (any_row_has(&tables[GP_TABLE_FITS], fit_grid.max_rows, "latency_ns"))
        gp_grid_print(out, &fit_grid, &tables[GP_TABLE_FITS]);
    gp_grid_print(out, &tally_grid, &tables[GP_TABLE_TALLIES]);
    gp_grid_print(out, &window_grid, &tables[GP_TABLE_WINDOWS]);
    gp_grid_print(out, &step_grid, &tables[GP_TABLE_EACH_STEP]);
    gp_grid_print(out, &outlier_grid, &tables[GP_TABLE_OUTLIERS]);
    gp_grid_print(out, &phase_grid, &tables[GP_TABLE_PHASES]);
    gp_grid_print(out, &operator_grid, &tables[GP_TABLE_OPERATORS]);
    gp_grid_print(out, &kernel_grid, &tables[GP_TABLE_KERNELS]);
    gp_grid_print(out, &copy_grid, &tables[GP_TABLE_COPIES]);
    gp_output_machine_text(out, report);
    gp_grid_print(out, &recording_grid, ranks);
    print_origin(out, &tables[GP_TABLE_RUN]);
}
