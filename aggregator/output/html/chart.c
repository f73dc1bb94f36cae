/* A roofline as SVG. It stands alone, and inside a page takes that page's colours. */
#include <math.h>

#include "aggregator/output/html/html.h"
#include "aggregator/output/html/page.h"
#include "proto/text.h"

enum {
    WIDTH = 960,
    LEFT = 92,
    RIGHT = WIDTH - 24,
    TOP = 36,
    BOTTOM = 520,
    LEGEND = BOTTOM + 84,
    LINE = 19,
    MAX_PATHS = 8,
    MAX_DRAWN = 32,
    NAME_COLUMNS = 70,
    FILE_COLUMNS = 36,
};

#define MOST_INTENSITY 5000.0
#define MARGIN 0.55 /* of a power of ten, so that an axis holds at least one */

#define INK "var(--ink,#1a2029)"
#define MUTED "var(--muted,#596373)"

static const char *const colours[MAX_PATHS] = {
    "var(--s0,#1c6bbf)", "var(--s1,#d55e00)", "var(--s2,#00795c)", "var(--s3,#b0569a)",
    "var(--s5,#a88400)", "var(--s4,#333a44)", "#2a9fc0",           "#c8364a"};

/* Of radius 1. */
static const struct {
    const char *key, *outline;
} markers[GP_ROOF_LEVELS] = {
    {"intensity.l1", "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0"},
    {"intensity.l2", "M-.9-.9h1.8v1.8h-1.8Z"},
    {"intensity.dram", "M0-1.25L1.15.85H-1.15Z"},
};

struct span {
    double low, high; /* powers of ten */
};

struct drawn {
    size_t row, path;
    double x, y; /* of its number, once that is drawn */
};

struct chart {
    FILE *out;
    const struct gp_roofline *roofline;
    const struct gp_table *kernels;
    double peaks[GP_ROOF_COUNT]; /* the last file's, in GB/s and GFLOP/s; NaN for one not drawn */
    const char *origins[GP_ROOF_COUNT];
    GP_ARRAY(struct drawn) drawn; /* in order of their rows */
    struct span x, y;
};

static double x_at(const struct chart *c, double intensity)
{
    return LEFT + (RIGHT - LEFT) * (log10(intensity) - c->x.low) / (c->x.high - c->x.low);
}

static double y_at(const struct chart *c, double gflop_per_s)
{
    return BOTTOM - (BOTTOM - TOP) * (log10(gflop_per_s) - c->y.low) / (c->y.high - c->y.low);
}

static double number(const struct chart *c, size_t row, const char *key)
{
    return gp_table_number(c->kernels, row, key);
}

static bool shows(const struct chart *c, double intensity)
{
    return intensity > 0 && log10(intensity) < c->x.high;
}

static void put_escaped(FILE *out, const char *text, size_t columns)
{
    size_t size = gp_text_fit(text, columns);
    gp_page_escape(out, text, size);
    fputs(text[size] ? "\u2026" : "", out);
}

/* Leaves the element open. */
static void begin_text(FILE *out, double x, double y, const char *anchor, const char *colour)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" style=\"fill:%s\">", x, y, anchor,
            colour);
}

static bool has_point(const struct chart *c, size_t row)
{
    for (size_t i = 0; i < GP_ROOF_LEVELS; i++)
        if (number(c, row, markers[i].key) > 0 && number(c, row, "gflop_per_s") > 0)
            return true;
    return false;
}

static int compare_drawn(const void *a, const void *b)
{
    return GP_COMPARE(((const struct drawn *)a)->row, ((const struct drawn *)b)->row);
}

/* The foremost kernels of the last file, each with its earlier versions; then those of earlier
 * files that have no later one. */
static void choose_kernels(struct chart *c)
{
    const gp_roofline_kernels *all = &c->roofline->all;
    bool *taken = gp_alloc(all->count, sizeof *taken);
    size_t paths = 0;
    for (size_t file = c->roofline->files.count; file-- > 0;)
        for (size_t last = 0; last < all->count && paths < MAX_PATHS; last++) {
            if (all->items[last].file != file || taken[last] || !has_point(c, last))
                continue;
            for (size_t row = last; row < all->count && c->drawn.count < MAX_DRAWN;
                 row = (size_t)gp_table_borrow_cell(c->kernels, row, "previous")->integer - 1) {
                taken[row] = true;
                if (has_point(c, row))
                    GP_PUSH(c->drawn) = (struct drawn){row, .path = paths};
            }
            paths++;
        }
    GP_SORT(c->drawn, compare_drawn);
    free(taken);
}

static void choose_roofs(struct chart *c)
{
    const struct gp_table *t = &c->roofline->ceilings;
    for (size_t i = 0; i < GP_ROOF_COUNT; i++) {
        c->peaks[i] = NAN;
        for (size_t row = 0; row < t->row_count; row++)
            if (strcmp(gp_table_borrow_cell(t, row, "name")->text, gp_roof_names[i]) == 0) {
                c->peaks[i] =
                    gp_table_number(t, row, i < GP_ROOF_LEVELS ? "gb_per_s" : "gflop_per_s");
                c->origins[i] = gp_table_borrow_cell(t, row, "from")->text;
            }
    }
}

static double highest(const struct chart *c, size_t first, size_t past)
{
    double most = NAN;
    for (size_t i = first; i < past; i++)
        most = fmax(most, c->peaks[i]);
    return most;
}

static void widen(struct span *span, double value)
{
    if (value > 0 && isfinite(value))
        *span = (struct span){fmin(span->low, log10(value) - MARGIN),
                              fmax(span->high, log10(value) + MARGIN)};
}

/* So that every corner of the roofs shows, and every marker but those of a level that its kernel
 * hardly uses. */
static void choose_spans(struct chart *c)
{
    c->x = c->y = (struct span){INFINITY, -INFINITY};
    GP_EACH (one, c->drawn) {
        widen(&c->y, number(c, one->row, "gflop_per_s"));
        double least = INFINITY;
        for (size_t i = 0; i < GP_ROOF_LEVELS; i++)
            least = fmin(least, number(c, one->row, markers[i].key));
        for (size_t i = 0; i < GP_ROOF_LEVELS; i++)
            if (number(c, one->row, markers[i].key) <= fmax(MOST_INTENSITY, least))
                widen(&c->x, number(c, one->row, markers[i].key));
    }
    for (size_t i = GP_ROOF_LEVELS; i < GP_ROOF_COUNT; i++) {
        widen(&c->y, c->peaks[i]);
        widen(&c->y, c->peaks[i] / 5);
        for (size_t level = 0; level < GP_ROOF_LEVELS; level++) {
            widen(&c->x, 2 * c->peaks[i] / c->peaks[level]);
            widen(&c->x, c->peaks[i] / c->peaks[level] / 4);
        }
    }
    if (c->x.low > c->x.high)
        c->x = (struct span){-1, 2};
    if (c->y.low > c->y.high)
        c->y = (struct span){0, 4};
}

static void put_power(FILE *out, double power)
{
    if (power >= 3 && power < 9)
        fprintf(out, "%.0f%s", pow(10, fmod(power, 3)), power < 6 ? ",000" : ",000,000");
    else
        fprintf(out, "%g", pow(10, power));
    fputs("</text>\n", out);
}

static void draw_axes(const struct chart *c)
{
    static const char grid[] =
        "<path style=\"stroke:var(--rule,#dde1e7)\" d=\"M%.1f %.1f%c%d\"/>\n";
    for (int power = (int)ceil(c->x.low); power <= c->x.high; power++) {
        double x = x_at(c, pow(10, power));
        fprintf(c->out, grid, x, (double)TOP, 'V', BOTTOM);
        begin_text(c->out, x, BOTTOM + 18, "middle", MUTED);
        put_power(c->out, power);
    }
    for (int power = (int)ceil(c->y.low); power <= c->y.high; power++) {
        double y = y_at(c, pow(10, power));
        fprintf(c->out, grid, (double)LEFT, y, 'H', RIGHT);
        begin_text(c->out, LEFT - 8, y + 4, "end", MUTED);
        put_power(c->out, power);
    }
    begin_text(c->out, 8, TOP - 16, "start", MUTED);
    fputs("GFLOP/s</text>\n", c->out);
    begin_text(c->out, RIGHT, BOTTOM + 36, "end", MUTED);
    fputs("FLOPs for each byte</text>\n", c->out);
}

static void draw_roof(const struct chart *c, double x0, double y0, double x1, double y1)
{
    fprintf(c->out,
            "<path class=\"roof\" style=\"stroke:" INK
            ";stroke-width:1.5\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n",
            x_at(c, x0), y_at(c, y0), x_at(c, x1), y_at(c, y1));
}

/* Its label ends below the lowest flat roof, which would cross it. */
static void draw_slope(const struct chart *c, size_t level)
{
    double slope = c->peaks[level],
           top = fmin(highest(c, GP_ROOF_LEVELS, GP_ROOF_COUNT), pow(10, c->y.high));
    double from = fmax(pow(10, c->x.low), pow(10, c->y.low) / slope),
           to = fmin(pow(10, c->x.high), top / slope);
    if (isnan(slope) || !(from < to))
        return;
    draw_roof(c, from, from * slope, to, to * slope);
    for (size_t i = GP_ROOF_LEVELS; i < GP_ROOF_COUNT; i++)
        to = fmin(to, c->peaks[i] / slope);
    double x = x_at(c, to), y = y_at(c, to * slope);
    fprintf(c->out, "<g transform=\"translate(%.1f %.1f) rotate(%.1f)\">", x, y,
            atan2(y - y_at(c, from * slope), x - x_at(c, from)) * 180 / M_PI);
    begin_text(c->out, -36, -5, "end", INK);
    fprintf(c->out, "%s %s/s</text></g>\n", gp_roof_names[level], gp_text_size(1e9 * slope).text);
}

/* Roofs of about one height share a label. */
static void draw_flats(const struct chart *c)
{
    bool labelled[GP_ROOF_COUNT] = {0};
    for (size_t i = GP_ROOF_LEVELS; i < GP_ROOF_COUNT; i++) {
        double peak = c->peaks[i];
        if (isnan(peak))
            continue;
        draw_roof(c, fmax(pow(10, c->x.low), peak / highest(c, 0, GP_ROOF_LEVELS)), peak,
                  pow(10, c->x.high), peak);
        if (labelled[i])
            continue;
        begin_text(c->out, RIGHT - 4, y_at(c, peak) - 5, "end", INK);
        for (size_t other = i; other < GP_ROOF_COUNT; other++)
            if (!labelled[other] && fabs(y_at(c, c->peaks[other]) - y_at(c, peak)) < 13) {
                labelled[other] = true;
                fprintf(c->out, "%s%s %s TFLOP/s", other == i ? "" : ", ", gp_roof_names[other],
                        gp_text_real(c->peaks[other] / 1000).text);
            }
        fputs("</text>\n", c->out);
    }
}

/* Leaves the element open. */
static void begin_marker(FILE *out, size_t level, double x, double y, double radius,
                         const char *colour, bool hollow)
{
    fprintf(out,
            "<path class=\"marker\" d=\"%s\" transform=\"translate(%.1f %.1f) scale(%.1f)\" "
            "vector-effect=\"non-scaling-stroke\" style=\"stroke:%s;fill:%s;fill-opacity:.7\">",
            markers[level].outline, x, y, radius, colour, hollow ? "none" : colour);
}

/* Further right, if another is there. */
static void draw_number(const struct chart *c, struct drawn *one, double x, double y)
{
    for (const struct drawn *other = c->drawn.items; other < one;)
        if (fabs(other->x - x) < 16 && fabs(other->y - y) < 12) {
            x = other->x + 18;
            other = c->drawn.items;
        } else {
            other++;
        }
    one->x = x;
    one->y = y;
    begin_text(c->out, x, y, "start", colours[one->path]);
    fprintf(c->out, "%zu</text>\n", one->row + 1);
}

static void draw_kernel(const struct chart *c, struct drawn *one)
{
    size_t row = one->row,
           before = (size_t)gp_table_borrow_cell(c->kernels, row, "previous")->integer - 1;
    double rate = number(c, row, "gflop_per_s"), y = y_at(c, rate), right = LEFT;
    double share = number(c, row, "step_pct") / 100;
    double radius = isnan(share) ? 5.5 : 4 + 12 * sqrt(fmin(share, 1));
    for (size_t i = 0; i < GP_ROOF_LEVELS; i++) {
        double intensity = number(c, row, markers[i].key), x = x_at(c, intensity);
        if (!shows(c, intensity))
            continue;
        GP_EACH (other, c->drawn)
            if (other->row == before && shows(c, number(c, before, markers[i].key)))
                fprintf(c->out,
                        "<path class=\"version\" style=\"stroke:%s;stroke-opacity:.6\" d=\"M%.1f "
                        "%.1fL%.1f %.1f\"/>\n",
                        colours[one->path], x_at(c, number(c, before, markers[i].key)),
                        y_at(c, number(c, before, "gflop_per_s")), x, y);
        begin_marker(c->out, i, x, y, radius, colours[one->path],
                     number(c, row, "lower_bound") > 0);
        fputs("<title>", c->out);
        put_escaped(c->out, c->roofline->all.items[row].name, NAME_COLUMNS);
        fprintf(c->out, ": %s GFLOP/s, %s FLOPs for each byte of %s</title></path>\n",
                gp_text_real(rate).text, gp_text_real(intensity).text, gp_roof_names[i]);
        right = fmax(right, x);
    }
    draw_number(c, one, right + radius + 5, y + 5);
}

static void draw_key(const struct chart *c)
{
    for (size_t i = 0; i < GP_ROOF_LEVELS; i++) {
        begin_marker(c->out, i, LEFT + 6 + 56 * (double)i, BOTTOM + 50, 5, MUTED, false);
        fputs("</path>", c->out);
        begin_text(c->out, LEFT + 17 + 56 * (double)i, BOTTOM + 54, "start", MUTED);
        fprintf(c->out, "%s</text>\n", gp_roof_names[i]);
    }
    bool hollow = false, beyond = false, options = false, device = false;
    GP_EACH (one, c->drawn) {
        hollow |= number(c, one->row, "lower_bound") > 0;
        for (size_t i = 0; i < GP_ROOF_LEVELS; i++)
            beyond |= !shows(c, number(c, one->row, markers[i].key));
    }
    for (size_t i = 0; i < GP_ROOF_COUNT; i++)
        if (c->origins[i])
            *(strcmp(c->origins[i], GP_ROOFLINE_OPTION) == 0 ? &options : &device) = true;
    begin_text(c->out, LEFT + 196, BOTTOM + 54, "start", MUTED);
    fprintf(c->out, "%s%s%s%s</text>\n",
            beyond ? "A level that is hardly used has no marker. " : "",
            hollow ? "Hollow: a lower bound. " : "",
            gp_table_count_known(c->kernels, "step_pct") ? "Size: share of the step. " : "",
            c->roofline->simulated ? "The run is simulated." : "");
    begin_text(c->out, RIGHT, TOP - 16, "end", MUTED);
    fputs(!device && !options ? "No ceilings are known" : "Ceilings from ", c->out);
    fputs(!options ? "" : device ? "options and " : "options", c->out);
    for (size_t i = 0; device && i < GP_ROOF_COUNT; i++)
        if (c->origins[i] && strcmp(c->origins[i], GP_ROOFLINE_OPTION) != 0) {
            put_escaped(c->out, c->origins[i], NAME_COLUMNS);
            break;
        }
    fputs(c->roofline->files.count > 1 && device ? " of the last file" : "", c->out);
    fputs("</text>\n", c->out);
}

static void draw_legend(const struct chart *c)
{
    double y = LEGEND;
    GP_EACH (one, c->drawn) {
        const struct gp_roofline_kernel *kernel = &c->roofline->all.items[one->row];
        const char *file = c->roofline->files.items[kernel->file];
        begin_text(c->out, LEFT + 12, y, "end", colours[one->path]);
        fprintf(c->out, "%zu</text>", one->row + 1);
        begin_text(c->out, LEFT + 22, y, "start", colours[one->path]);
        put_escaped(c->out, kernel->name, NAME_COLUMNS);
        fputs("</text>\n", c->out);
        begin_text(c->out, RIGHT, y, "end", MUTED);
        put_escaped(c->out, c->roofline->files.count > 1 ? basename(file) : "", FILE_COLUMNS);
        fputs("</text>\n", c->out);
        y += LINE;
    }
    if (c->drawn.count < c->kernels->row_count) {
        begin_text(c->out, LEFT + 22, y, "start", MUTED);
        fprintf(c->out, "Not drawn: %zu more, which took less time or have no known FLOPs</text>\n",
                c->kernels->row_count - c->drawn.count);
    }
}

void gp_html_draw_roofline(FILE *out, const struct gp_roofline *roofline)
{
    struct chart c = {out, roofline, .kernels = &roofline->kernels};
    choose_kernels(&c);
    choose_roofs(&c);
    choose_spans(&c);
    size_t height = LEGEND + LINE * c.drawn.count + 12;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %zu\" role=\"img\" "
            "aria-label=\"Roofline\" font-family=\"system-ui, sans-serif\" font-size=\"13\">\n"
            "<rect width=\"%d\" height=\"%zu\" style=\"fill:var(--card,#fff)\"/>\n",
            WIDTH, height, WIDTH, height);
    draw_axes(&c);
    for (size_t level = 0; level < GP_ROOF_LEVELS; level++)
        draw_slope(&c, level);
    draw_flats(&c);
    GP_EACH (one, c.drawn)
        draw_kernel(&c, one);
    draw_key(&c);
    draw_legend(&c);
    fputs("</svg>\n", out);
    free(c.drawn.items);
}
