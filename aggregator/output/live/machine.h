/* The lines of `top` on sensors and alerts. */
#ifndef GP_OUTPUT_LIVE_MACHINE_H
#define GP_OUTPUT_LIVE_MACHINE_H

#include "aggregator/analysis/report.h"
#include "aggregator/output/live/canvas.h"

/* These two add to the last line. */
void gp_machine_draw_gpus(struct gp_canvas *canvas, const struct gp_report *report);
void gp_machine_draw_hosts(struct gp_canvas *canvas, const struct gp_report *report);

void gp_machine_draw_alerts(struct gp_canvas *canvas, const struct gp_report *report);

#endif
