/* Launchers nest, and each leaves its variables to all that it starts. So the agent asks them from
 * the innermost outwards, and a job's identity holds only what all its agents are sure to share. */
#include "launch/launcher.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "agent/ranks.h"
#include "launch/process.h"
#include "launch/torchrun.h"
#include "proto/array.h"
#include "proto/hash.h"
#include "proto/key.h"

#define PRINT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static const char *text_of(const char *variable)
{
    const char *text = getenv(variable);
    return text ? text : "";
}

static GP_PRINTF(2) void identify(struct gp_launcher *launcher, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = gp_vformat(format, args);
    va_end(args);
    PRINT(launcher->job, "%016" PRIx64, gp_hash_text(0, text));
    free(text);
}

/* JOB, JOB.STEP, or JOB.STEP-r2 after the second requeue. False outside Slurm. */
static bool name_after_slurm(struct gp_launcher *launcher)
{
    int64_t job = gp_rank_variable("SLURM_JOB_ID"),
            requeues = gp_rank_variable("SLURM_RESTART_COUNT");
    char step[24] = "", requeue[24] = "";
    if (gp_rank_from_srun().rank >= 0)
        PRINT(step, ".%" PRId64, gp_rank_variable("SLURM_STEP_ID"));
    if (requeues > 0)
        PRINT(requeue, "-r%" PRId64, requeues);
    if (job >= 0)
        PRINT(launcher->name, "gpuprof-%" PRId64 "%s%s", job, step, requeue);
    return job >= 0;
}

static void take_open_mpi(struct gp_launcher *launcher)
{
    const char *id =
        text_of(getenv("PMIX_NAMESPACE") ? "PMIX_NAMESPACE" : "OMPI_MCA_ess_base_jobid");
    launcher->kind = "mpirun";
    launcher->one_host = gp_rank_variable("OMPI_COMM_WORLD_LOCAL_SIZE") == launcher->agents;
    identify(launcher, "ompi %s %s", id, text_of("OMPI_MCA_orte_precondition_transports"));
    PRINT(launcher->name, "gpuprof-%s", *id ? id : "mpi");
}

static void take_hydra(struct gp_launcher *launcher)
{
    /* Hydra gives its job no id, but tells each node's proxy the one port on which it listens. */
    char *port = gp_process_find_option("--control-port");
    launcher->kind = "mpiexec";
    launcher->one_host = gp_rank_variable("MPI_LOCALNRANKS") == launcher->agents;
    launcher->recurs = true;
    identify(launcher, "pmi %s %u", port ? port : "", launcher->agents);
    PRINT(launcher->name, "gpuprof-%s", port ? port : "mpi");
    free(port);
}

static void take_srun(struct gp_launcher *launcher)
{
    launcher->kind = "srun";
    launcher->one_host = gp_rank_variable("SLURM_STEP_NUM_NODES") == 1;
    name_after_slurm(launcher);
    identify(launcher, "slurm %s %s", text_of("SLURM_CLUSTER_NAME"), launcher->name);
}

/* False, and nothing is changed, unless mpirun or srun started several tasks. */
static bool take_tasks(struct gp_launcher *launcher)
{
    struct gp_rank task = gp_rank_of_task();
    if (task.world_size < 2)
        return false;
    launcher->agents = (uint32_t)task.world_size;
    launcher->index = task.rank;
    PRINT(launcher->seat, "left-%" PRId64, task.rank);
    if (getenv("OMPI_COMM_WORLD_RANK"))
        take_open_mpi(launcher);
    else if (getenv("MPI_LOCALNRANKS") || gp_rank_from_srun().world_size != task.world_size)
        take_hydra(launcher); /* srun --mpi=pmi2 sets PMI_RANK too */
    else
        take_srun(launcher);
    return true;
}

static void meet_at(struct gp_launcher *launcher, const char *host, int64_t port, const char *id)
{
    launcher->recurs = true;
    PRINT(launcher->master, "%s", *host ? host : "localhost");
    identify(launcher, "meeting %" PRId64 " %s", port, id);
    if (*id && strcmp(id, "none") != 0)
        PRINT(launcher->name, "gpuprof-%.40s", id);
    else if (port >= 0)
        PRINT(launcher->name, "gpuprof-%" PRId64, port);
    else
        PRINT(launcher->name, "gpuprof-ranks");
}

/* The folder that torchrun makes for its logs is its own, and lasts through restarts. */
static bool identify_one_torchrun(struct gp_launcher *launcher)
{
    const char *file = text_of("TORCHELASTIC_ERROR_FILE"), *end = strstr(file, "/attempt_");
    if (end) {
        identify(launcher, "torchrun %.*s", (int)(end - file), file);
        launcher->master[0] = '\0';
    }
    return end;
}

/* The agent is one of the workers that torchrun, DeepSpeed or a script has given a RANK. */
static bool take_worker(struct gp_launcher *launcher)
{
    struct gp_rank worker = gp_rank_pair("RANK", "WORLD_SIZE");
    bool torchrun = getenv("TORCHELASTIC_RUN_ID"), deepspeed = !torchrun && getenv("CROSS_RANK");
    int64_t tasks = gp_rank_of_task().world_size;
    int64_t nodes = gp_rank_variable(torchrun ? "GROUP_WORLD_SIZE" : "CROSS_SIZE");
    bool by_hand = !torchrun && !deepspeed;
    if (worker.rank < 0 || (by_hand && worker.world_size <= GP_MAX(tasks, 1)))
        return false;
    if (!((by_hand || nodes == tasks) && take_tasks(launcher))) {
        meet_at(launcher, text_of("MASTER_ADDR"), gp_rank_variable("MASTER_PORT"),
                text_of("TORCHELASTIC_RUN_ID"));
        launcher->one_host = !by_hand && nodes == 1;
        launcher->recurs = !(torchrun && launcher->one_host && identify_one_torchrun(launcher));
        launcher->kind = "RANK and WORLD_SIZE";
    } else if (by_hand) {
        /* Whether RANK was set inside the tasks or before them, the two together are unique. */
        PRINT(launcher->seat, "left-%" PRId64 ".%" PRId64, launcher->index, worker.rank);
        return true;
    }
    launcher->kind = torchrun ? "torchrun" : deepspeed ? "deepspeed" : launcher->kind;
    launcher->agents = (uint32_t)worker.world_size;
    launcher->index = worker.rank;
    /* A restart because a node has come or gone is not counted, so any may be followed by one. */
    if (torchrun && (nodes > 1 || gp_rank_variable("TORCHELASTIC_MAX_RESTARTS") >
                                      gp_rank_from_environment().attempt))
        launcher->restarter = gp_process_find_setter("TORCHELASTIC_RUN_ID");
    launcher->seat[0] = '\0';
    if (!torchrun)
        PRINT(launcher->seat, "left-%" PRId64, worker.rank);
    return true;
}

static void stand_alone(struct gp_launcher *launcher)
{
    struct tm local;
    strftime(launcher->name, sizeof launcher->name, "gpuprof-%Y%m%d-%H%M%S",
             localtime_r(&(time_t){time(NULL)}, &local));
    PRINT(launcher->job, "%016" PRIx64, gp_key_random_id());
    launcher->agents = 1;
    launcher->one_host = true;
}

/* The agent's program is torchrun, so there is one agent a node. */
static bool take_node(struct gp_launcher *launcher, char *const *program)
{
    struct gp_torchrun torchrun;
    if (getenv("TORCHELASTIC_RUN_ID") || !gp_torchrun_read(program, &torchrun))
        return false;
    int64_t tasks = gp_rank_of_task().world_size;
    if (torchrun.most_nodes < 2) {
        stand_alone(launcher);
    } else if (tasks < torchrun.least_nodes || tasks > torchrun.most_nodes ||
               !take_tasks(launcher)) {
        meet_at(launcher, torchrun.host, torchrun.port, torchrun.id);
        launcher->kind = "torchrun";
        launcher->agents = (uint32_t)torchrun.least_nodes;
        launcher->index = torchrun.node;
        if (torchrun.node >= 0 && !torchrun.restarts)
            PRINT(launcher->seat, "left-%" PRId64, torchrun.node);
    }
    return true;
}

struct gp_launcher gp_launcher_detect(char *const *program)
{
    struct gp_launcher launcher = {0};
    if (!take_node(&launcher, program) && !take_worker(&launcher) && !take_tasks(&launcher))
        stand_alone(&launcher);
    /* Across hosts, only srun is sure to give Slurm's variables to all. */
    if (launcher.one_host)
        name_after_slurm(&launcher);
    for (char *c = launcher.name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '.')
            *c = '-';
    PRINT(launcher.agent, "%016" PRIx64, gp_key_random_id());
    launcher.swept = getenv("SLURM_JOB_ID") || getenv("KUBERNETES_SERVICE_HOST") || getpid() == 1;
    launcher.first = launcher.index <= 0;
    return launcher;
}
