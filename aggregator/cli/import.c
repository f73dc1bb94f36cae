#include "aggregator/cli/commands.h"
#include "aggregator/import/spool.h"

bool gp_command_import(int argc, char **argv, struct gp_error *err)
{
    const char *run = NULL;
    const struct gp_option table[] = {
        {"output", 'o', "RUN", "the run to add to, or to make", .text = &run},
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof import",
        .usage = "SPOOL... -o RUN",
        .about = "Adds the records that agents could not deliver, and left in gpuprof-spool-* "
                 "folders.",
        .options = table,
    };
    int first;
    size_t added;
    if (!gp_options_parse(&line, argc, argv, &first, err))
        return false;
    if (first == argc || !run)
        return gp_misuse(err, "name the spools, and the run with -o; see gpuprof import --help");
    if (!gp_spool_import(argv + first, (size_t)(argc - first), run, &added, err))
        return false;
    gp_say("added %zu frames to %s", added, run);
    return true;
}
