/* For each communicator and operation, the line time = latency + bytes / bandwidth through the
 * median transfers of its sizes. docs/diagnosis.md gives the method. */
#include <math.h>
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "proto/terms.h"

#define MOST_MISFIT 0.25     /* root mean square, as a share of each time */
#define LEAST_GROWTH 1.25    /* in time, from the smallest size to the largest, to tell bandwidth */
#define TOO_SMALL_PERCENT 30 /* of the transfer time being latency */

static const struct gp_column columns[] = {
    {"communicator", GP_UNIT_TEXT},
    {"op", GP_UNIT_TEXT},
    {"ranks", GP_UNIT_NUMBER},
    {"sizes", GP_UNIT_NUMBER},
    {"min_bytes", GP_UNIT_BYTES},
    {"max_bytes", GP_UNIT_BYTES},
    {"count", GP_UNIT_NUMBER},
    {"total_transfer_ns", GP_UNIT_NS},
    {"latency_ns", GP_UNIT_NS},
    {"algbw_gb_per_s", GP_UNIT_GB_PER_S},
    {"busbw_gb_per_s", GP_UNIT_GB_PER_S},
    {"half_bandwidth_bytes", GP_UNIT_BYTES},
    {"misfit_pct", GP_UNIT_PERCENT},
    {"latency_pct", GP_UNIT_PERCENT},
    {"too_small", GP_UNIT_FLAG},
    {"reason", GP_UNIT_TEXT},
    {0},
};

struct point {
    double bytes, time_ns, count;
};

struct series {
    struct gp_meeting_kind kind;
    GP_ARRAY(struct point) points;
    double least_bytes, most_bytes, count, total_ns;
    bool has_requests;
};

struct line {
    double latency_ns, ns_per_byte, misfit;
};

/* Least squares of the relative errors, since sizes span decades. Neither term may be negative. */
static struct line fit(const struct series *series)
{
    double aa = 0, ab = 0, bb = 0, a = 0, b = 0, squares = 0;
    GP_EACH (point, series->points) {
        double u = 1 / point->time_ns, v = point->bytes / point->time_ns;
        aa += u * u, ab += u * v, bb += v * v, a += u, b += v;
    }
    double determinant = aa * bb - ab * ab;
    struct line line = {(a * bb - b * ab) / determinant, (b * aa - a * ab) / determinant, 0};
    if (line.latency_ns < 0)
        line = (struct line){0, b / bb, 0};
    if (line.ns_per_byte < 0)
        line = (struct line){a / aa, 0, 0};
    GP_EACH (point, series->points)
        squares += pow((line.latency_ns + line.ns_per_byte * point->bytes) / point->time_ns - 1, 2);
    line.misfit = sqrt(squares / (double)series->points.count);
    return line;
}

/* Two points fit any line, so they must lie further apart. */
static const char *find_obstacle(const struct series *series)
{
    double range = series->most_bytes / series->least_bytes;
    if (series->has_requests)
        return "the calls were non-blocking";
    if (range <= 1)
        return "only one size";
    return range < (series->points.count > 2 ? 2 : 4) ? "the sizes are too alike" : NULL;
}

/* Returns why there is no bandwidth, or NULL. */
static const char *set_line(struct gp_table *t, const struct series *series)
{
    struct line line = fit(series);
    gp_table_set_real(t, "misfit_pct", 100 * line.misfit);
    if (!(line.misfit <= MOST_MISFIT))
        return "the times follow no line";
    double bytes_ns = 0;
    GP_EACH (point, series->points)
        bytes_ns += point->count * point->bytes * line.ns_per_byte;
    double latency_ns = series->count * line.latency_ns;
    double latency_pct = gp_percent(latency_ns, latency_ns + bytes_ns);
    gp_table_set_rounded(t, "latency_ns", line.latency_ns);
    gp_table_set_real(t, "latency_pct", latency_pct);
    gp_table_set_integer(t, "too_small", latency_pct > TOO_SMALL_PERCENT);
    if (line.latency_ns + line.ns_per_byte * series->most_bytes <
        LEAST_GROWTH * (line.latency_ns + line.ns_per_byte * series->least_bytes))
        return "the time hardly grows with the size";
    gp_table_set_real(t, "algbw_gb_per_s", 1 / line.ns_per_byte);
    gp_table_set_real(t, "busbw_gb_per_s",
                      gp_bandwidth_bus_factor(&series->kind) / line.ns_per_byte);
    gp_table_set_rounded(t, "half_bandwidth_bytes", line.latency_ns / line.ns_per_byte);
    return NULL;
}

static void add_row(struct gp_table *t, const struct series *series)
{
    const char *reason = find_obstacle(series);
    gp_table_add_row(t);
    gp_table_set_text(t, "communicator", series->kind.communicator->label);
    gp_table_set_text(t, "op", gp_ops[series->kind.op].name);
    gp_table_set_integer(t, "ranks", series->kind.ranks);
    gp_table_set_integer(t, "sizes", (int64_t)series->points.count);
    gp_table_set_rounded(t, "min_bytes", series->least_bytes);
    gp_table_set_rounded(t, "max_bytes", series->most_bytes);
    gp_table_set_rounded(t, "count", series->count);
    gp_table_set_rounded(t, "total_transfer_ns", series->total_ns);
    gp_table_set_text(t, "reason", reason ? reason : set_line(t, series));
}

static void add_point(struct gp_map *all, struct gp_meeting_totals *totals)
{
    struct gp_meeting_kind key = {.communicator = totals->kind.communicator,
                                  .op = totals->kind.op,
                                  .ranks = totals->kind.ranks};
    struct point point = {(double)totals->kind.bytes, gp_numbers_median(&totals->transfers_ns),
                          (double)totals->transfers_ns.count};
    if (point.bytes <= 0 || point.time_ns <= 0 || totals->lopsided || key.ranks < 2 ||
        !gp_ops[key.op].bus)
        return;
    struct series *series = gp_map_get(all, &key, sizeof key, sizeof *series);
    series->kind = key;
    series->least_bytes =
        series->points.count ? GP_MIN(series->least_bytes, point.bytes) : point.bytes;
    series->most_bytes = GP_MAX(series->most_bytes, point.bytes);
    series->count += point.count;
    series->total_ns += (double)totals->transfer_ns;
    series->has_requests |= totals->has_requests;
    GP_PUSH(series->points) = point;
}

/* The most time first. */
static int compare_series(const void *left, const void *right)
{
    const struct series *a = left, *b = right;
    int order = a->total_ns != b->total_ns
                    ? GP_COMPARE(b->total_ns, a->total_ns)
                    : strcmp(a->kind.communicator->label, b->kind.communicator->label);
    return order ? order : GP_COMPARE(a->kind.op, b->kind.op);
}

struct gp_table gp_fits_tabulate(const struct gp_profile *profile)
{
    struct gp_table t = gp_table_new(columns);
    struct gp_map all = {0};
    GP_ARRAY(struct series) rows = {0};
    for (void *totals = gp_map_first(&profile->ledger.totals); totals; totals = gp_map_next(totals))
        add_point(&all, totals);
    for (const struct series *series = gp_map_first(&all); series; series = gp_map_next(series))
        GP_PUSH(rows) = *series;
    GP_SORT(rows, compare_series);
    GP_EACH (series, rows) {
        add_row(&t, series);
        free(series->points.items);
    }
    gp_map_clear(&all);
    free(rows.items);
    return t;
}
