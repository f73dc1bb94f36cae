#include "aggregator/cli/commands.h"

bool gp_command_open_run(const char *path, const struct gp_run_options *options,
                         struct gp_run **out, struct gp_error *err)
{
    return gp_run_open(path, options, out, err);
}
