#include "aggregator/output/live/screen.h"

#include <math.h>

#include "aggregator/analysis/findings/wording.h"
#include "aggregator/output/live/machine.h"
#include "proto/clock.h"
#include "proto/text.h"

#define STALE_NS (3 * GP_SECOND)

enum {
    SNAPSHOT_BAR_LINES = 35,
    MAX_TREND_WIDTH = 80,
    WIDTH_FOR_LABELS = 60,
    HEIGHT_FOR_DETAIL = 20,
    LINES_FOR_TREND = 6, /* with what follows it */
    LINES_FOR_STALL = 7,
    MAX_STALLS = 4,
};

static double number(const struct gp_view *view, enum gp_table_id id, const char *key)
{
    return gp_table_number(&view->report.tables[id], 0, key);
}

static const char *text(const struct gp_view *view, enum gp_table_id id, size_t row,
                        const char *key)
{
    return gp_table_borrow_cell(&view->report.tables[id], row, key)->text;
}

static void label(struct gp_canvas *canvas, const char *name, const char *brief)
{
    gp_canvas_add_line(canvas);
    if (canvas->width >= WIDTH_FOR_LABELS)
        gp_canvas_put(canvas, GP_STYLE_BOLD, "%-11s", name);
    else
        gp_canvas_put(canvas, GP_STYLE_BOLD, "%-5s", brief);
}

/* They may take half of a large terminal, and most of a small one. */
static void draw_stalls(struct gp_canvas *canvas, const struct gp_view *view)
{
    size_t count = view->report.tables[GP_TABLE_STUCK].row_count, shown = 0;
    size_t most = GP_MAX(canvas->height / 2, GP_MIN(canvas->height - 1, LINES_FOR_STALL));
    for (; shown < GP_MIN(count, MAX_STALLS) && (!shown || canvas->lines + 1 < most); shown++)
        gp_canvas_put_paragraph(canvas, GP_STYLE_ALARM, text(view, GP_TABLE_STUCK, shown, "text"),
                                GP_MAX(most - canvas->lines, 1));
    if (shown < count) {
        gp_canvas_add_line(canvas);
        gp_canvas_put(canvas, GP_STYLE_ALARM, "%zu stalls in all: see --json", count);
    }
}

static void draw_title(struct gp_canvas *canvas, const struct gp_view *view)
{
    double age_ns = gp_table_number(&view->now, 0, "live.age_ns");
    double ranks = number(view, GP_TABLE_RUN, "world_size"),
           covered_ns = number(view, GP_TABLE_RUN, "covered_ns");
    gp_canvas_add_line(canvas);
    if (number(view, GP_TABLE_RUN, "simulated") > 0)
        gp_canvas_put(canvas, GP_STYLE_YELLOW, "Simulated. ");
    if (!view->live)
        gp_canvas_put(canvas, GP_STYLE_BOLD,
                      number(view, GP_TABLE_RUN, "complete") > 0 ? "Ended" : "Ended, incomplete");
    else if (view->abandoned)
        gp_canvas_put(canvas, GP_STYLE_ALARM, "No aggregator: these figures are old");
    else if (isnan(age_ns))
        gp_canvas_put(canvas, GP_STYLE_BOLD, "No records yet");
    else if (age_ns > STALE_NS)
        gp_canvas_put(canvas, GP_STYLE_ALARM, "Newest record %.0f s ago", age_ns / GP_SECOND);
    else
        gp_canvas_put(canvas, GP_STYLE_BOLD, "Running, %.1f s behind", age_ns / GP_SECOND);
    if (ranks > 0)
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "  %.0f rank%s", ranks,
                               gp_wording_plural(ranks));
    if (covered_ns > 0)
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, ", over %s",
                               gp_text_duration(covered_ns).text);
    const char *name = text(view, GP_TABLE_RUN, 0, "label");
    gp_canvas_put(canvas, GP_STYLE_DIM, "  %s%s%s", name ? name : "", name ? "  " : "",
                  text(view, GP_TABLE_RUN, 0, "path"));
}

static void draw_step(struct gp_canvas *canvas, const struct gp_view *view)
{
    double mean_ns = number(view, GP_TABLE_STEPS, "mean_ns"),
           rate = number(view, GP_TABLE_STEPS, "throughput_per_s");
    double change = gp_table_number(&view->now, 0, "live.trend_pct");
    label(canvas, "Step", "Step");
    if (isnan(mean_ns)) {
        gp_canvas_put(canvas, GP_STYLE_DIM, "none found in this stretch");
        return;
    }
    gp_canvas_put(canvas, GP_STYLE_BOLD, "%s", gp_text_duration(mean_ns).text);
    if (!isnan(change))
        gp_canvas_put_optional(canvas, change >= 10 ? GP_STYLE_ALARM : GP_STYLE_PLAIN, " (%+ld%%)",
                               lround(change));
    gp_canvas_put_optional(
        canvas, GP_STYLE_PLAIN, "  last %s",
        gp_text_duration(gp_table_number(&view->now, 0, "live.last_step_ns")).text);
    gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "  p99 %s",
                           gp_text_duration(number(view, GP_TABLE_STEPS, "p99_ns")).text);
    if (!isnan(rate))
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "  throughput %s/s",
                               gp_text_real(rate).text);
}

/* The scale spans at least a fifth of the longest step, so that noise looks flat. */
static void draw_trend(struct gp_canvas *canvas, const struct gp_trend *trend)
{
    static const char scale[] = "  00.0 ms to 00.0 ms, in 00.0 s";
    size_t count = trend->steps.count;
    if (count < 2)
        return;
    label(canvas, "Trend", "");
    size_t room = gp_canvas_columns_left(canvas);
    room -= room >= 3 * sizeof scale / 2 ? sizeof scale : 0;
    size_t columns = GP_MIN(GP_MIN(room, MAX_TREND_WIDTH), count);
    double means_ns[MAX_TREND_WIDTH], least_ns = INFINITY, most_ns = 0;
    for (size_t i = 0; i < columns; i++) {
        means_ns[i] = gp_trend_mean(trend, i * count / columns, (i + 1) * count / columns);
        least_ns = fmin(least_ns, means_ns[i]);
        most_ns = fmax(most_ns, means_ns[i]);
    }
    for (size_t i = 0; i < columns; i++)
        gp_canvas_put_level(canvas, GP_STYLE_CYAN,
                            (means_ns[i] - least_ns) / fmax(most_ns - least_ns, most_ns / 5));
    const struct gp_trend_step *first = trend->steps.items;
    gp_canvas_put_optional(
        canvas, GP_STYLE_DIM, "  %s to %s, in %s", gp_text_duration(least_ns).text,
        gp_text_duration(most_ns).text,
        gp_text_duration((double)(first[count - 1].end_ns - first->end_ns + first->time_ns)).text);
}

static const char *tell_why_none(const struct gp_view *view)
{
    if (isnan(gp_table_number(&view->now, 0, "live.stragglers")))
        return "unknown: no matched collective";
    if (view->report.tables[GP_TABLE_STUCK].row_count)
        return "none before the stall";
    return number(view, GP_TABLE_IMBALANCE, "rotating") > 0 ? "none: ranks take turns to be late"
                                                            : "none";
}

static void draw_straggler(struct gp_canvas *canvas, const struct gp_view *view)
{
    const enum gp_table_id id = GP_TABLE_STRAGGLERS;
    size_t count = view->report.tables[id].row_count;
    label(canvas, "Straggler", "Late");
    if (!count) {
        gp_canvas_put(canvas, GP_STYLE_PLAIN, "%s", tell_why_none(view));
        return;
    }
    const char *host = text(view, id, 0, "host"), *cause = text(view, id, 0, "cause");
    double rank = number(view, id, "rank");
    if (isnan(rank))
        gp_canvas_put(canvas, GP_STYLE_ALARM, "host %s", host ? host : "unknown");
    else
        gp_canvas_put(canvas, GP_STYLE_ALARM, "rank %.0f", rank);
    if (count > 1)
        gp_canvas_put_optional(canvas, GP_STYLE_ALARM, " and %zu more", count - 1);
    double times = number(view, id, "times_last");
    if (times > 0)
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "  %s late, %.0f time%s",
                               gp_text_duration(number(view, id, "caused_wait_ns") / times).text,
                               times, gp_wording_plural(times));
    if (cause)
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "  cause: %s", cause);
    if (text(view, id, 0, "reason"))
        gp_canvas_put_optional(canvas, GP_STYLE_ALARM, " (%s)", text(view, id, 0, "reason"));
    if (host && !isnan(rank))
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "  on %s", host);
}

/* The table has those that took the most time first. */
static void draw_bandwidth(struct gp_canvas *canvas, const struct gp_view *view, size_t most)
{
    const struct gp_table *table = &view->report.tables[GP_TABLE_COLLECTIVES];
    size_t shown = 0;
    for (size_t row = 0; row < table->row_count && shown < most; row++) {
        const struct gp_cell *bus = gp_table_borrow_cell(table, row, "busbw_gb_per_s");
        if (!bus->known)
            continue;
        label(canvas, shown ? "" : "Bus", shown ? "" : "Bus");
        gp_canvas_put(canvas, GP_STYLE_PLAIN, "%s%s GB/s", bus->at_least ? ">=" : "",
                      gp_text_real(bus->real).text);
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "  %s of %s",
                               text(view, GP_TABLE_COLLECTIVES, row, "op"),
                               gp_text_size(gp_table_number(table, row, "bytes")).text);
        gp_canvas_put_optional(canvas, GP_STYLE_DIM, "  %.0f ranks, %s",
                               gp_table_number(table, row, "ranks"),
                               text(view, GP_TABLE_COLLECTIVES, row, "communicator"));
        shown++;
    }
    if (!shown) {
        label(canvas, "Bus", "Bus");
        gp_canvas_put(canvas, GP_STYLE_DIM, "no bandwidth is known");
    }
}

static void draw_machine(struct gp_canvas *canvas, const struct gp_view *view)
{
    const struct gp_table *tables = view->report.tables;
    if (tables[GP_TABLE_GPUS].row_count &&
        gp_table_borrow_cell(&tables[GP_TABLE_GPUS], 0, "nvml")->known) {
        label(canvas, "GPUs", "GPU");
        gp_machine_draw_gpus(canvas, &view->report);
    }
    if (tables[GP_TABLE_PROCESSES].row_count) {
        label(canvas, "Hosts", "Host");
        gp_machine_draw_hosts(canvas, &view->report);
    }
    gp_machine_draw_alerts(canvas, &view->report);
}

static void draw_losses(struct gp_canvas *canvas, const struct gp_view *view)
{
    static const struct {
        const char *key, *noun, *fate;
    } kinds[] = {
        {"losses.killed_ranks", "rank", "killed"},
        {"losses.absent_ranks", "rank", "not heard from"},
        {"losses.silent_ranks", "rank", "silent"},
        {"losses.dropped_records", "record", "dropped"},
        {"losses.missing_records", "record", "missing"},
        {"losses.damaged_files", "file", "damaged"},
    };
    bool any = false, known = true;
    label(canvas, "Losses", "Lost");
    for (size_t i = 0; i < GP_COUNT(kinds); i++) {
        double count = gp_table_number(&view->now, 0, kinds[i].key);
        if (count > 0)
            gp_canvas_put(canvas, GP_STYLE_ALARM, "%s%.0f %s%s %s", any ? ", " : "", count,
                          kinds[i].noun, gp_wording_plural(count), kinds[i].fate);
        any |= count > 0;
        known &= !isnan(count);
    }
    if (!any)
        gp_canvas_put(canvas, GP_STYLE_PLAIN, known ? "none" : "unknown");
}

/* The title already tells of these. */
static bool goes_without_saying(const char *warning)
{
    return strstr(warning, ": still running") || strstr(warning, "This run is simulated");
}

static size_t count_warnings(const struct gp_view *view)
{
    size_t count = 0;
    GP_EACH (warning, view->report.warnings)
        count += !goes_without_saying(*warning);
    return count;
}

/* Returns how many it left out. */
static size_t draw_warnings(struct gp_canvas *canvas, const struct gp_view *view, size_t most,
                            size_t lines_each)
{
    size_t shown = 0;
    GP_EACH (warning, view->report.warnings)
        if (!goes_without_saying(*warning) && shown < most) {
            char *sentence = gp_format("Warning: %s.", *warning);
            gp_canvas_put_paragraph(canvas, GP_STYLE_YELLOW, sentence, lines_each);
            free(sentence);
            shown++;
        }
    return count_warnings(view) - shown;
}

static void finish_snapshot(struct gp_canvas *canvas, const struct gp_view *view,
                            struct gp_bars_choice *choice)
{
    size_t rows = view->report.tables[GP_TABLE_RANKS].row_count;
    if (rows)
        gp_canvas_add_line(canvas);
    gp_bars_draw(canvas, view, SNAPSHOT_BAR_LINES, choice);
    if (choice->shown < rows) {
        gp_canvas_add_line(canvas);
        gp_canvas_put(canvas, GP_STYLE_DIM, "and %zu more, after these worst; --json has them all",
                      rows - choice->shown);
    }
    draw_warnings(canvas, view, SIZE_MAX, SIZE_MAX);
}

static void finish_screen(struct gp_canvas *canvas, const struct gp_view *view,
                          struct gp_bars_choice *choice)
{
    size_t rows = view->report.tables[GP_TABLE_RANKS].row_count;
    if (canvas->height >= HEIGHT_FOR_DETAIL)
        gp_canvas_add_line(canvas);
    size_t left = gp_canvas_lines_left(canvas);
    if (!left)
        return;
    size_t warnings = count_warnings(view);
    gp_bars_draw(canvas, view, left - 1 - GP_MIN(warnings, left / 6), choice);
    size_t spare = gp_canvas_lines_left(canvas) - 1;
    size_t unseen = draw_warnings(canvas, view, spare, GP_MAX(1, spare / GP_MAX(1, warnings)));
    while (gp_canvas_lines_left(canvas))
        gp_canvas_add_line(canvas);
    gp_canvas_put(canvas, GP_STYLE_DIM, "q quit");
    if (choice->shown && choice->shown < rows)
        gp_canvas_put_optional(canvas, GP_STYLE_DIM, "  rows %zu-%zu of %zu", choice->first + 1,
                               choice->first + choice->shown, rows);
    if (unseen)
        gp_canvas_put_optional(canvas, GP_STYLE_YELLOW, "  %zu warning%s: see --once", unseen,
                               gp_wording_plural((double)unseen));
    if (rows > 1)
        gp_canvas_put_optional(canvas, GP_STYLE_DIM, "  s sort (%s)",
                               choice->worst_first ? "worst first" : "by rank");
    if (choice->shown < rows)
        gp_canvas_put_optional(canvas, GP_STYLE_DIM, "  arrows scroll");
}

void gp_screen_draw(struct gp_canvas *canvas, const struct gp_view *view,
                    struct gp_bars_choice *choice)
{
    draw_stalls(canvas, view);
    draw_title(canvas, view);
    draw_step(canvas, view);
    if (gp_canvas_lines_left(canvas) >= LINES_FOR_TREND)
        draw_trend(canvas, view->trend);
    draw_straggler(canvas, view);
    draw_bandwidth(canvas, view, canvas->height >= HEIGHT_FOR_DETAIL ? 2 : 1);
    draw_losses(canvas, view);
    if (canvas->height >= HEIGHT_FOR_DETAIL)
        draw_machine(canvas, view);
    if (canvas->height == SIZE_MAX)
        finish_snapshot(canvas, view, choice);
    else
        finish_screen(canvas, view, choice);
}

void gp_screen_draw_waiting(struct gp_canvas *canvas, const char *folder, bool exists)
{
    char *clean = gp_text_clean(folder);
    char *sentence = gp_format(
        exists ? "Reading %s" : "Waiting for a job to record to %s. Press q to quit.", clean);
    gp_canvas_put_paragraph(canvas, GP_STYLE_PLAIN, sentence, canvas->height);
    free(sentence);
    free(clean);
}
