/* Results as one web page that needs nothing beside it, and takes about 10 MB at most. */
#ifndef GP_OUTPUT_HTML_H
#define GP_OUTPUT_HTML_H

#include <stdio.h>

#include "aggregator/analysis/report.h"
#include "aggregator/output/destination.h"
#include "aggregator/roofline/roofline.h"
#include "aggregator/study/study.h"

/* The destination has been checked. These open, write and commit it. */
GP_NODISCARD bool gp_html_write_report(struct gp_destination *to, const struct gp_report *report,
                                       const struct gp_cover *cover, const struct gp_scene *scene,
                                       struct gp_error *err);
GP_NODISCARD bool gp_html_write_study(struct gp_destination *to, const struct gp_study *study,
                                      struct gp_error *err);
GP_NODISCARD bool gp_html_write_roofline(struct gp_destination *to,
                                         const struct gp_roofline *roofline, struct gp_error *err);

/* The chart of that page, as SVG that also stands alone. The caller checks the stream. */
void gp_html_draw_roofline(FILE *out, const struct gp_roofline *roofline);

#endif
