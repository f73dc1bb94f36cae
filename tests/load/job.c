#include "tests/load/job.h"

#include <inttypes.h>

#include "proto/hash.h"

enum {
    MICROBATCHES = 8,
    LAYERS = 8, /* of a stage */
    BUCKETS = 4,
    ACTIVATION_BYTES = 1 << 20,
    BUCKET_BYTES = 16 << 20,
    BYTES_IN_A_UNIT = 1 << 19, /* of time, which is about a kernel's */
    TRIAL_UNIT_NS = 100000,
};

#define HANG_NS (8 * GP_SECOND) /* until the job is killed */

int64_t job_group_size(const struct job *job, enum group group)
{
    return group == TENSOR ? job->tensor : group == DATA ? job->width / job->tensor : job->stages;
}

int64_t job_stride(const struct job *job, enum group group)
{
    return group == TENSOR ? 1 : group == DATA ? job->tensor : job->width;
}

int64_t job_place(const struct job *job, int64_t rank, enum group group)
{
    return rank / job_stride(job, group) % job_group_size(job, group);
}

int64_t job_count_steps_begun(const struct job *job)
{
    return job->steps + (job->hung < 0 ? 0 : 2);
}

static void add_block(struct job *job, struct block block)
{
    if (job_group_size(job, block.group) == 1)
        block.op = GP_OP_NONE;
    GP_PUSH(job->step) = block;
}

static void add_pass(struct job *job, enum pass pass)
{
    for (int64_t i = 0; i < job->stages; i++) {
        int64_t stage = pass == FORWARD ? i : job->stages - 1 - i;
        for (int layer = 0; layer < LAYERS; layer++)
            add_block(job, (struct block){stage, pass, KERNELS_IN_A_LAYER, GP_OP_ALLREDUCE, TENSOR,
                                          .bytes = ACTIVATION_BYTES});
        if (i + 1 < job->stages)
            add_block(job, (struct block){stage, pass, 0, GP_OP_SEND, PIPELINE,
                                          stage + (pass == FORWARD ? 1 : -1), ACTIVATION_BYTES});
    }
}

/* No block waits for a later one, so they can be simulated in this order. */
static void plan_step(struct job *job)
{
    for (int i = 0; i < 2 * MICROBATCHES; i++)
        add_pass(job, i < MICROBATCHES ? FORWARD : BACKWARD);
    for (int64_t stage = 0; stage < job->stages; stage++) {
        for (int bucket = 0; bucket < BUCKETS; bucket++)
            add_block(job, (struct block){stage, BACKWARD, 0, GP_OP_ALLREDUCE, DATA,
                                          .bytes = BUCKET_BYTES});
        add_block(job, (struct block){stage, OPTIMIZER, .kernels = 4});
    }
}

/* Times vary by 2%, in ticks of 32 ns as a GPU's do. */
int64_t job_run_kernel(const struct job *job, struct turn turn, int kernel, int64_t *now_ns)
{
    uint64_t noise = gp_hash_add((uint64_t)*now_ns, (uint64_t)turn.rank);
    int64_t usual_ns = job->unit_ns * (1 + (kernel * 7 + (int)turn.block->pass) % 15) / 8;
    int64_t start_ns = *now_ns + job->unit_ns / 32 + (int64_t)(noise >> 32) % 8 * 32;
    *now_ns = start_ns + (usual_ns + usual_ns * (int64_t)(noise % 1024) / 51200) / 32 * 32;
    return start_ns;
}

/* The straggler's host stalls before each step's first bucket, and the hung rank's for good. */
int64_t job_arrival(const struct job *job, struct turn turn, int64_t now_ns)
{
    bool first_bucket = turn.block->group == DATA && turn.block[-1].group != DATA;
    if (now_ns == NEVER || (first_bucket && turn.rank == job->hung && turn.step == job->steps))
        return NEVER;
    return now_ns + job->unit_ns / 32 +
           (first_bucket && turn.rank == job->straggler ? job->unit_ns * 1000 : 0);
}

int64_t *job_end(const struct job *job, struct turn turn)
{
    int64_t block = turn.step * (int64_t)job->step.count + (turn.block - job->step.items);
    return &job->ends_ns[block * job->width + turn.rank % job->width];
}

/* `now_ns` has each rank's time. */
static void meet(const struct job *job, struct turn first, int64_t *now_ns)
{
    const struct block *block = first.block;
    bool sends = block->op == GP_OP_SEND;
    int64_t stride = job_stride(job, block->group) * (sends ? block->to - block->stage : 1);
    int64_t past = first.rank + stride * (sends ? 2 : job_group_size(job, block->group));
    int64_t end_ns = 0;
    for (struct turn turn = first; turn.rank != past; turn.rank += stride)
        end_ns = GP_MAX(end_ns, job_arrival(job, turn, now_ns[turn.rank]));
    end_ns += end_ns == NEVER ? 0 : job->unit_ns * block->bytes / BYTES_IN_A_UNIT;
    for (struct turn turn = first; turn.rank != past; turn.rank += stride)
        now_ns[turn.rank] = *job_end(job, turn) = end_ns;
}

static void play_block(const struct job *job, int64_t step, const struct block *block,
                       int64_t *now_ns)
{
    int64_t first = block->stage * job->width;
    for (struct turn turn = {first, step, block}; turn.rank < first + job->width; turn.rank++)
        for (int kernel = 0; kernel < block->kernels && now_ns[turn.rank] != NEVER; kernel++)
            job_run_kernel(job, turn, kernel, &now_ns[turn.rank]);
    for (struct turn turn = {first, step, block}; turn.rank < first + job->width; turn.rank++)
        if (block->op == GP_OP_SEND || (block->op && !job_place(job, turn.rank, block->group)))
            meet(job, turn, now_ns);
}

/* Plays so many steps, of which at least two end. */
static void play(struct job *job, int64_t steps)
{
    int64_t *now_ns = gp_alloc((size_t)job->ranks, sizeof *now_ns), first_end_ns = 0;
    free(job->ends_ns);
    job->ends_ns = gp_alloc((size_t)(steps * job->width) * job->step.count, sizeof *job->ends_ns);
    for (int64_t rank = 0; rank < job->ranks; rank++)
        now_ns[rank] = JOB_START_NS;
    for (int64_t step = 0; step < steps; step++) {
        GP_EACH (block, job->step)
            play_block(job, step, block, now_ns);
        first_end_ns = step ? first_end_ns : now_ns[0];
        if (step && step < job->steps) {
            job->step_ns = (now_ns[0] - first_end_ns) / step;
            job->end_ns = now_ns[0] + job->step_ns / 2;
        }
    }
    free(now_ns);
}

bool job_simulate(struct job *job, struct gp_error *err)
{
    if (job->ranks % (job->tensor * job->stages))
        return gp_misuse(err, "--ranks must be a multiple of %" PRId64 ", --tensor times --stages",
                         job->tensor * job->stages);
    job->width = job->ranks / job->stages;
    if (GP_MAX(job->straggler, job->hung) >= (job_group_size(job, DATA) > 1 ? job->ranks : 0))
        return gp_misuse(err, "--straggler and --hang need a rank in a data-parallel group");
    plan_step(job);
    int64_t records = 0;
    GP_EACH (block, job->step)
        records += block->kernels + (block->op == GP_OP_SEND ? 4 : block->op ? 2 : 0);

    job->unit_ns = TRIAL_UNIT_NS;
    play(job, job->steps = 2);
    int64_t wanted_ns = GP_MAX(records * GP_SECOND / job->stages / job->records_per_s, 1);
    job->unit_ns = GP_MAX(TRIAL_UNIT_NS * wanted_ns / GP_MAX(job->step_ns, 1), GP_US);
    job->steps = GP_MAX(job->length_ns / wanted_ns, 2);
    play(job, job_count_steps_begun(job));
    job->end_ns += job->hung < 0 ? 0 : HANG_NS;
    return true;
}

void job_free(struct job *job)
{
    free(job->step.items);
    free(job->ends_ns);
}

int64_t job_clock(int64_t rank, int64_t at_ns)
{
    int64_t host = rank / RANKS_ON_A_HOST, ppm = host * 13 % 61 - 30;
    return (1 + host * 37 % 101) * 1000 * GP_SECOND + host * 300 * GP_US + at_ns +
           at_ns * ppm / 1000000;
}
