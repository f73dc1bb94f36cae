/* The checks are made by gpuprof-agent, so that they take the very paths that a job will. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "aggregator/cli/commands.h"
#include "proto/file.h"

bool gp_command_doctor(int argc, char **argv, struct gp_error *err)
{
    char **words = gp_alloc((size_t)argc + 2, sizeof *words);
    words[0] = gp_file_beside_program("gpuprof-agent");
    words[1] = "--doctor";
    memcpy(words + 2, argv + 1, (size_t)(argc - 1) * sizeof *words);
    execv(words[0], words);
    gp_fail(err, "cannot run %s: %s; install it beside gpuprof", words[0], strerror(errno));
    free(words[0]);
    free(words);
    return false;
}
