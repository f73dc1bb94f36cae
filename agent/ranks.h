/* A process's rank, as its launcher gives it. Header-only, for the tracer's sake. */
#ifndef GP_AGENT_RANKS_H
#define GP_AGENT_RANKS_H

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

static inline struct gp_rank gp_rank_from_environment(void)
{
    return (struct gp_rank){
        .rank = gp_rank_variable("OMPI_COMM_WORLD_RANK"),
        .world_size = gp_rank_variable("OMPI_COMM_WORLD_SIZE"),
    };
}

#endif
