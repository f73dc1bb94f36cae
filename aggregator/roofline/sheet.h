/* One of Nsight Compute's CSV files: its details page, with a row for each metric, or its raw page,
 * with a row for each launch. All text here is clean. */
#ifndef GP_ROOFLINE_SHEET_H
#define GP_ROOFLINE_SHEET_H

#include <string.h>

#include "proto/map.h"

struct gp_metric {
    double value; /* in bytes, cycles, instructions and seconds; NaN in a launch that failed */
    bool rounded; /* by a scaled unit, or by a spreadsheet */
    char *text, *unit;
    size_t line;
};

struct gp_sheet_launch {
    char *kernel, *capability, *device; /* the last two may be NULL */
    struct gp_map metrics;              /* by name with its zero, in which smsp__ has become sm__ */
};

/* All zeroes may be freed. */
struct gp_sheet {
    struct gp_map launches;
    gp_strings complaints; /* Nsight Compute's own errors */
    size_t cut_line;       /* the last line that is cut short, or 0 */
};

/* A file with no table is no failure if Nsight Compute has said why. */
GP_NODISCARD bool gp_sheet_read(struct gp_sheet *sheet, const char *path, struct gp_error *err);
void gp_sheet_free(struct gp_sheet *sheet);

/* NULL if the launch lacks it. */
static inline const struct gp_metric *gp_sheet_borrow(const struct gp_sheet_launch *launch,
                                                      const char *name)
{
    return gp_map_find(&launch->metrics, name, strlen(name) + 1);
}

#endif
