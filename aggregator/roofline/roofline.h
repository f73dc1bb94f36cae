/* Everything that `gpuprof roofline` says, in any format. It owns its contents. */
#ifndef GP_ROOFLINE_ROOFLINE_H
#define GP_ROOFLINE_ROOFLINE_H

#include "aggregator/analysis/report.h"
#include "aggregator/roofline/effort.h"

#define GP_ROOFLINE_OPTION "an option" /* as the origin of a ceiling */
#define GP_ROOFLINE_PERMISSION                                                                     \
    "Reading the GPU's counters needs permission: run as root, give a container CAP_SYS_ADMIN, "   \
    "or have the nvidia module loaded with NVreg_RestrictProfilingToAdminUsers=0"

struct gp_roofline_options {
    double peaks[GP_ROOF_COUNT]; /* GB/s and GFLOP/s; 0 to take the device's */
    const char *capability;      /* for files that do not give it; or NULL */
    const struct gp_report *run; /* to weigh the kernels by; or NULL */
};

/* A kernel's launches in one file, summed. */
struct gp_roofline_kernel {
    char *name;
    size_t file;
    int64_t launches;
    struct gp_effort effort; /* its peaks are the file's ceilings */
    double step_pct;         /* NaN if it is unknown */
};
typedef GP_ARRAY(struct gp_roofline_kernel) gp_roofline_kernels;

/* All zeroes to begin with. */
struct gp_roofline {
    gp_strings files, devices; /* a device is "" where the file does not name it */
    gp_roofline_kernels all;

    struct gp_table kernels, ceilings;
    gp_strings findings, warnings;
    bool simulated;
};

/* gather.c. Adds a file's kernels; `name` is what the output calls it. */
GP_NODISCARD bool gp_roofline_add(struct gp_roofline *roofline, const char *path, const char *name,
                                  const struct gp_roofline_options *options, struct gp_error *err);

/* weights.c: sets each kernel's share of the run's time. */
void gp_roofline_weigh(struct gp_roofline *roofline, const struct gp_report *run);

/* roofline.c: makes the tables and the findings. It fails if no kernel was measured. */
GP_NODISCARD bool gp_roofline_finish(struct gp_roofline *roofline,
                                     const struct gp_roofline_options *options,
                                     struct gp_error *err);
void gp_roofline_free(struct gp_roofline *roofline);

#endif
