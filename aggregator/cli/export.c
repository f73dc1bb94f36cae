#include <errno.h>
#include <string.h>

#include "aggregator/cli/commands.h"
#include "aggregator/cli/selection.h"
#include "aggregator/output/formats.h"

static bool write_timeline(struct gp_run *run, const struct gp_export *what, const char *path,
                           struct gp_error *err)
{
    FILE *out = fopen(path, "wbe");
    if (!out)
        return gp_fail(err, "cannot write %s: %s", path, strerror(errno));
    size_t slices = gp_output_perfetto(out, what, &run->warnings);
    int cause = ferror(out) ? errno : 0;
    if (fclose(out) != 0 || cause)
        return gp_fail(err, "cannot write %s: %s", path, strerror(cause ? cause : errno));
    GP_EACH (warning, run->warnings)
        gp_say("warning: %s", *warning);
    gp_say("wrote %zu slices to %s; open it at https://ui.perfetto.dev", slices, path);
    return true;
}

static bool write_selection(struct gp_run *run, const char *ranks, struct gp_cover_request request,
                            const char *path, struct gp_error *err)
{
    struct gp_cover cover = {0};
    bool *shown = gp_alloc(run->sources.count, sizeof *shown);
    struct gp_export what = {run, request.first_step ? &cover : NULL, ranks ? shown : NULL};
    bool ok = (!ranks || gp_selection_parse_ranks(ranks, run, shown, err)) &&
              (!what.cover || gp_cover_choose(&cover, run, request, err)) &&
              write_timeline(run, &what, path, err);
    gp_cover_free(&cover);
    free(shown);
    return ok;
}

bool gp_command_export(int argc, char **argv, struct gp_error *err)
{
    struct gp_run_options options = {.attempt = -1};
    const char *path = NULL, *format = "perfetto", *folder = NULL, *ranks = NULL, *steps = NULL;
    struct gp_cover_request request = {0};
    const struct gp_option table[] = {
        {"output", 'o', "FILE", "the file to write, such as run.pftrace", .text = &path},
        {"format", 0, "NAME", "perfetto (the default)", .text = &format},
        {"ranks", 0, "LIST", "only these ranks, such as 0,4-7", .text = &ranks},
        {"steps", 0, "A-B", "only these steps, as the report counts them", .text = &steps},
        GP_RUN_OPTIONS(options),
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof export",
        .usage = "RUN -o FILE [OPTION...]",
        .about = "Writes one timeline of all ranks, on one clock.",
        .options = table,
    };
    if (!gp_command_parse_run(&line, argc, argv, &folder, err) ||
        !gp_selection_parse_steps(steps, &request, err))
        return false;
    if (!path)
        return gp_misuse(err, "name the file to write with -o");
    if (strcmp(format, "perfetto") != 0)
        return gp_misuse(err, "--format: '%s' is not a format; there is: perfetto", format);
    struct gp_run *run = NULL;
    bool ok = gp_command_open_run(folder, &options, &run, err) &&
              write_selection(run, ranks, request, path, err);
    gp_run_free(run);
    return ok;
}
