/* The ranks' part of the live view: a bar for each, of where its time went. */
#ifndef GP_OUTPUT_LIVE_BARS_H
#define GP_OUTPUT_LIVE_BARS_H

#include "aggregator/live/view.h"
#include "aggregator/output/live/canvas.h"

/* Which rows the user wants. Drawing brings `first` into range, and sets the last two. */
struct gp_bars_choice {
    size_t first;
    bool other_order; /* than the usual: by rank if all fit, and else the worst first */
    size_t shown;
    bool worst_first;
};

/* Adds at most so many lines. */
void gp_bars_draw(struct gp_canvas *canvas, const struct gp_view *view, size_t lines,
                  struct gp_bars_choice *choice);

#endif
