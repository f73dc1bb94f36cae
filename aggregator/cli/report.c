#include "aggregator/cli/commands.h"
#include "aggregator/cli/selection.h"
#include "aggregator/output/formats.h"

static void print_csv(const struct gp_report *report, enum gp_table_id id)
{
    gp_output_csv(stdout, report, id);
    GP_EACH (warning, report->warnings)
        gp_say("warning: %s", *warning);
}

bool gp_command_report(int argc, char **argv, struct gp_error *err)
{
    struct gp_run_options options = {.attempt = -1};
    struct gp_cover_request request = {0};
    const char *steps = NULL, *csv = NULL;
    enum gp_table_id csv_table = GP_TABLE_RUN;
    bool json = false, summary = false;
    const struct gp_option table[] = {
        {"json", 0, NULL, "print JSON, with every row", .flag = &json},
        {"csv", 0, "TABLE", "print one table as CSV, such as ranks or kernels", .text = &csv},
        {"all", 0, NULL, "cover the whole recording, not only the steady steps",
         .flag = &request.all},
        {"steps", 0, "A-B", "cover these steps, counted from 1", .text = &steps},
        GP_RUN_OPTIONS(options),
        {"summary", 0, NULL, NULL, .flag = &summary}, /* what an agent prints at exit */
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof report",
        .usage = "RUN [OPTION...]",
        .about = "Says where the time went, who was late, and how fast the collectives ran.",
        .options = table,
    };
    const char *folder = NULL;
    struct gp_run *run = NULL;
    if (!gp_command_parse_run(&line, argc, argv, &folder, err) ||
        !gp_selection_parse_steps(steps, &request, err) ||
        !gp_selection_parse_table(csv, &csv_table, err))
        return false;
    if (csv && json)
        return gp_misuse(err, "give --json or --csv, not both");
    options.at_once = summary;
    if (!gp_command_open_run(folder, &options, &run, err))
        return false;
    struct gp_cover cover;
    bool ok = gp_cover_choose(&cover, run, request, err);
    if (ok) {
        struct gp_report report;
        gp_report_make(&report, &cover);
        if (csv)
            print_csv(&report, csv_table);
        else
            (json ? gp_output_json : summary ? gp_output_summary : gp_output_text)(stdout, &report);
        gp_report_free(&report);
    }
    gp_cover_free(&cover);
    gp_run_free(run);
    return ok;
}
