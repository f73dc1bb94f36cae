#include "aggregator/output/live/bars.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "proto/text.h"

enum {
    FIGURE_WIDTH = 5,
    MAX_HOST_WIDTH = 16,
    WIDTH_FOR_FIGURES = 56,
    WIDTH_FOR_HOSTS = 76,
    LINES_FOR_MAP = 7,
    LINES_FOR_MEAN = 4,
};

static const struct {
    const char *name, *heading, *glyphs[2];
    enum gp_style style;
} parts[GP_SHARE_COUNT] = {
    {"compute", "comp", {"#", "█"}, GP_STYLE_GREEN}, {"comm", "comm", {"=", "▓"}, GP_STYLE_CYAN},
    {"wait", "wait", {"~", "░"}, GP_STYLE_YELLOW},   {"copy", "copy", {"+", "▒"}, GP_STYLE_MAGENTA},
    {"idle", "idle", {".", "·"}, GP_STYLE_DIM},
};

struct row {
    size_t index;
    char name[48];
    const char *host;
    char mark; /* '!' for a straggler, 'x' for lost records, '?' for none lately; else a space */
    bool timed;
    double shares[GP_SHARE_COUNT], caused_ns;
};
typedef GP_ARRAY(struct row) rows;

struct layout {
    size_t name, host, bar;
    bool figures, copies;
};

static bool has_losses(const struct gp_table *ranks, size_t i)
{
    return gp_table_number(ranks, i, "records.produced") >
           gp_table_number(ranks, i, "records.stored");
}

static struct row read_row(const struct gp_table *ranks, size_t i)
{
    struct row row = {i, .host = gp_table_borrow_cell(ranks, i, "host")->text,
                      .caused_ns = fmax(gp_table_number(ranks, i, "caused_wait_ns"), 0)};
    row.timed = gp_view_share_out(ranks, i, row.shares);
    row.mark = gp_table_number(ranks, i, "late") > 0 ? '!'
               : has_losses(ranks, i)                ? 'x'
               : row.timed                           ? ' '
                                                     : '?';
    double rank = gp_table_number(ranks, i, "rank"), gpu = gp_table_number(ranks, i, "gpu.index");
    bool several = (i && gp_table_number(ranks, i - 1, "rank") == rank) ||
                   (i + 1 < ranks->row_count && gp_table_number(ranks, i + 1, "rank") == rank);
    if (several && !isnan(gpu))
        snprintf(row.name, sizeof row.name, "%.0f/%.0f", rank, gpu);
    else
        snprintf(row.name, sizeof row.name, "%.0f", rank);
    return row;
}

static size_t gravity(char mark)
{
    return strlen(strchr("!x? ", mark));
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->mark != b->mark)
        return GP_COMPARE(gravity(b->mark), gravity(a->mark));
    return a->caused_ns != b->caused_ns ? GP_COMPARE(b->caused_ns, a->caused_ns)
                                        : GP_COMPARE(a->index, b->index);
}

static struct layout lay_out(const struct gp_canvas *canvas, const rows *all)
{
    struct layout layout = {.name = strlen("rank"), .figures = canvas->width >= WIDTH_FOR_FIGURES};
    GP_EACH (row, *all) {
        layout.name = GP_MAX(layout.name, strlen(row->name));
        layout.copies |= row->timed && row->shares[GP_SHARE_COPIES] >= 0.005;
        if (row->host && canvas->width >= WIDTH_FOR_HOSTS)
            layout.host = GP_MAX(layout.host, GP_MIN(gp_text_width(row->host), MAX_HOST_WIDTH) + 1);
    }
    size_t taken = layout.name + 2 + layout.host +
                   layout.figures * FIGURE_WIDTH * (GP_SHARE_COUNT - !layout.copies);
    layout.bar = canvas->width - GP_MIN(canvas->width, taken);
    return layout;
}

static bool is_listed(const struct layout *layout, size_t part)
{
    return part != GP_SHARE_COPIES || layout->copies;
}

static void pad(struct gp_canvas *canvas, size_t column)
{
    gp_canvas_repeat(canvas, GP_STYLE_PLAIN, " ", column - GP_MIN(column, canvas->column));
}

static void draw_heading(struct gp_canvas *canvas, const struct layout *layout)
{
    size_t start = layout->name + 2 + layout->host, width = canvas->width;
    gp_canvas_add_line(canvas);
    gp_canvas_put(canvas, GP_STYLE_BOLD, "%*s", (int)layout->name, "rank");
    pad(canvas, start);
    canvas->width = GP_MIN(width, start + layout->bar);
    bool roomy = layout->bar >= strlen("# compute = comm ~ wait + copy . idle ");
    for (size_t i = 0; i < GP_SHARE_COUNT; i++)
        if (is_listed(layout, i))
            gp_canvas_put_optional(canvas, parts[i].style, "%s%s%s%s", i ? " " : "",
                                   parts[i].glyphs[canvas->unicode], roomy ? " " : "",
                                   roomy ? parts[i].name : parts[i].heading);
    canvas->width = width;
    if (layout->figures)
        pad(canvas, start + layout->bar);
    for (size_t i = 0; layout->figures && i < GP_SHARE_COUNT; i++)
        if (is_listed(layout, i))
            gp_canvas_put(canvas, GP_STYLE_BOLD, "%*s", FIGURE_WIDTH, parts[i].heading);
}

/* Each part ends where the running total does, so that rounding does not add up. */
static void draw_bar(struct gp_canvas *canvas, const struct layout *layout, const double *shares)
{
    size_t start = canvas->column;
    double total = 0;
    for (size_t i = 0; i < GP_SHARE_COUNT; i++) {
        total += fmax(shares[i], 0);
        size_t end = start + (size_t)lround(fmin(total, 1) * (double)layout->bar);
        gp_canvas_repeat(canvas, parts[i].style, parts[i].glyphs[canvas->unicode],
                         end - GP_MIN(end, canvas->column));
    }
    pad(canvas, start + layout->bar);
    for (size_t i = 0; layout->figures && i < GP_SHARE_COUNT; i++)
        if (is_listed(layout, i) && isnan(shares[i]))
            gp_canvas_put(canvas, GP_STYLE_DIM, "%*s", FIGURE_WIDTH, "n/a");
        else if (is_listed(layout, i))
            gp_canvas_put(canvas, GP_STYLE_PLAIN, "%*.0f%%", FIGURE_WIDTH - 1, 100 * shares[i]);
}

static void draw_row(struct gp_canvas *canvas, const struct layout *layout, const struct row *row)
{
    gp_canvas_add_line(canvas);
    gp_canvas_put(canvas, row->mark == ' ' ? GP_STYLE_PLAIN : GP_STYLE_ALARM, "%*s%c ",
                  (int)layout->name, row->name, row->mark);
    if (layout->host && row->host) { /* hosts differ at the end of the first part of their names */
        size_t length = strcspn(row->host, ".");
        const char *host = row->host;
        char *shown =
            gp_format("%.*s", (int)(strchr("0123456789", *host) ? strlen(host) : length), host);
        size_t excess = gp_text_width(shown) - GP_MIN(gp_text_width(shown), layout->host - 1);
        host = shown + (excess ? gp_text_fit(shown, excess + 3) : 0);
        gp_canvas_put(canvas, GP_STYLE_DIM, "%s%s", excess ? ".." : "", host);
        free(shown);
    }
    pad(canvas, layout->name + 2 + layout->host);
    if (row->timed)
        draw_bar(canvas, layout, row->shares);
    else
        gp_canvas_put(canvas, GP_STYLE_DIM, "no records in this stretch");
}

/* All the rows in one line. A column has its rows' gravest mark, or else their mean compute. */
static void draw_map(struct gp_canvas *canvas, const struct layout *layout, const rows *all)
{
    gp_canvas_add_line(canvas);
    gp_canvas_put(canvas, GP_STYLE_PLAIN, "%*s", (int)layout->name, "map");
    pad(canvas, layout->name + 2 + layout->host);
    size_t columns = GP_MIN(layout->bar, all->count);
    for (size_t column = 0; column < columns; column++) {
        size_t first = column * all->count / columns, past = (column + 1) * all->count / columns;
        char mark = ' ';
        double compute = 0;
        for (const struct row *row = all->items + first; row < all->items + past; row++) {
            mark = gravity(row->mark) > gravity(mark) ? row->mark : mark;
            compute += row->shares[GP_SHARE_COMPUTE];
        }
        if (mark == ' ')
            gp_canvas_put_level(canvas, GP_STYLE_GREEN, compute / (double)(past - first));
        else
            gp_canvas_put(canvas, GP_STYLE_ALARM, "%c", mark);
    }
    gp_canvas_put_optional(canvas, GP_STYLE_DIM, " compute, by rank");
}

void gp_bars_draw(struct gp_canvas *canvas, const struct gp_view *view, size_t lines,
                  struct gp_bars_choice *choice)
{
    const struct gp_table *ranks = &view->report.tables[GP_TABLE_RANKS];
    rows all = {0};
    for (size_t i = 0; i < ranks->row_count; i++)
        GP_PUSH(all) = read_row(ranks, i);
    struct layout layout = lay_out(canvas, &all);
    struct row mean = {.name = "all", .mark = ' '};
    mean.timed = gp_view_share_out(&view->report.tables[GP_TABLE_OVERALL], 0, mean.shares);

    size_t end = canvas->lines + lines;
    if (all.count && lines > 1)
        draw_heading(canvas, &layout);
    if (all.count > 1 && mean.timed && lines >= LINES_FOR_MEAN && lines != all.count + 1)
        draw_row(canvas, &layout, &mean);
    bool crowded = all.count > end - canvas->lines;
    if (crowded && lines >= LINES_FOR_MAP)
        draw_map(canvas, &layout, &all);

    choice->worst_first = crowded != choice->other_order;
    choice->shown = GP_MIN(all.count, end - canvas->lines);
    choice->first = GP_MIN(choice->first, all.count - choice->shown);
    if (choice->worst_first)
        GP_SORT(all, compare_rows);
    for (size_t i = 0; i < choice->shown; i++)
        draw_row(canvas, &layout, &all.items[choice->first + i]);
    free(all.items);
}
