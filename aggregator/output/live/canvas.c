#include "aggregator/output/live/canvas.h"

#include <math.h>
#include <string.h>

#include "proto/text.h"

#define ELLIPSIS "..."

void gp_canvas_free(struct gp_canvas *canvas)
{
    GP_EACH (span, canvas->spans)
        free(span->text);
    free(canvas->spans.items);
}

void gp_canvas_add_line(struct gp_canvas *canvas)
{
    canvas->lines++;
    canvas->column = 0;
}

/* To a terminal that does not speak UTF-8, some of its bytes are commands. */
static void keep_to_ascii(char *text)
{
    char *out = text;
    for (; *text; text++)
        if (!(*text & 0x80))
            *out++ = *text;
        else if (*text & 0x40) /* the first byte of a character */
            *out++ = '?';
    *out = '\0';
}

/* A cut is marked, so that part of a number is not taken for all of it. */
static void put_text(struct gp_canvas *canvas, enum gp_style style, const char *text)
{
    size_t room = gp_canvas_columns_left(canvas), width = gp_text_width(text);
    size_t dots = width > room ? GP_MIN(room, strlen(ELLIPSIS)) : 0;
    if (!room || !*text || canvas->lines > canvas->height)
        return;
    char *shown =
        gp_format("%.*s%.*s", (int)gp_text_fit(text, room - dots), text, (int)dots, ELLIPSIS);
    if (!canvas->unicode)
        keep_to_ascii(shown);
    GP_PUSH(canvas->spans) = (struct gp_span){canvas->lines - 1, canvas->column, style, shown};
    canvas->column += dots ? room : gp_text_width(shown);
}

void gp_canvas_put(struct gp_canvas *canvas, enum gp_style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = gp_vformat(format, args);
    va_end(args);
    put_text(canvas, style, text);
    free(text);
}

void gp_canvas_put_optional(struct gp_canvas *canvas, enum gp_style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = gp_vformat(format, args);
    va_end(args);
    if (gp_text_width(text) <= gp_canvas_columns_left(canvas))
        put_text(canvas, style, text);
    free(text);
}

void gp_canvas_repeat(struct gp_canvas *canvas, enum gp_style style, const char *glyph,
                      size_t count)
{
    count = GP_MIN(count, gp_canvas_columns_left(canvas));
    char *text = gp_alloc(count + 1, strlen(glyph));
    for (char *end = text; count; count--)
        end = stpcpy(end, glyph);
    put_text(canvas, style, text);
    free(text);
}

void gp_canvas_put_level(struct gp_canvas *canvas, enum gp_style style, double level)
{
    static const char *const glyphs[2][8] = {{"_", ".", ",", "-", "=", "+", "*", "#"},
                                             {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    put_text(canvas, style, glyphs[canvas->unicode][lround(7 * fmin(fmax(level, 0), 1))]);
}

void gp_canvas_put_paragraph(struct gp_canvas *canvas, enum gp_style style, const char *text,
                             size_t most_lines)
{
    for (; *text && most_lines; most_lines--) {
        size_t length = gp_text_break(text, canvas->width);
        gp_canvas_add_line(canvas);
        gp_canvas_put(canvas, style, "%.*s", (int)(most_lines > 1 ? length : strlen(text)), text);
        text += length;
        text += strspn(text, " ");
    }
}
