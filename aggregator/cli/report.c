#include "aggregator/cli/commands.h"
#include "aggregator/cli/selection.h"
#include "aggregator/output/formats.h"
#include "aggregator/output/html/html.h"

struct order {
    bool json, csv, summary;
    enum gp_table_id csv_table;
    struct gp_destination page;
};

static void print_csv(const struct gp_report *report, enum gp_table_id id)
{
    gp_output_csv(stdout, report, id);
    gp_command_warn(&report->warnings);
}

static void print(const struct order *order, const struct gp_report *report)
{
    if (order->csv)
        print_csv(report, order->csv_table);
    else if (order->json)
        gp_output_json(stdout, report);
    else if (order->summary)
        gp_output_summary(stdout, report);
    else if (!order->page.path)
        gp_output_text(stdout, report);
}

static bool write_page(struct order *order, const struct gp_report *report,
                       const struct gp_cover *cover, const struct gp_scene *scene,
                       const char *folder, struct gp_error *err)
{
    fflush(stdout); /* the agent may end this process before the page is whole */
    if (!gp_destination_check(&order->page, folder, err) ||
        !gp_html_write_report(&order->page, report, cover, scene, err))
        return false;
    if (!order->summary)
        gp_command_tell_of_page(order->page.path, &report->warnings);
    return true;
}

static bool carry_out(struct order *order, const struct gp_cover *cover, const char *folder,
                      struct gp_error *err)
{
    struct gp_scene scene = {0};
    struct gp_report report;
    gp_report_make(&report, cover, order->page.path ? &scene : NULL);
    bool leads = gp_team_leads(cover->run->team);
    if (leads)
        print(order, &report);
    bool ok = !leads || !order->page.path || write_page(order, &report, cover, &scene, folder, err);
    gp_report_free(&report);
    gp_scene_free(&scene);
    return ok;
}

bool gp_command_report_in(const struct gp_team *team, struct gp_command_line line, int argc,
                          char **argv, struct gp_error *err)
{
    struct gp_run_options options = {.attempt = -1, .team = team};
    struct gp_cover_request request = {0};
    const char *steps = NULL, *csv = NULL;
    struct order order = {.page.option = "--html"};
    const struct gp_option table[] = {
        {"json", 0, NULL, "print JSON, with every row", .flag = &order.json},
        {"csv", 0, "TABLE", "print one table as CSV, such as ranks or kernels", .text = &csv},
        {"html", 0, "FILE", "write a web page, with charts and a timeline",
         .text = &order.page.path},
        {"all", 0, NULL, "cover the whole recording, not only the steady steps",
         .flag = &request.all},
        {"steps", 0, "A-B", "cover these steps, counted from 1", .text = &steps},
        GP_RUN_OPTIONS(options),
        {"summary", 0, NULL, NULL, .flag = &order.summary}, /* what an agent prints at exit */
        {0},
    };
    line.options = table;
    const char *folder = NULL;
    struct gp_run *run = NULL;
    if (!gp_command_parse_run(&line, argc, argv, &folder, err) ||
        !gp_selection_parse_steps(steps, &request, err) ||
        !gp_selection_parse_table(csv, &order.csv_table, err))
        return false;
    if (csv && order.json)
        return gp_misuse(err, "give --json or --csv, not both");
    if (order.page.path && (csv || order.json))
        return gp_misuse(err, "give --html or %s, not both", csv ? "--csv" : "--json");
    order.csv = csv;
    options.at_once = order.summary;
    struct gp_cover cover = {0};
    /* A summary is due even where its page cannot be written. */
    bool leads = gp_team_leads(team), is_folder = gp_folder_is_run(folder);
    bool ok = gp_team_agree(team,
                            !leads || !order.page.path || order.summary ||
                                gp_destination_check(&order.page, folder, err),
                            err);
    gp_team_announce(team, &is_folder, sizeof is_folder);
    if (ok && (leads || is_folder)) /* the leader reads traces alone */
        ok = (is_folder ? gp_run_open : gp_command_open_run)(folder, &options, &run, err) &&
             gp_cover_choose(&cover, run, request, err) && carry_out(&order, &cover, folder, err);
    gp_cover_free(&cover);
    gp_run_free(run);
    gp_destination_close(&order.page);
    return ok;
}

bool gp_command_report(int argc, char **argv, struct gp_error *err)
{
    const struct gp_command_line line = {
        .name = "gpuprof report",
        .usage = "RUN [OPTION...]",
        .about = "Says where the time went, who was late, and how fast the collectives ran.",
    };
    return gp_command_report_in(&gp_team_of_one, line, argc, argv, err);
}
