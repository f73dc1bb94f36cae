#include "aggregator/live/view.h"

#include <math.h>

#include "aggregator/timeline/traced.h"
#include "proto/clock.h"

static const struct gp_column columns[] = {
    {"live.running", GP_UNIT_FLAG},
    {"live.age_ns", GP_UNIT_NS},
    {"live.refresh_ns", GP_UNIT_NS},
    {"live.last_step_ns", GP_UNIT_NS},
    {"live.trend_pct", GP_UNIT_PERCENT},
    {"live.stalls", GP_UNIT_NUMBER},
    {"live.stragglers", GP_UNIT_NUMBER},
    {"losses.dropped_records", GP_UNIT_NUMBER},
    {"losses.missing_records", GP_UNIT_NUMBER},
    {"losses.damaged_files", GP_UNIT_NUMBER},
    {"losses.killed_ranks", GP_UNIT_NUMBER},
    {"losses.absent_ranks", GP_UNIT_NUMBER},
    {"losses.silent_ranks", GP_UNIT_NUMBER},
    {0},
};

/* The run's clock may be another host's, so this goes by the wall clock. */
static void set_age(struct gp_table *t, const struct gp_run *run)
{
    const struct gp_source *newest = NULL;
    int64_t newest_ns = INT64_MIN;
    GP_EACH (source, run->sources) {
        int64_t own_ns = gp_traced_newest(source);
        if (own_ns > newest_ns && source->wall.points.count) {
            newest = source;
            newest_ns = own_ns;
        }
    }
    if (!newest || !run->traced.count)
        return;
    newest_ns = GP_MIN(newest_ns, run->traced.items[run->traced.count - 1].end_ns);
    struct gp_offset sample = newest->wall.points.items[newest->wall.points.count - 1];
    double since_sample_ns = (double)gp_clock_read(CLOCK_REALTIME) - (double)sample.at_ns;
    double sample_ns = (double)gp_source_correct(newest, sample.at_ns - sample.offset_ns);
    gp_table_set_rounded(t, "live.age_ns",
                         fmax(0, since_sample_ns + sample_ns - (double)newest_ns));
}

/* An empty table alone does not tell "none" from "unknown". */
static void set_counts(struct gp_table *t, const struct gp_report *report)
{
    const struct gp_table *tables = report->tables;
    if (report->knows_stuck)
        gp_table_set_integer(t, "live.stalls", (int64_t)tables[GP_TABLE_STUCK].row_count);
    bool judged = false;
    for (size_t row = 0; row < tables[GP_TABLE_RANKS].row_count; row++)
        judged |= gp_table_borrow_cell(&tables[GP_TABLE_RANKS], row, "late")->known;
    if (judged)
        gp_table_set_integer(t, "live.stragglers", (int64_t)tables[GP_TABLE_STRAGGLERS].row_count);
}

static void set_losses(struct gp_table *t, const struct gp_run *run)
{
    double dropped = 0, missing = 0;
    int64_t damaged = 0, killed = 0, present = 0, silent = 0;
    int64_t now_ns = gp_run_find_latest(run);
    GP_EACH (source, run->sources) {
        dropped += (double)source->dropped;
        missing += (double)(source->produced - source->stored - source->dropped);
        damaged += source->damaged_bytes > 0;
        killed += source->ended && !source->exited && !source->imported;
        silent += gp_source_is_silent(source, now_ns);
        present += source == run->sources.items || source[-1].rank != source->rank;
    }
    gp_table_set_rounded(t, "losses.dropped_records", dropped);
    gp_table_set_rounded(t, "losses.missing_records", missing);
    gp_table_set_integer(t, "losses.damaged_files", damaged);
    gp_table_set_integer(t, "losses.killed_ranks", killed);
    gp_table_set_integer(t, "losses.absent_ranks", run->world_size - present);
    gp_table_set_integer(t, "losses.silent_ranks", silent);
}

bool gp_view_make(struct gp_view *view, struct gp_run *run, bool abandoned, struct gp_trend *trend,
                  int64_t began_ns, struct gp_error *err)
{
    struct gp_cover cover;
    bool ok = gp_cover_choose(&cover, run, (struct gp_cover_request){0}, err);
    if (ok) {
        *view = (struct gp_view){.now = gp_table_new(columns),
                                 .trend = trend,
                                 .live = run->live,
                                 .abandoned = abandoned};
        gp_report_make_brief(&view->report, &cover);
        gp_trend_add(trend, &cover);
        struct gp_table *t = &view->now;
        gp_table_add_row(t);
        if (!abandoned)
            gp_table_set_integer(t, "live.running", run->live);
        if (run->live)
            set_age(t, run);
        if (cover.step_count)
            gp_table_set_integer(t, "live.last_step_ns",
                                 cover.steps.times_ns[cover.steps.count - 1]);
        gp_table_set_real(t, "live.trend_pct", gp_trend_change(trend));
        set_counts(t, &view->report);
        if (run->sources.count)
            set_losses(t, run);
        gp_table_set_integer(t, "live.refresh_ns", gp_clock_now() - began_ns);
    }
    gp_cover_free(&cover);
    return ok;
}

void gp_view_free(struct gp_view *view)
{
    gp_report_free(&view->report);
    gp_table_free(&view->now);
    *view = (struct gp_view){0};
}

bool gp_view_share_out(const struct gp_table *table, size_t row, double shares[GP_SHARE_COUNT])
{
    static const char *const keys[GP_SHARE_COUNT] = {
        "compute_ns", "exposed_comm_ns", "exposed_wait_ns", "exposed_memory_ns", "idle_ns"};
    double span_ns = gp_table_number(table, row, "span_ns");
    for (size_t i = 0; i < GP_SHARE_COUNT; i++)
        shares[i] = gp_table_number(table, row, keys[i]) / span_ns;
    if (!isnan(shares[GP_SHARE_WAIT]))
        shares[GP_SHARE_COMMUNICATION] =
            fmax(0, shares[GP_SHARE_COMMUNICATION] - shares[GP_SHARE_WAIT]);
    return span_ns > 0;
}
