/* A simulated training job with tensor, pipeline and data parallelism, and known answers.
 * Its times count from its start, on no rank's clock. */
#ifndef GP_LOAD_JOB_H
#define GP_LOAD_JOB_H

#include "proto/array.h"
#include "proto/clock.h"
#include "proto/record.h"

#define NEVER INT64_MAX
#define JOB_START_NS (100 * GP_MS) /* of its first kernels */

enum {
    RANKS_ON_A_HOST = 8,
    KERNELS_IN_A_LAYER = 24,
};

enum group {
    TENSOR,
    PIPELINE,
    DATA,
    GROUPS,
};

enum pass {
    FORWARD,
    BACKWARD,
    OPTIMIZER,
    PASSES,
};

/* Each rank of one stage runs some kernels, and then one operation. */
struct block {
    int64_t stage;
    enum pass pass;
    int kernels;
    enum gp_op op; /* none, an allreduce, or a send that the stage `to` receives */
    enum group group;
    int64_t to, bytes;
};

struct job {
    /* Set these, and zero the rest. The last two may be -1. */
    int64_t ranks, tensor, stages, records_per_s, length_ns, straggler, hung;

    int64_t width; /* the ranks of a stage */
    GP_ARRAY(struct block) step;
    int64_t steps; /* that end. A job that hangs begins two more */
    int64_t step_ns, unit_ns, end_ns;
    int64_t *ends_ns; /* of the operations: by step, block and place in the stage */
};

/* Works out when every operation ends. */
GP_NODISCARD bool job_simulate(struct job *job, struct gp_error *err);
void job_free(struct job *job);

int64_t job_count_steps_begun(const struct job *job);
int64_t job_group_size(const struct job *job, enum group group);

/* A rank's number in a group, and how far apart the members' ranks are. */
int64_t job_place(const struct job *job, int64_t rank, enum group group);
int64_t job_stride(const struct job *job, enum group group);

/* One rank in one block of one step. */
struct turn {
    int64_t rank, step;
    const struct block *block;
};

/* Runs a kernel of the block, on a GPU that is free from *now_ns. Returns its start. */
int64_t job_run_kernel(const struct job *job, struct turn turn, int kernel, int64_t *now_ns);

/* When the operation starts, given the end of the kernels; and when it ends. Both may be NEVER. */
int64_t job_arrival(const struct job *job, struct turn turn, int64_t now_ns);
int64_t *job_end(const struct job *job, struct turn turn);

/* The rank's raw clock at a time of the job. Each host's has an offset and a drift of its own. */
int64_t job_clock(int64_t rank, int64_t at_ns);

#endif
