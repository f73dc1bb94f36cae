#include "aggregator/timeline/clock_fit.h"

#include <math.h>

#include "proto/clock.h"

/* A crystal's rate wanders with its temperature, so a long run is fitted in pieces. */
#define WINDOW_NS (20 * GP_SECOND)

enum {
    MIN_WINDOW_SAMPLES = 8,
    SEARCH_STEPS = 64,
};

/* Some samples, seen from a point among them so that doubles hold them exactly. Within a window the
 * offset is a line, which must pass above every low and below every high. */
struct window {
    const struct gp_offset *lows, *highs;
    size_t count;
    struct gp_offset origin;
};

/* With this slope, the highest and lowest that the line may be at the origin. */
static double ceiling_at(const struct window *w, double slope)
{
    double least = INFINITY;
    for (size_t i = 0; i < w->count; i++)
        least = fmin(least, (double)(w->highs[i].offset_ns - w->origin.offset_ns) -
                                slope * (double)(w->highs[i].at_ns - w->origin.at_ns));
    return least;
}

static double floor_at(const struct window *w, double slope)
{
    double most = -INFINITY;
    for (size_t i = 0; i < w->count; i++)
        most = fmax(most, (double)(w->lows[i].offset_ns - w->origin.offset_ns) -
                              slope * (double)(w->lows[i].at_ns - w->origin.at_ns));
    return most;
}

/* Three functions of the slope, all concave. `x` is a time from the origin. */
typedef double measure(const struct window *w, double slope, double x);

static double room(const struct window *w, double slope, double x)
{
    (void)x;
    return ceiling_at(w, slope) - floor_at(w, slope);
}

static double highest(const struct window *w, double slope, double x)
{
    return ceiling_at(w, slope) + slope * x;
}

static double minus_lowest(const struct window *w, double slope, double x)
{
    return -(floor_at(w, slope) + slope * x);
}

static double best_slope(const struct window *w, measure *f, double x, double from, double to)
{
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double third = (to - from) / 3;
        if (f(w, from + third, x) < f(w, to - third, x))
            from += third;
        else
            to -= third;
    }
    return (from + to) / 2;
}

/* The last slope on the way from `inside` to `outside` that leaves room for a line. */
static double edge_slope(const struct window *w, double inside, double outside)
{
    for (int step = 0; step < SEARCH_STEPS / 2; step++) {
        double middle = (inside + outside) / 2;
        *(room(w, middle, 0) >= 0 ? &inside : &outside) = middle;
    }
    return inside;
}

struct line {
    struct gp_offset origin;
    double height, slope, error;
};

static int64_t height_at(const struct line *line, int64_t at_ns)
{
    return line->origin.offset_ns +
           llround(line->height + line->slope * (double)(at_ns - line->origin.at_ns));
}

/* No line fits, so the clock is not straight. All that is certain is what each sample says. */
static double crooked_error(const struct window *w, const struct line *line)
{
    double error = 0;
    for (size_t i = 0; i < w->count; i++) {
        error = fmax(error, (double)(w->highs[i].offset_ns - height_at(line, w->highs[i].at_ns)));
        error = fmax(error, (double)(height_at(line, w->lows[i].at_ns) - w->lows[i].offset_ns));
    }
    return error;
}

/* The error is the farthest that any possible line is from the chosen one, which for lines is at
 * one end of the time covered. */
static struct line fit_line(const struct window *w, int64_t from_ns, int64_t to_ns)
{
    double roomiest = best_slope(w, room, 0, -GP_CLOCK_MAX_DRIFT, GP_CLOCK_MAX_DRIFT);
    bool straight = room(w, roomiest, 0) >= 0;
    double least = straight ? edge_slope(w, roomiest, -GP_CLOCK_MAX_DRIFT) : roomiest;
    double most = straight ? edge_slope(w, roomiest, GP_CLOCK_MAX_DRIFT) : roomiest;

    struct line line = {.origin = w->origin};
    line.slope = room(w, 0, 0) >= 0 ? 0 : (least + most) / 2; /* drift only where it is certain */
    line.height = (ceiling_at(w, line.slope) + floor_at(w, line.slope)) / 2;
    if (!straight) {
        line.error = crooked_error(w, &line);
        return line;
    }
    const int64_t ends[] = {from_ns, to_ns};
    for (size_t i = 0; i < GP_COUNT(ends); i++) {
        double x = (double)(ends[i] - w->origin.at_ns), chosen = line.height + line.slope * x;
        double above = highest(w, best_slope(w, highest, x, least, most), x) - chosen;
        double below = minus_lowest(w, best_slope(w, minus_lowest, x, least, most), x) + chosen;
        line.error = fmax(line.error, fmax(above, below));
    }
    return line;
}

/* The index after the window that begins at `first`. A short remainder is taken in. */
static size_t window_end(const gp_offsets *lows, size_t first)
{
    size_t end = first + MIN_WINDOW_SAMPLES;
    while (end < lows->count && lows->items[end].at_ns - lows->items[first].at_ns < WINDOW_NS)
        end++;
    if (end + MIN_WINDOW_SAMPLES > lows->count ||
        lows->items[lows->count - 1].at_ns - lows->items[end].at_ns < WINDOW_NS / 2)
        return lows->count;
    return end;
}

struct gp_clock_fit gp_clock_fit(const gp_offsets *lows, const gp_offsets *highs, int64_t first_ns,
                                 int64_t last_ns)
{
    struct gp_clock_fit fit = {.measured = true};
    struct line before = {0};
    double error = 0, shifted_before = 0;
    for (size_t first = 0, end; first < lows->count; first = end) {
        end = window_end(lows, first);
        struct window w = {lows->items + first, highs->items + first, end - first,
                           lows->items[(first + end) / 2]};
        int64_t from_ns = first ? lows->items[first].at_ns : GP_MIN(first_ns, w.lows->at_ns);
        int64_t to_ns = end < lows->count ? lows->items[end].at_ns : GP_MAX(last_ns, from_ns + 1);
        struct line line = fit_line(&w, from_ns, to_ns);

        /* Neighbouring lines meet halfway, so that time never jumps. */
        int64_t here = height_at(&line, from_ns),
                there = first ? height_at(&before, from_ns) : here;
        double shifted = fabs((double)(here - there)) / 2;
        error = fmax(error, before.error + fmax(shifted_before, shifted));
        error = fmax(error, line.error + shifted);
        GP_PUSH(fit.knots) = (struct gp_offset){from_ns, here + (there - here) / 2};
        if (end == lows->count)
            GP_PUSH(fit.knots) = (struct gp_offset){to_ns, height_at(&line, to_ns)};
        before = line;
        shifted_before = shifted;
    }
    if (fit.knots.count) {
        const struct gp_offset *start = fit.knots.items, *finish = start + fit.knots.count - 1;
        fit.drift_ppm = 1e6 * (double)(finish->offset_ns - start->offset_ns) /
                        (double)(finish->at_ns - start->at_ns);
    }
    fit.error_ns = (int64_t)ceil(error);
    return fit;
}

struct gp_segment gp_offsets_find(const struct gp_offset *points, size_t count, int64_t at_ns)
{
    if (!count)
        return (struct gp_segment){INT64_MIN, INT64_MAX, .slope = 0};
    size_t low = 0, high = count - 1;
    if (at_ns < points[low].at_ns)
        return (struct gp_segment){INT64_MIN, points[low].at_ns, points[low], .slope = 0};
    if (at_ns >= points[high].at_ns)
        return (struct gp_segment){points[high].at_ns, INT64_MAX, points[high], .slope = 0};
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(points[middle].at_ns <= at_ns ? &low : &high) = middle;
    }
    return (struct gp_segment){points[low].at_ns, points[high].at_ns, points[low],
                               (double)(points[high].offset_ns - points[low].offset_ns) /
                                   (double)(points[high].at_ns - points[low].at_ns)};
}

int64_t gp_offsets_interpolate(const struct gp_offset *points, size_t count, int64_t at_ns)
{
    struct gp_segment segment = gp_offsets_find(points, count, at_ns);
    return gp_segment_offset(&segment, at_ns);
}

int64_t gp_clock_fit_offset(const struct gp_clock_fit *fit, int64_t at_ns)
{
    return gp_offsets_interpolate(fit->knots.items, fit->knots.count, at_ns);
}
