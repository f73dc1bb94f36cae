/* The sensors' curves, in bins of time: over all ranks, and for a few by themselves. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "aggregator/output/counters.h"
#include "aggregator/output/html/page.h"

enum {
    BINS = 160,
    MAX_OWN_CURVES = 5, /* of one gauge */
};

struct bin {
    double count, sum, least, most;
};

/* One subject's. A value holds until the next, so it counts for every bin in that time. */
struct curve {
    struct gauge *gauge;
    double value;
    size_t at;
    double values[BINS]; /* the mean; for bytes, the highest. NaN where there is none */
    double count;        /* of the values in the bin `at` */
};

struct own_curve {
    char *name;
    double values[BINS];
};

struct gauge {
    char *title;
    const char *unit;
    size_t subjects;
    struct bin bins[BINS];
    GP_ARRAY(struct own_curve) own;
};

struct board {
    int64_t start_ns, bin_ns;
    struct gp_map gauges; /* by title */
    struct gp_map curves; /* of the current source, by name */
};

static struct curve *curve_of(struct board *board, const struct gp_point *point)
{
    char *name = gp_format("%s\n%s", point->title, point->subject);
    struct curve *curve = gp_map_get(&board->curves, name, strlen(name) + 1, sizeof *curve);
    free(name);
    if (curve->gauge)
        return curve;
    char *title = gp_format("%s %s", point->group, point->title);
    struct gauge *gauge = gp_map_get(&board->gauges, title, strlen(title), sizeof *gauge);
    free(gauge->title);
    gauge->title = title;
    gauge->unit = point->unit;
    curve->gauge = gauge;
    curve->value = NAN;
    for (size_t i = 0; i < BINS; i++)
        curve->values[i] = NAN;
    return curve;
}

static bool is_level(const struct curve *curve)
{
    return strcmp(curve->gauge->unit, "bytes") == 0;
}

static void hold_until(struct curve *curve, size_t bin)
{
    for (; curve->at < bin; curve->count = 0)
        curve->values[++curve->at] = curve->value;
}

static size_t bin_at(const struct board *board, int64_t at_ns)
{
    return (size_t)GP_MAX(0, GP_MIN((at_ns - board->start_ns) / board->bin_ns, BINS - 1));
}

static void add_point(void *context, const struct gp_point *point)
{
    struct curve *curve = curve_of(context, point);
    hold_until(curve, bin_at(context, point->at_ns));
    double *value = &curve->values[curve->at];
    if (is_level(curve))
        *value = fmax(*value, point->value);
    else
        *value =
            curve->count ? *value + (point->value - *value) / (curve->count + 1) : point->value;
    curve->count++;
    curve->value = point->value;
}

static void add_source(struct board *board, const struct gp_source *source)
{
    gp_counters_visit(source, add_point, board);
    for (struct curve *curve = gp_map_first(&board->curves); curve; curve = gp_map_next(curve)) {
        struct gauge *gauge = curve->gauge;
        if (is_level(curve))
            hold_until(curve, bin_at(board, gp_source_correct(source, source->last_ns)));
        for (size_t i = 0; i < BINS; i++) {
            struct bin *bin = &gauge->bins[i];
            double value = curve->values[i];
            if (!isnan(value))
                *bin = (struct bin){bin->count + 1, bin->sum + value,
                                    bin->count ? fmin(bin->least, value) : value,
                                    bin->count ? fmax(bin->most, value) : value};
        }
        if (gauge->subjects++ >= MAX_OWN_CURVES)
            continue;
        const char *subject = strchr(gp_map_borrow_key(curve), '\n') + 1;
        struct own_curve *own = &GP_PUSH(gauge->own);
        own->name = strncmp(gauge->title, "port", strlen("port")) == 0 && source->host
                        ? gp_format("%s %s", source->host, subject)
                        : gp_format("rank %" PRId64 " %s", source->rank, subject);
        memcpy(own->values, curve->values, sizeof own->values);
    }
    gp_map_clear(&board->curves);
}

static void put_value(FILE *out, size_t index, double value)
{
    fprintf(out, isfinite(value) ? "%s%.4g" : "%snull", index ? "," : "", value);
}

static void put_gauge(struct gp_page *page, const struct gauge *gauge)
{
    fputs("{\"title\":", page->out);
    gp_page_string(page, gauge->title);
    fprintf(page->out, ",\"unit\":\"%s\",\"subjects\":%zu,\"all\":[", gauge->unit, gauge->subjects);
    for (size_t i = 0; gauge->subjects > MAX_OWN_CURVES && i < BINS; i++) {
        const struct bin *bin = &gauge->bins[i];
        fprintf(page->out, bin->count ? "%s[%.4g,%.4g,%.4g]" : "%snull", i ? "," : "",
                bin->sum / bin->count, bin->least, bin->most);
    }
    fputs("],\"own\":[", page->out);
    GP_EACH (own, gauge->own) {
        fputs(own == gauge->own.items ? "[" : ",[", page->out);
        gp_page_string(page, own->name);
        fputs(",[", page->out);
        for (size_t i = 0; i < BINS; i++)
            put_value(page->out, i, own->values[i]);
        fputs("]]", page->out);
        free(own->name);
    }
    fputs("]}", page->out);
}

static bool is_straggler(const struct gp_table *stragglers, const struct gp_source *source)
{
    for (size_t row = 0; row < GP_MIN(stragglers->row_count, MAX_OWN_CURVES); row++)
        if (gp_table_number(stragglers, row, "rank") == (double)source->rank)
            return true;
    return false;
}

void gp_page_gauges(struct gp_page *page, const struct gp_run *run,
                    const struct gp_table *stragglers)
{
    struct board board = {run->start_ns, .bin_ns = 1};
    if (run->sources.count)
        board.bin_ns = GP_MAX(gp_run_find_latest(run) - run->start_ns, 0) / BINS + 1;
    for (int late = 1; late >= 0; late--)
        GP_EACH (source, run->sources)
            if (is_straggler(stragglers, source) == late)
                add_source(&board, source);
    fprintf(page->out, "\"gaugeBin\":%" PRId64 ",\"gauges\":[", board.bin_ns);
    for (struct gauge *gauge = gp_map_first(&board.gauges); gauge; gauge = gp_map_next(gauge)) {
        put_gauge(page, gauge);
        fputs(gp_map_next(gauge) ? "," : "", page->out);
        free(gauge->own.items);
        free(gauge->title);
    }
    fputs("],\n", page->out);
    gp_map_clear(&board.gauges);
}
