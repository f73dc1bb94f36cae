/* A data-parallel trainer. Every rank holds the whole model and draws its own samples. Gradients
 * are summed in buckets, each as soon as the backward pass has filled it.
 *
 * A layer is h' = h + activation(h W). The network learns to add to each input half of its
 * neighbour. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "examples/backend.h"

enum {
    LOSS_REPORTS = 5
};

struct trainer {
    struct settings settings;
    int rank, ranks;
    uint64_t random;
    size_t layer_size, batch_size, bucket_size; /* in floats */
    size_t reduced;                             /* gradients already on their way, this step */

    /* The last layer comes first in these two, which is the order of the backward pass. */
    float *weights, *gradients;
    float *states, *sums; /* each layer's h and h W */
    float *target, *state_gradient, *errors;
    float *host_batch, *host_errors;
};

/* From -1 to 1. */
static float draw(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (float)(*state >> 40) / (1 << 23) - 1;
}

static size_t layer_offset(const struct trainer *t, int layer)
{
    return (size_t)(t->settings.layers - 1 - layer) * t->layer_size;
}

static struct view plain(const struct trainer *t, const float *data)
{
    return (struct view){data, (size_t)t->settings.width, 1};
}

static struct view transposed(const struct trainer *t, const float *data)
{
    return (struct view){data, 1, (size_t)t->settings.width};
}

static void build(struct trainer *t)
{
    size_t layers = (size_t)t->settings.layers, width = (size_t)t->settings.width;
    t->layer_size = width * width;
    t->batch_size = (size_t)t->settings.batch * width;
    t->bucket_size = (size_t)(t->settings.bucket_mib * (1 << 20)) / sizeof(float);
    t->weights = backend_allocate(layers * t->layer_size);
    t->gradients = backend_allocate(layers * t->layer_size);
    t->states = backend_allocate((layers + 1) * t->batch_size);
    t->sums = backend_allocate(layers * t->batch_size);
    t->target = backend_allocate(t->batch_size);
    t->state_gradient = backend_allocate(t->batch_size);
    t->errors = backend_allocate(width);
    t->host_batch = backend_allocate_on_host(2 * t->batch_size);
    t->host_errors = backend_allocate_on_host(width);

    /* One seed gives every rank the same weights. */
    float *initial = backend_allocate_on_host(layers * t->layer_size);
    float scale = 0.2f / sqrtf((float)(width * layers));
    for (size_t i = 0; i < layers * t->layer_size; i++)
        initial[i] = scale * draw(&t->random);
    backend_upload(t->weights, initial, layers * t->layer_size);
    t->random += (uint64_t)t->rank * UINT64_C(0x9e3779b97f4a7c15);
}

static void load_batch(struct trainer *t, int number)
{
    bool due = !t->settings.slow_every || number % t->settings.slow_every == 0;
    int slow_ms = due && t->rank == t->settings.slow_rank ? t->settings.slow_ms : 0;
    if (slow_ms)
        nanosleep(&(struct timespec){slow_ms / 1000, slow_ms % 1000 * 1000000L}, NULL);
    size_t width = (size_t)t->settings.width;
    float *inputs = t->host_batch, *targets = inputs + t->batch_size;
    for (size_t row = 0; row < t->batch_size; row += width) {
        for (size_t i = 0; i < width; i++)
            inputs[row + i] = draw(&t->random);
        for (size_t i = 0; i < width; i++)
            targets[row + i] = inputs[row + i] + inputs[row + (i ? i : width) - 1] / 2;
    }
    backend_upload(t->states, inputs, t->batch_size);
    backend_upload(t->target, targets, t->batch_size);
}

static void forward(struct trainer *t)
{
    int batch = t->settings.batch, width = t->settings.width;
    float *state = t->states, *sum = t->sums;
    for (int layer = 0; layer < t->settings.layers; layer++) {
        backend_multiply(sum, plain(t, state), plain(t, t->weights + layer_offset(t, layer)), batch,
                         width, width, false);
        backend_activate(state + t->batch_size, state, sum, t->batch_size);
        state += t->batch_size;
        sum += t->batch_size;
    }
    backend_compare(t->state_gradient, t->errors, state, t->target, batch, width);
}

/* Sends each full bucket among the first `ready` gradients; with the last of them, the rest too. */
static void reduce_buckets(struct trainer *t, size_t ready)
{
    bool all = ready == (size_t)t->settings.layers * t->layer_size;
    while (ready - t->reduced >= (all ? 1 : t->bucket_size)) {
        size_t count = ready - t->reduced < t->bucket_size ? ready - t->reduced : t->bucket_size;
        backend_start_allreduce(t->gradients + t->reduced, count);
        t->reduced += count;
    }
}

static void backward(struct trainer *t)
{
    int batch = t->settings.batch, width = t->settings.width;
    t->reduced = 0;
    for (int layer = t->settings.layers - 1; layer >= 0; layer--) {
        size_t offset = layer_offset(t, layer);
        float *state = t->states + (size_t)layer * t->batch_size;
        float *sum = t->sums + (size_t)layer * t->batch_size;
        backend_activate_backward(sum, t->state_gradient, t->batch_size);
        backend_multiply(t->gradients + offset, transposed(t, state), plain(t, sum), width, width,
                         batch, false);
        if (!t->settings.no_overlap || layer == 0)
            reduce_buckets(t, offset + t->layer_size);
        if (layer > 0)
            backend_multiply(t->state_gradient, plain(t, sum), transposed(t, t->weights + offset),
                             batch, width, width, true);
    }
    backend_await_allreduces();
}

/* The samples' largest variance grows as they get fewer, and every layer follows it. */
static float learning_rate(const struct trainer *t)
{
    float spread = 1 + sqrtf((float)t->settings.width / (float)t->settings.batch / (float)t->ranks);
    return 2 / (spread * spread * (float)t->settings.layers);
}

/* Returns this rank's mean squared error. */
static double step(struct trainer *t, int number)
{
    load_batch(t, number);
    forward(t);
    backward(t);
    backend_update(t->weights, t->gradients, learning_rate(t) / (float)t->ranks,
                   (size_t)t->settings.layers * t->layer_size);
    backend_download(t->host_errors, t->errors, (size_t)t->settings.width);
    double total = 0;
    for (int i = 0; i < t->settings.width; i++)
        total += t->host_errors[i];
    return total / (double)t->batch_size;
}

static void train(struct trainer *t)
{
    int steps = t->settings.steps, period = (steps + LOSS_REPORTS - 1) / LOSS_REPORTS;
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (int i = 1; i <= steps; i++) {
        double loss = step(t, i), total = 0;
        if (i != 1 && i != steps && i % period)
            continue;
        MPI_Reduce(&loss, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        if (t->rank == 0)
            printf("step %d loss %.9f\n", i, total / t->ranks);
        fflush(stdout);
    }
    if (t->rank == 0)
        printf("%.2f ms a step\n", (MPI_Wtime() - began) * 1e3 / steps);
}

int main(int argc, char **argv)
{
    static struct trainer trainer;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &trainer.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &trainer.ranks);
    trainer.settings = backend_defaults();
    int status = settings_parse(&trainer.settings, argc, argv, trainer.ranks, trainer.rank == 0);
    if (status < 0) {
        backend_start();
        build(&trainer);
        train(&trainer);
        backend_stop();
    }
    MPI_Finalize();
    return status < 0 ? 0 : status;
}
