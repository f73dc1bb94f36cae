/* The terminal on stdout, taken over for a full-screen view. It is given back on exit, when a
 * user or a hang-up ends the process, and for as long as the process is suspended. */
#ifndef GP_CLI_TERMINAL_H
#define GP_CLI_TERMINAL_H

#include "aggregator/output/live/canvas.h"

enum gp_key_press {
    GP_PRESS_NONE, /* the time is up, or the screen must be drawn again */
    GP_PRESS_QUIT,
    GP_PRESS_SORT,
    GP_PRESS_UP,
    GP_PRESS_DOWN,
    GP_PRESS_PAGE_UP,
    GP_PRESS_PAGE_DOWN,
    GP_PRESS_HOME,
    GP_PRESS_END,
};

/* Whether stdin and stdout are a terminal that can be drawn on. */
bool gp_terminal_is_screen(void);

/* An empty canvas that suits the screen while it is taken, and else lines on stdout. */
struct gp_canvas gp_terminal_make_canvas(void);

/* For when the screen is not taken. */
void gp_terminal_print(const struct gp_canvas *canvas);

GP_NODISCARD bool gp_terminal_take(struct gp_error *err);
void gp_terminal_give_back(void);
void gp_terminal_show(const struct gp_canvas *canvas);
enum gp_key_press gp_terminal_wait(int64_t most_ns);

#endif
