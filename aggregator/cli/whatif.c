#include "aggregator/cli/commands.h"
#include "aggregator/cli/selection.h"
#include "aggregator/output/formats.h"

#define LEAST_FACTOR 1e-6

bool gp_command_whatif(int argc, char **argv, struct gp_error *err)
{
    struct gp_run_options options = {.attempt = -1};
    struct gp_cover_request request = {0};
    struct gp_change change = {.bandwidth = 1};
    const char *steps = NULL, *path = NULL;
    bool json = false;
    const struct gp_option table[] = {
        {"without-stragglers", 0, NULL, "the stragglers come on time",
         .flag = &change.without_stragglers},
        {"bandwidth", 0, "FACTOR", "transfers are so many times as fast, such as 2 or 0.5",
         .real = &change.bandwidth, .most = 1000000},
        {"json", 0, NULL, "print JSON", .flag = &json},
        {"steps", 0, "A-B", "replay these steps, counted from 1", .text = &steps},
        GP_RUN_OPTIONS(options),
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof whatif",
        .usage = "RUN [OPTION...]",
        .about = "Replays a run's dependencies, to predict its step time with something changed.",
        .options = table,
    };
    struct gp_run *run = NULL;
    struct gp_cover cover = {0};
    struct gp_whatif whatif = {0};
    bool ok = gp_command_parse_run(&line, argc, argv, &path, err) &&
              (change.bandwidth >= LEAST_FACTOR ||
               gp_misuse(err, "--bandwidth: the factor must be above 0")) &&
              gp_selection_parse_steps(steps, &request, err) &&
              gp_command_open_run(path, &options, &run, err) &&
              gp_cover_choose(&cover, run, request, err) &&
              gp_whatif_make(&whatif, &cover, change, err);
    if (ok)
        (json ? gp_output_whatif_json : gp_output_whatif_text)(stdout, &whatif);
    gp_whatif_free(&whatif);
    gp_cover_free(&cover);
    gp_run_free(run);
    return ok;
}
