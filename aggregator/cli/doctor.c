/* The checks are made by gpuprof-agent, so that they take the very paths that a job will. */
#include "aggregator/cli/commands.h"

bool gp_command_doctor(int argc, char **argv, struct gp_error *err)
{
    argv[0] = "--doctor";
    return gp_command_become("gpuprof-agent", argc, argv, err);
}
