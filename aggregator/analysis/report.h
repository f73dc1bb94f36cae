/* Everything that `gpuprof report` says, in any format. It owns its contents. */
#ifndef GP_ANALYSIS_REPORT_H
#define GP_ANALYSIS_REPORT_H

#include "aggregator/analysis/scene/scene.h"
#include "aggregator/analysis/table.h"
#include "aggregator/steps/cover.h"

enum gp_table_id {
    GP_TABLE_RUN, /* one row */
    GP_TABLE_RANKS,
    GP_TABLE_IMBALANCE, /* one row */
    GP_TABLE_STRAGGLERS,
    GP_TABLE_COLLECTIVES,
    GP_TABLE_KERNELS,
    GP_TABLE_COPIES,
    GP_TABLE_STEPS, /* one row */
    GP_TABLE_EACH_STEP,
    GP_TABLE_OUTLIERS,
    GP_TABLE_CHANGES,
    GP_TABLE_WINDOWS,
    GP_TABLE_TALLIES,
    GP_TABLE_PHASES,
    GP_TABLE_OPERATORS,
    GP_TABLE_OVERALL, /* one row */
    GP_TABLE_DIFFERENCES,
    GP_TABLE_FITS,
    GP_TABLE_SETUP,
    GP_TABLE_CLEARED,
    GP_TABLE_STUCK,
    GP_TABLE_GPUS,
    GP_TABLE_PROCESSES,
    GP_TABLE_PORTS,
    GP_TABLE_MEMORY,
    GP_TABLE_MACHINE, /* one row. From here on they are made from the others */
    GP_TABLE_ALERTS,
    GP_TABLE_DIAGNOSIS,
    GP_TABLE_COUNT,
};

#define GP_MACHINE_COLUMNS                                                                         \
    {"peak_memory_bytes", GP_UNIT_BYTES}, {"covered_peak_memory_bytes", GP_UNIT_BYTES},            \
        {"memory_is_lower_bound", GP_UNIT_FLAG}, {"memory_used_bytes", GP_UNIT_BYTES},             \
        {"energy_j", GP_UNIT_RATIO}, {"energy_per_step_j", GP_UNIT_RATIO},                         \
        {"power_w", GP_UNIT_RATIO}, {"utilisation_pct", GP_UNIT_PERCENT},                          \
        {"tensor_active_pct", GP_UNIT_PERCENT}, {"sm_clock_mhz", GP_UNIT_NUMBER},                  \
        {"throttled_pct", GP_UNIT_PERCENT}, {"max_temperature_c", GP_UNIT_NUMBER},                 \
        {"cpu_cores", GP_UNIT_RATIO}, {"helper_cpu_cores", GP_UNIT_RATIO},                         \
        {"run_delay_pct", GP_UNIT_PERCENT}, {"cgroup_throttled_pct", GP_UNIT_PERCENT},             \
        {"read_bytes_per_s", GP_UNIT_BYTES}, {"rdma_gb_per_s", GP_UNIT_GB_PER_S},                  \
    {                                                                                              \
        "ethernet_gb_per_s", GP_UNIT_GB_PER_S                                                      \
    }

#define GP_MEMORY_CAVEAT                                                                           \
    "That is what it took from the driver: a caching allocator, such as PyTorch's, hides its "     \
    "tensors."

/* The table's key in the JSON report, such as "kernels" or "steps.each"; "run" for the top level.
 */
const char *gp_report_borrow_table_name(enum gp_table_id id);

struct gp_report {
    struct gp_table tables[GP_TABLE_COUNT];
    gp_strings findings; /* the sentences that open it */
    size_t first_ranked; /* from this one on, they are the rows of the diagnosis */
    gp_strings warnings;
    bool knows_stuck; /* else an empty table of what is stuck says nothing */
};

/* In a team, only the leader's report has anything in it. The scene, unless it is NULL, is filled
 * in by the same pass. */
void gp_report_make(struct gp_report *report, const struct gp_cover *cover, struct gp_scene *scene);
/* Without findings or a diagnosis, which take the longest. */
void gp_report_make_brief(struct gp_report *report, const struct gp_cover *cover);
void gp_report_free(struct gp_report *report);

#endif
