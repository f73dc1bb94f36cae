/* What a launch did, and what its GPU could have done, from its metrics. docs/roofline.md has the
 * formulas. */
#ifndef GP_ROOFLINE_EFFORT_H
#define GP_ROOFLINE_EFFORT_H

#include "aggregator/roofline/sheet.h"

enum gp_roof {
    GP_ROOF_L1, /* these three count bytes, and the rest FLOPs */
    GP_ROOF_L2,
    GP_ROOF_DRAM,
    GP_ROOF_FP64,
    GP_ROOF_FP32,
    GP_ROOF_FP16,
    GP_ROOF_TENSOR_FP64,
    GP_ROOF_TENSOR_TF32,
    GP_ROOF_TENSOR_FP16, /* and bf16 */
    GP_ROOF_TENSOR_FP8,
    GP_ROOF_TENSOR_FP4,
    GP_ROOF_COUNT,
};

enum {
    GP_ROOF_LEVELS = GP_ROOF_FP64
};

extern const char *const gp_roof_names[GP_ROOF_COUNT];

/* Whatever is unknown is NaN. */
struct gp_effort {
    double seconds;
    double amounts[GP_ROOF_COUNT];
    double peaks_per_s[GP_ROOF_COUNT];
    double uncounted_tensor_instructions; /* they ran, but their FLOPs are unknown */
    bool rounded;
};

/* `capability` stands in for one that the launch does not give, and may be NULL. */
struct gp_effort gp_effort_of(const struct gp_sheet_launch *launch, const char *capability);

/* The metrics that the above reads, with commas between, of those that a GPU has. `available`
 * holds their names without suffixes, each with its zero. The caller frees the result. */
char *gp_effort_list_metrics(const struct gp_map *available);

#endif
