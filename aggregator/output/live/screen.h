/* Lays the live view out on a canvas of any size. What matters most comes first. */
#ifndef GP_OUTPUT_LIVE_SCREEN_H
#define GP_OUTPUT_LIVE_SCREEN_H

#include "aggregator/output/live/bars.h"

void gp_screen_draw(struct gp_canvas *canvas, const struct gp_view *view,
                    struct gp_bars_choice *choice);

/* What is shown before the first view. */
void gp_screen_draw_waiting(struct gp_canvas *canvas, const char *folder, bool exists);

#endif
