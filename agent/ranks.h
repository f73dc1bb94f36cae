/* A process's rank, as its launcher gives it. Header-only, for the tracer's sake. */
#ifndef GP_AGENT_RANKS_H
#define GP_AGENT_RANKS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct gp_rank {
    int64_t rank, world_size; /* -1 if unknown */
    int64_t attempt;
};

/* The value of a variable that holds a count, or -1. */
static inline int64_t gp_rank_variable(const char *name)
{
    const char *text = getenv(name);
    char *end = NULL;
    int64_t value = text ? strtoll(text, &end, 10) : -1;
    return text && end != text && !*end && value >= 0 && value <= INT32_MAX ? value : -1;
}

/* Unknown, unless the two make sense together. */
static inline struct gp_rank gp_rank_pair(const char *rank_name, const char *size_name)
{
    int64_t rank = gp_rank_variable(rank_name), size = gp_rank_variable(size_name);
    return rank >= 0 && rank < size ? (struct gp_rank){rank, size, 0} : (struct gp_rank){-1, -1, 0};
}

/* A batch script has SLURM_PROCID and SLURM_NTASKS too, but it is no step. */
static inline struct gp_rank gp_rank_from_srun(void)
{
    return gp_rank_variable("SLURM_STEP_ID") >= 0
               ? gp_rank_pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
               : (struct gp_rank){-1, -1, 0};
}

/* From the launchers that start tasks on a cluster. mpirun's helpers are themselves srun's tasks,
 * so Slurm has the last word. */
static inline struct gp_rank gp_rank_of_task(void)
{
    struct gp_rank task = gp_rank_pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
    if (task.rank < 0)
        task = gp_rank_pair("PMI_RANK", "PMI_SIZE");
    return task.rank < 0 ? gp_rank_from_srun() : task;
}

/* torchrun and DeepSpeed run inside tasks, and give RANK. But a script may also have exported one
 * before the tasks were started; only one that divides the tasks further can be from inside. */
static inline struct gp_rank gp_rank_from_environment(void)
{
    struct gp_rank task = gp_rank_of_task(), worker = gp_rank_pair("RANK", "WORLD_SIZE");
    bool launched = getenv("TORCHELASTIC_RUN_ID") || getenv("CROSS_RANK");
    if (worker.rank < 0 ||
        (!launched && task.world_size > 1 && worker.world_size <= task.world_size))
        return task;
    int64_t restarts = gp_rank_variable("TORCHELASTIC_RESTART_COUNT");
    worker.attempt = restarts > 0 ? restarts : 0;
    return worker;
}

#endif
