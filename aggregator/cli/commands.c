/* What the commands share. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "aggregator/cli/commands.h"
#include "aggregator/import/traces.h"
#include "proto/file.h"

bool gp_command_open_run(const char *path, const struct gp_run_options *options,
                         struct gp_run **out, struct gp_error *err)
{
    if (gp_folder_is_run(path))
        return gp_run_open(path, options, out, err);
    gp_source_images sources;
    bool ok = gp_traces_import(&path, 1, &sources, err) &&
              gp_run_adopt(path, &sources, options, out, err);
    gp_source_images_free(&sources);
    return ok;
}

bool gp_command_parse_run(const struct gp_command_line *line, int argc, char **argv,
                          const char **folder, struct gp_error *err)
{
    int first;
    if (!gp_options_parse(line, argc, argv, &first, err))
        return false;
    if (argc - first != 1)
        return gp_misuse(err,
                         "name one run folder, trace or folder of traces, not %d; see %s --help",
                         argc - first, line->name);
    *folder = argv[first];
    return true;
}

bool gp_command_flush(struct gp_error *err)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           gp_fail(err, "cannot write the output: %s", strerror(errno));
}

void gp_command_warn(const gp_strings *warnings)
{
    GP_EACH (warning, *warnings)
        gp_say("warning: %s", *warning);
}

void gp_command_tell_of_page(const char *path, const gp_strings *warnings)
{
    gp_command_warn(warnings);
    gp_say("wrote %s; open it in a browser", path);
}

bool gp_command_become(const char *program, int argc, char **argv, struct gp_error *err)
{
    char **words = gp_alloc((size_t)argc + 2, sizeof *words);
    words[0] = gp_file_beside_program(program);
    memcpy(words + 1, argv, (size_t)argc * sizeof *words);
    execv(words[0], words);
    gp_fail(err, "cannot run %s: %s; install it beside gpuprof", words[0], strerror(errno));
    free(words[0]);
    free(words);
    return false;
}
