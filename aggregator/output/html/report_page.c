/* The page of one run: its findings, the charts that bear them out, and what to do first. */
#include <math.h>
#include <string.h>

#include "aggregator/output/html/html.h"
#include "aggregator/output/html/page.h"
#include "proto/text.h"

enum {
    MAX_FINDINGS = 20
};

/* docs/html.md adds these up. */
#define USUAL_TABLE_BYTES (30 * GP_KB)
#define BREAKDOWN_BYTES (1100 * GP_KB)
static const long table_bytes[GP_TABLE_COUNT] = {
    [GP_TABLE_RANKS] = 600 * GP_KB,
    [GP_TABLE_KERNELS] = 200 * GP_KB,
    [GP_TABLE_COLLECTIVES] = 200 * GP_KB,
    [GP_TABLE_EACH_STEP] = 100 * GP_KB,
};

static const char *const breakdown_keys[] = {
    "rank",
    "gpu.index",
    "compute_ns",
    "exposed_comm_ns",
    "exposed_wait_ns",
    "exposed_transfer_ns",
    "exposed_memory_ns",
    "idle_ns",
    NULL,
};

static const char *text_of(const struct gp_table *table, size_t row, const char *key)
{
    const struct gp_cell *cell = gp_table_borrow_cell(table, row, key);
    return cell->known ? cell->text : "";
}

static void put_header(struct gp_page *page, const struct gp_table *run)
{
    const char *path = text_of(run, 0, "path"), *label = text_of(run, 0, "label");
    const char *slash = strrchr(path, '/'), *name = slash && slash[1] ? slash + 1 : path;
    gp_page_begin(page, "report", *label ? label : name, gp_table_number(run, 0, "simulated") > 0);
    if (*text_of(run, 0, "command"))
        gp_page_element(page, "p", "origin", text_of(run, 0, "command"));
    if (*label || name != path)
        gp_page_element(page, "p", "origin", path);
    fputs("</header>\n", page->out);
}

/* "1.25 ms", with *per saying of what. */
static struct gp_quantity stake_of(const struct gp_table *diagnosis, size_t row, const char **per)
{
    double step_ns = gp_table_number(diagnosis, row, "at_stake_per_step_ns");
    *per = isnan(step_ns) ? "for a rank" : "a step";
    return gp_text_duration(isnan(step_ns) ? gp_table_number(diagnosis, row, "at_stake_ns")
                                           : step_ns);
}

static void put_finding(struct gp_page *page, const struct gp_table *diagnosis, size_t row)
{
    const char *per;
    struct gp_quantity stake = stake_of(diagnosis, row, &per);
    double percent = gp_table_number(diagnosis, row, "at_stake_pct");
    fprintf(page->out,
            "<li><div class=\"stake\"><b>%.0f%%</b> <span>%s %s</span>"
            "<div class=\"gauge\"><i style=\"width:%.1f%%\"></i></div></div><div>\n",
            percent, stake.text, per, GP_MIN(percent, 100));
    gp_page_element(page, "p", "", text_of(diagnosis, row, "evidence"));
    gp_page_element(page, "p", "advice", text_of(diagnosis, row, "advice"));
    fputs("</div></li>\n", page->out);
}

static void put_findings(struct gp_page *page, const struct gp_report *report)
{
    const struct gp_table *diagnosis = &report->tables[GP_TABLE_DIAGNOSIS];
    size_t ranked = diagnosis->row_count, count = report->findings.count;
    size_t before = ranked ? report->first_ranked : count, after = before + ranked;
    fputs("<section id=\"findings\"><div class=\"lead\">\n", page->out);
    gp_page_elements(page, "p", report->findings.items, before, "sentences");
    fputs("</div><div id=\"glance\"></div>\n", page->out);
    if (ranked) {
        fputs("<h2>Findings, by the time at stake</h2><ol class=\"findings\">\n", page->out);
        for (size_t row = 0; row < GP_MIN(ranked, MAX_FINDINGS); row++)
            put_finding(page, diagnosis, row);
        fputs("</ol><div class=\"also\">\n", page->out);
        gp_page_elements(page, "p", report->findings.items + after, count - after, "sentences");
        fputs("</div>\n", page->out);
    }
    if (ranked > MAX_FINDINGS)
        gp_strings_add(&page->reductions, "Of %zu findings, the first %d are shown.", ranked,
                       MAX_FINDINGS);
    gp_page_warnings(page, &report->warnings);
    fputs("</section>\n", page->out);
}

static void put_first_step(struct gp_page *page, const struct gp_table *diagnosis)
{
    const char *per;
    struct gp_quantity stake = stake_of(diagnosis, 0, &per);
    gp_page_element(page, "p", "", text_of(diagnosis, 0, "evidence"));
    gp_page_element(page, "p", "verdict", text_of(diagnosis, 0, "advice"));
    fprintf(page->out,
            "<p>At stake: %s %s, or %.0f%% of the time. Profile the job again after the change, "
            "and <code>gpuprof compare</code> will say whether it helped.</p>\n",
            stake.text, per, gp_table_number(diagnosis, 0, "at_stake_pct"));
}

static void put_decision(struct gp_page *page, const struct gp_report *report)
{
    const struct gp_table *overall = &report->tables[GP_TABLE_OVERALL];
    fputs("<section id=\"decision\"><h2>What to do first</h2>\n", page->out);
    if (report->tables[GP_TABLE_DIAGNOSIS].row_count)
        put_first_step(page, &report->tables[GP_TABLE_DIAGNOSIS]);
    else if (gp_table_number(overall, 0, "span_ns") > 0)
        gp_page_element(page, "p", "verdict",
                        "No finding has enough time at stake to act on. For more speed, start "
                        "with the largest part of the breakdown.");
    else
        gp_page_element(page, "p", "verdict",
                        "No work was recorded. Run gpuprof doctor where the job runs.");
    fputs("</section>\n", page->out);
}

bool gp_html_write_report(struct gp_destination *to, const struct gp_report *report,
                          const struct gp_cover *cover, const struct gp_scene *scene,
                          struct gp_error *err)
{
    struct gp_page page;
    put_header(&page, &report->tables[GP_TABLE_RUN]);
    put_findings(&page, report);
    gp_page_charts(&page);
    put_decision(&page, report);
    gp_page_begin_data(&page, "report");
    gp_page_pictures(&page, cover, scene);
    gp_page_gauges(&page, cover->run, &report->tables[GP_TABLE_STRAGGLERS]);
    gp_page_table(&page, "breakdown", &report->tables[GP_TABLE_RANKS], breakdown_keys,
                  BREAKDOWN_BYTES);
    for (enum gp_table_id id = 0; id < GP_TABLE_COUNT; id++)
        if (id != GP_TABLE_DIAGNOSIS)
            gp_page_table(&page, gp_report_borrow_table_name(id), &report->tables[id], NULL,
                          table_bytes[id] ? table_bytes[id] : USUAL_TABLE_BYTES);
    return gp_page_finish(&page, to, err);
}
