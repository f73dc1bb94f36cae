/* Checks that need only look. */
#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/ranks.h"
#include "launch/doctor/checks.h"
#include "launch/environment.h"
#include "launch/program.h"
#include "proto/folder.h"
#include "proto/text.h"

#define LEAST_SPOOL_BYTES 1e9

void gp_check_program(gp_bytes *findings, char *const *argv)
{
    struct gp_program program = gp_program_examine(argv);
    if (program.obstacle)
        gp_find(findings, GP_TOPIC_PROGRAM, GP_BROKEN, "%s", program.obstacle);
    else
        gp_find(findings, GP_TOPIC_PROGRAM, GP_FINE, "the tracer can be loaded into %s", *argv);
    free(program.obstacle);
}

char *gp_check_nearest_folder(const char *path)
{
    char *nearest = gp_format("%s%s", *path == '/' ? "" : "./", path);
    for (char *slash; (access(nearest, F_OK) != 0 || gp_folder_has(nearest, GP_FOLDER_CLAIM)) &&
                      nearest[1] && (slash = strrchr(nearest, '/'));)
        slash[slash == nearest] = '\0';
    return nearest;
}

void gp_check_spool(gp_bytes *findings, const char *folder)
{
    char *nearest = gp_check_nearest_folder(folder);
    char *trial = gp_format("%s/gpuprof-XXXXXX", nearest);
    struct statvfs volume;
    if (!mkdtemp(trial) || rmdir(trial) != 0 || statvfs(nearest, &volume) != 0)
        gp_find(findings, GP_TOPIC_SPOOL, GP_LIMITED,
                "cannot write in %s: %s. Records would be lost while the aggregator is away; "
                "give --spool-dir",
                folder, strerror(errno));
    else if ((double)volume.f_bavail * (double)volume.f_frsize < LEAST_SPOOL_BYTES)
        gp_find(findings, GP_TOPIC_SPOOL, GP_LIMITED,
                "%s has less than %s free for records while the aggregator is away; give "
                "--spool-dir",
                folder, gp_text_size(LEAST_SPOOL_BYTES).text);
    else
        gp_find(findings, GP_TOPIC_SPOOL, GP_FINE, "%s is writable and has room", folder);
    free(trial);
    free(nearest);
}

void gp_check_variables(gp_bytes *findings)
{
    struct gp_error told_by_the_trial;
    gp_strings settings = {0}, conflicts = {0};
    (void)!gp_environment_plan("", 0, false, &settings, &conflicts, &told_by_the_trial);
    if (gp_rank_variable("CUDA_LAUNCH_BLOCKING") > 0)
        gp_strings_add(&conflicts, "CUDA_LAUNCH_BLOCKING makes every launch wait for its kernel, "
                                   "so nothing overlaps. Unset it");
    GP_EACH (conflict, conflicts)
        gp_find(findings, GP_TOPIC_VARIABLES, GP_LIMITED, "%s", *conflict);
    if (!conflicts.count)
        gp_find(findings, GP_TOPIC_VARIABLES, GP_FINE, "none is set that conflicts with tracing");
    gp_strings_free(&conflicts);
    gp_strings_free(&settings);
}

void gp_check_clock_source(gp_bytes *findings)
{
    static const char *const slow[] = {"hpet\n", "acpi_pm\n", "jiffies\n"};
    char *source =
        gp_folder_read("/sys/devices/system/clocksource/clocksource0", "current_clocksource");
    for (size_t i = 0; source && i < GP_COUNT(slow); i++)
        if (strcmp(source, slow[i]) == 0)
            gp_find(findings, GP_TOPIC_CLOCKS, GP_LIMITED,
                    "the kernel's clock source is %.*s, which is slow to read or coarse; ask for "
                    "the TSC",
                    (int)strlen(source) - 1, source);
    free(source);
}
