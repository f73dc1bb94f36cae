#include "aggregator/analysis/findings/wording.h"
#include "aggregator/cli/commands.h"
#include "aggregator/collect/spool.h"
#include "aggregator/import/traces.h"

static bool import_spools(char *const *paths, size_t count, const char *run, bool of_any_job,
                          struct gp_error *err)
{
    size_t added;
    if (!gp_spool_import(paths, count, run, of_any_job, &added, err))
        return false;
    gp_say("added %zu frames to %s", added, run);
    return true;
}

static bool tell_of(const char *folder, struct gp_error *err)
{
    struct gp_run *run;
    if (!gp_run_open(folder, &(struct gp_run_options){.attempt = -1}, &run, err))
        return false;
    uint64_t records = 0;
    GP_EACH (source, run->sources)
        records += source->stored;
    gp_command_warn(&run->warnings);
    gp_say("wrote %zu records of %zu rank%s to %s", (size_t)records, run->sources.count,
           gp_wording_plural(run->sources.count), folder);
    gp_run_free(run);
    return true;
}

static bool import_traces(char *const *paths, size_t count, const char *run, struct gp_error *err)
{
    if (!gp_folder_is_empty(run))
        return gp_fail(
            err, "%s is not empty, and traces make a run of their own; name a new folder", run);
    gp_source_images sources;
    bool ok = gp_traces_import((const char *const *)paths, count, &sources, err) &&
              gp_folder_write(run, &sources, err);
    gp_source_images_free(&sources);
    return ok && tell_of(run, err);
}

bool gp_command_import(int argc, char **argv, struct gp_error *err)
{
    const char *run = NULL;
    bool of_any_job = false;
    const struct gp_option table[] = {
        {"output", 'o', "RUN", "the run to make, or to add spools to", .text = &run},
        {"any-job", 0, NULL, "also add spools that seem to be another job's", .flag = &of_any_job},
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof import",
        .usage = "PATH... -o RUN",
        .about = "Makes a run of PyTorch Profiler's traces: files, plain or gzipped, or folders of "
                 "them.\nOr adds the records that agents could not deliver, and left in "
                 "gpuprof-spool-* folders.",
        .options = table,
    };
    int first;
    if (!gp_options_parse(&line, argc, argv, &first, err))
        return false;
    if (first == argc || !run || !*run)
        return gp_misuse(
            err, "name the traces or spools, and the run with -o; see gpuprof import --help");
    bool spools = false;
    for (int i = first; i < argc; i++)
        spools |= gp_folder_is_run(argv[i]);
    size_t count = (size_t)(argc - first);
    return spools ? import_spools(argv + first, count, run, of_any_job, err)
                  : import_traces(argv + first, count, run, err);
}
