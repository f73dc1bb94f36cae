/* A scene as data for the heat map, the timeline and the curve of step times. Times are from the
 * run's start. assets/data.js gives the layout. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "aggregator/output/html/page.h"
#include "proto/text.h"

enum {
    MAX_POINTS = 1000,
    MAX_TRACED = 2000,
};

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static const struct {
    const char *key;
    enum gp_figure figure;
} heat_figures[] = {
    {"caused", GP_FIGURE_CAUSED_WAIT},   {"wait", GP_FIGURE_WAIT}, {"compute", GP_FIGURE_COMPUTE},
    {"exposed", GP_FIGURE_EXPOSED_COMM}, {"idle", GP_FIGURE_IDLE}, {"time", GP_FIGURE_TIME},
};

static const char *comma(size_t index)
{
    return index ? "," : "";
}

static void put_lanes(FILE *out, const struct gp_scene *scene, int64_t origin_ns)
{
    fputs("\"lanes\":[", out);
    for (size_t i = 0; i < scene->lanes.count; i++) {
        const struct gp_lane *lane = &scene->lanes.items[i];
        bool lived = lane->lived.end_ns > lane->lived.start_ns;
        fprintf(out, "%s[%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "]", comma(i),
                lane->source->rank, lane->is_gpu ? (int64_t)lane->device : -1,
                lived ? lane->lived.start_ns - origin_ns : 0,
                lived ? lane->lived.end_ns - origin_ns : 0);
    }
    fputs("],\n", out);
}

/* To three figures, as the page shows it. */
static void put_rounded(FILE *out, double ns)
{
    int exponent = 0;
    for (; ns >= 999.5; exponent++)
        ns /= 10;
    if (isnan(ns))
        fputs("null", out);
    else if (exponent)
        fprintf(out, "%lde%d", lround(ns), exponent);
    else
        fprintf(out, "%ld", lround(ns));
}

static void put_heat(FILE *out, const struct gp_scene *scene)
{
    fprintf(out, "\"heat\":{\"first\":%zu,\"steps\":%zu,\"each\":%zu,\"columns\":%zu,\"figures\":{",
            scene->first_step + 1, scene->step_count, scene->steps_per_cell, scene->columns);
    for (size_t f = 0; f < GP_COUNT(heat_figures); f++) {
        fprintf(out, "%s\"%s\":[", comma(f), heat_figures[f].key);
        for (size_t i = 0; i < scene->lanes.count * scene->columns; i++) {
            fputs(comma(i), out);
            put_rounded(out, gp_step_cell_mean(&scene->cells[i], heat_figures[f].figure));
        }
        fputc(']', out);
    }
    fputs("}},\n", out);
}

/* A digit for each state's share of a bin, or a star for a bin like the one before. */
static void put_bins(FILE *out, const struct gp_strip *strip, const struct gp_bin *bins)
{
    char before[GP_STATES] = "", now[GP_STATES];
    double scale = (double)(sizeof digits - 2) / (double)strip->bin_ns;
    for (size_t i = 0; i < strip->bin_count; i++) {
        for (int state = 0; state < GP_STATES; state++)
            now[state] = digits[(int)((double)bins[i].ns[state] * scale + 0.5)];
        if (memcmp(now, before, sizeof now) == 0)
            fputc_unlocked('*', out);
        else
            fwrite_unlocked(now, 1, sizeof now, out);
        memcpy(before, now, sizeof now);
    }
}

static void put_strip(FILE *out, const struct gp_scene *scene, const struct gp_strip *strip,
                      int64_t origin_ns)
{
    fprintf(out,
            "{\"purpose\":\"%s\",\"first\":%zu,\"steps\":%zu,\"start\":%" PRId64 ",\"bin\":%" PRId64
            ",\"count\":%zu,\"lanes\":[",
            strip->purpose, strip->first_step + 1, strip->step_count, strip->start_ns - origin_ns,
            strip->bin_ns, strip->bin_count);
    for (size_t i = 0; i < scene->lanes.count; i++) {
        fputs(i ? ",\"" : "\"", out);
        put_bins(out, strip, scene->lanes.items[i].bins + strip->first_bin);
        fputc('"', out);
    }
    fputs("]}", out);
}

static void put_gaps(struct gp_page *page, const struct gp_run *run)
{
    fputs("\"gaps\":[", page->out);
    for (size_t i = 1; i < GP_MIN(run->traced.count, MAX_TRACED); i++)
        fprintf(page->out, "%s[%" PRId64 ",%" PRId64 "]", comma(i - 1),
                run->traced.items[i - 1].end_ns - run->start_ns,
                run->traced.items[i].start_ns - run->start_ns);
    fputs("],", page->out);
    if (run->traced.count > MAX_TRACED)
        gp_strings_add(
            &page->reductions,
            "The timeline marks only the first %d of %zu stretches that were not traced.",
            MAX_TRACED - 1, run->traced.count - 1);
}

static void put_timeline(struct gp_page *page, const struct gp_run *run,
                         const struct gp_scene *scene)
{
    fputs("\"timeline\":{", page->out);
    put_gaps(page, run);
    fputs("\"strips\":[", page->out);
    for (size_t i = 0; i < scene->strips.count; i++) {
        fputs(comma(i), page->out);
        put_strip(page->out, scene, &scene->strips.items[i], run->start_ns);
    }
    fputs("]},\n", page->out);
}

static void put_point(FILE *out, const struct gp_cover *cover, size_t first, size_t end)
{
    const struct gp_steps *steps = &cover->steps;
    int64_t sum_ns = 0, least_ns = INT64_MAX, most_ns = 0;
    bool outlier = false;
    for (size_t i = first; i < end; i++) {
        sum_ns += steps->times_ns[i];
        least_ns = GP_MIN(least_ns, steps->times_ns[i]);
        most_ns = GP_MAX(most_ns, steps->times_ns[i]);
        outlier |= gp_steps_is_outlier(steps, i);
    }
    fprintf(out, "[%zu,%zu,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",\"%s\"]", first + 1, end,
            steps->by_source[steps->leader].steps.items[first].start_ns - cover->run->start_ns,
            sum_ns / (int64_t)GP_MAX(end - first, 1), least_ns, most_ns,
            first < steps->warm_up ? "warm-up"
            : outlier              ? "outlier"
                                   : "steady");
}

/* No point mixes warm-up with the rest. */
static void put_step_times(struct gp_page *page, const struct gp_cover *cover)
{
    size_t start = cover->chosen ? cover->first_step : 0, warm_up = cover->steps.warm_up;
    size_t end = cover->first_step + cover->step_count;
    size_t each = (end - start + MAX_POINTS - 1) / MAX_POINTS;
    fputs("\"stepTimes\":[", page->out);
    for (size_t i = start, next; i < end; i = next) {
        next = GP_MIN(i + each, i < warm_up ? GP_MIN(warm_up, end) : end);
        fputs(comma(i - start), page->out);
        put_point(page->out, cover, i, next);
    }
    fputs("],\n", page->out);
    if (each > 1)
        gp_strings_add(&page->reductions, "A point of the step time stands for up to %zu steps.",
                       each);
}

static void tell_reductions(gp_strings *out, const struct gp_scene *scene)
{
    if (scene->stride > 1)
        gp_strings_add(out, "The heat map and the timeline show one rank in %zu.", scene->stride);
    if (scene->steps_per_cell > 1)
        gp_strings_add(out, "A cell of the heat map is the mean of up to %zu steps.",
                       scene->steps_per_cell);
    if (scene->strips.count)
        gp_strings_add(out,
                       "The timeline holds shares of intervals of %s%s, not single kernels; "
                       "gpuprof export has those.",
                       gp_text_duration((double)scene->strips.items->bin_ns).text,
                       scene->strips.count > 1 ? " (shorter in its close-ups)" : "");
}

void gp_page_pictures(struct gp_page *page, const struct gp_cover *cover,
                      const struct gp_scene *scene)
{
    put_lanes(page->out, scene, cover->run->start_ns);
    put_heat(page->out, scene);
    put_timeline(page, cover->run, scene);
    put_step_times(page, cover);
    tell_reductions(&page->reductions, scene);
}
