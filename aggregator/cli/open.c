#include "aggregator/cli/commands.h"
#include "aggregator/import/traces.h"

bool gp_command_is_run(const char *path)
{
    return gp_folder_has(path, GP_FOLDER_MANIFEST) || gp_folder_has(path, GP_FOLDER_CLAIM);
}

bool gp_command_open_run(const char *path, const struct gp_run_options *options,
                         struct gp_run **out, struct gp_error *err)
{
    if (gp_command_is_run(path))
        return gp_run_open(path, options, out, err);
    gp_source_images sources;
    bool ok = gp_traces_import(&path, 1, &sources, err) &&
              gp_run_adopt(path, &sources, options, out, err);
    gp_source_images_free(&sources);
    return ok;
}
