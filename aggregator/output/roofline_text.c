/* A roofline for people: sentences, then tables. */
#include "aggregator/output/formats.h"
#include "aggregator/output/grid.h"

enum {
    MAX_ROWS = 40
};

static const struct gp_grid kernel_grid = {
    "Kernels (L1, L2 and DRAM are FLOPs for each byte there; near is its share of the bounding "
    "roof)",
    MAX_ROWS,
    {{"number", "#", GP_GRID_ALWAYS},
     {"step_pct", "of step", GP_GRID_IF_KNOWN},
     {"launches", "runs", GP_GRID_ALWAYS},
     {"time_ns", "time", GP_GRID_ALWAYS},
     {"gflop_per_s", "GFLOP/s", GP_GRID_ALWAYS},
     {"intensity.l1", "L1", GP_GRID_ALWAYS},
     {"intensity.l2", "L2", GP_GRID_ALWAYS},
     {"intensity.dram", "DRAM", GP_GRID_ALWAYS},
     {"bound", "bound", GP_GRID_IF_KNOWN},
     {"attained_pct", "near", GP_GRID_IF_KNOWN},
     {"name", "name", GP_GRID_ALWAYS}},
};

static const struct gp_grid version_grid = {
    "Versions (the speed-up is of a launch, over the version before)",
    MAX_ROWS,
    {{"number", "#", GP_GRID_ALWAYS},
     {"previous", "follows", GP_GRID_IF_KNOWN},
     {"speedup", "speed-up", GP_GRID_IF_KNOWN},
     {"file", "file", GP_GRID_ALWAYS},
     {"name", "name", GP_GRID_ALWAYS}},
};

static const struct gp_grid ceiling_grid = {
    "Ceilings",
    MAX_ROWS,
    {{"name", "roof", GP_GRID_ALWAYS},
     {"gb_per_s", "GB/s", GP_GRID_IF_KNOWN},
     {"gflop_per_s", "GFLOP/s", GP_GRID_IF_KNOWN},
     {"from", "from", GP_GRID_ALWAYS},
     {"file", "file", GP_GRID_IF_VARIED}},
};

void gp_output_roofline_text(FILE *out, const struct gp_roofline *roofline)
{
    gp_grid_print_opening(out, &roofline->findings, &roofline->warnings);
    gp_grid_print(out, &kernel_grid, &roofline->kernels);
    if (roofline->files.count > 1)
        gp_grid_print(out, &version_grid, &roofline->kernels);
    gp_grid_print(out, &ceiling_grid, &roofline->ceilings);
}
