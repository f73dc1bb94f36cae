#include "launch/launcher.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "agent/ranks.h"
#include "proto/array.h"
#include "proto/hash.h"
#include "proto/key.h"

/* Names of variables. */
static const struct kind {
    const char *size, *local_size;
    const char *id;
    const char *salt; /* tells apart two jobs that happen to get one id */
} kinds[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE",
     "OMPI_MCA_orte_precondition_transports"},
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_MCA_ess_base_jobid",
     "OMPI_MCA_orte_precondition_transports"},
};

static bool detect(const struct kind *kind, struct gp_launcher *launcher)
{
    const char *id = getenv(kind->id), *salt = getenv(kind->salt);
    int64_t size = gp_rank_variable(kind->size);
    if (!id || size < 1)
        return false;
    launcher->agents = (uint32_t)size;
    launcher->one_host = gp_rank_variable(kind->local_size) == size;
    snprintf(launcher->job, sizeof launcher->job, "%016" PRIx64,
             gp_hash_text(gp_hash_text(0, id), salt ? salt : ""));
    snprintf(launcher->name, sizeof launcher->name, "gpuprof-%s", id);
    for (char *c = launcher->name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '.')
            *c = '-';
    return true;
}

struct gp_launcher gp_launcher_detect(void)
{
    struct gp_launcher launcher = {
        .agents = 1, .one_host = true, .first = gp_rank_from_environment().rank <= 0};
    for (size_t i = 0; i < GP_COUNT(kinds); i++)
        if (detect(&kinds[i], &launcher))
            return launcher;
    struct tm local;
    strftime(launcher.name, sizeof launcher.name, "gpuprof-%Y%m%d-%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &local));
    snprintf(launcher.job, sizeof launcher.job, "%016" PRIx64, gp_key_random_id());
    return launcher;
}
