/* The page of a comparison or of a scaling study. */
#include <string.h>

#include "aggregator/output/html/html.h"
#include "aggregator/output/html/page.h"

#define TABLE_BYTES (1000 * GP_KB)

enum {
    MAX_POINTS = 400,
    MAX_CURVES = 24,
};

static const char *const names[GP_STUDY_TABLES] = {
    [GP_STUDY_RUNS] = "runs",       [GP_STUDY_CONFIGURATIONS] = "configurations",
    [GP_STUDY_KERNELS] = "kernels", [GP_STUDY_COLLECTIVES] = "collectives",
    [GP_STUDY_SETUP] = "setup",     [GP_STUDY_MACHINES] = "machines",
};

static void add_point(struct gp_table *curves, const struct gp_table *steps, size_t row, size_t end)
{
    double sum_ns = 0;
    for (size_t i = row; i < end; i++)
        sum_ns += gp_table_number(steps, i, "time_ns");
    gp_table_add_row(curves);
    gp_table_set_rounded(curves, "run", gp_table_number(steps, row, "run"));
    gp_table_set_rounded(curves, "first", gp_table_number(steps, row, "step"));
    gp_table_set_rounded(curves, "last", gp_table_number(steps, end - 1, "step"));
    gp_table_set_rounded(curves, "time_ns", sum_ns / (double)(end - row));
}

static void add_curve(struct gp_table *curves, const struct gp_table *steps, size_t row, size_t end)
{
    while (row < end && strcmp(gp_table_borrow_cell(steps, row, "kind")->text, "warm-up") == 0)
        row++;
    for (size_t each = (end - row + MAX_POINTS - 1) / MAX_POINTS; row < end; row += each)
        add_point(curves, steps, row, GP_MIN(row + each, end));
}

static void put_curves(struct gp_page *page, const struct gp_table *steps)
{
    static const struct gp_column columns[] = {{"run", GP_UNIT_NUMBER},
                                               {"first", GP_UNIT_NUMBER},
                                               {"last", GP_UNIT_NUMBER},
                                               {"time_ns", GP_UNIT_NS},
                                               {0}};
    struct gp_table curves = gp_table_new(columns);
    size_t end = 0;
    for (size_t row = 0, drawn = 0; row < steps->row_count && drawn < MAX_CURVES; drawn++) {
        while (end < steps->row_count &&
               gp_table_number(steps, end, "run") == gp_table_number(steps, row, "run"))
            end++;
        add_curve(&curves, steps, row, end);
        row = end;
    }
    if (end < steps->row_count)
        gp_strings_add(&page->reductions, "Only the first %d runs have a curve of step times.",
                       MAX_CURVES);
    gp_page_table(page, "curves", &curves, NULL, TABLE_BYTES);
    gp_table_free(&curves);
}

/* A comparison opens with its decision, and a scaling study closes with it. */
static void put_decision(struct gp_page *page, const struct gp_study *study)
{
    const gp_strings *findings = &study->findings;
    fputs("<section id=\"decision\"><h2>The decision</h2>\n", page->out);
    gp_page_element(page, "p", "verdict",
                    findings->items[study->scaling ? findings->count - 1 : 0]);
    fputs("</section>\n", page->out);
}

bool gp_html_write_study(struct gp_destination *to, const struct gp_study *study,
                         struct gp_error *err)
{
    struct gp_page page;
    const char *kind = study->scaling ? "scaling" : "compare";
    size_t runs = study->tables[GP_STUDY_RUNS].row_count;
    char *subject = study->scaling ? gp_format("%zu runs, in %s scaling", runs, study->scaling)
                                   : gp_format("%zu runs, compared", runs);
    gp_page_begin(&page, kind, subject, study->simulated);
    free(subject);
    gp_page_opening(&page, &study->findings, &study->warnings);
    gp_page_charts(&page);
    put_decision(&page, study);
    gp_page_begin_data(&page, kind);
    for (size_t id = 0; id < GP_STUDY_TABLES; id++)
        if (names[id])
            gp_page_table(&page, names[id], &study->tables[id], NULL, TABLE_BYTES);
    put_curves(&page, &study->tables[GP_STUDY_STEPS]);
    return gp_page_finish(&page, to, err);
}
