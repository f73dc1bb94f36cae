/* Lines of styled text for a terminal. Whatever does not fit is cut off. */
#ifndef GP_OUTPUT_LIVE_CANVAS_H
#define GP_OUTPUT_LIVE_CANVAS_H

#include "proto/array.h"

enum gp_style {
    GP_STYLE_PLAIN,
    GP_STYLE_BOLD,
    GP_STYLE_DIM,
    GP_STYLE_ALARM,
    GP_STYLE_GREEN,
    GP_STYLE_CYAN,
    GP_STYLE_YELLOW,
    GP_STYLE_MAGENTA,
    GP_STYLE_COUNT,
};

struct gp_span {
    size_t line, column;
    enum gp_style style;
    char *text;
};

/* Set the first three; zero the rest. */
struct gp_canvas {
    size_t width, height; /* the height is SIZE_MAX where lines scroll */
    bool unicode;         /* else all that is not ASCII becomes '?' */
    GP_ARRAY(struct gp_span) spans;
    size_t lines, column; /* the second is of the last line */
};

void gp_canvas_free(struct gp_canvas *canvas);
void gp_canvas_add_line(struct gp_canvas *canvas);

/* These add clean text to the last line. An optional part goes in whole or not at all. */
GP_PRINTF(3)
void gp_canvas_put(struct gp_canvas *canvas, enum gp_style style, const char *format, ...);
GP_PRINTF(3)
void gp_canvas_put_optional(struct gp_canvas *canvas, enum gp_style style, const char *format, ...);
void gp_canvas_repeat(struct gp_canvas *canvas, enum gp_style style, const char *glyph,
                      size_t count);

/* One column, as high as a level from 0 to 1. */
void gp_canvas_put_level(struct gp_canvas *canvas, enum gp_style style, double level);

/* Adds new lines, broken at spaces, but no more than so many. */
void gp_canvas_put_paragraph(struct gp_canvas *canvas, enum gp_style style, const char *text,
                             size_t most_lines);

static inline size_t gp_canvas_columns_left(const struct gp_canvas *canvas)
{
    return canvas->width - canvas->column;
}

static inline size_t gp_canvas_lines_left(const struct gp_canvas *canvas)
{
    return canvas->height - GP_MIN(canvas->height, canvas->lines);
}

#endif
