/* What the trainer needs of a device. There is one backend for a GPU with NCCL, and one for the CPU
 * with MPI. Work is done in the order it is asked for, but perhaps later. A failure ends the job.
 */
#ifndef EXAMPLES_BACKEND_H
#define EXAMPLES_BACKEND_H

#include <math.h>
#include <stddef.h>

#include "examples/settings.h"

#ifdef __CUDACC__
#define ELEMENTWISE __host__ __device__ static inline
extern "C" {
#else
#define ELEMENTWISE static inline
#endif

/* The activation function, softsign, and its derivative. */
ELEMENTWISE float activation(float z)
{
    return z / (1 + fabsf(z));
}

ELEMENTWISE float activation_slope(float z)
{
    return 1 / ((1 + fabsf(z)) * (1 + fabsf(z)));
}

/* A matrix, or the transpose of one. */
struct view {
    const float *data;
    size_t row_stride, column_stride;
};

/* A model that suits the device. */
struct settings backend_defaults(void);

void backend_start(void);
void backend_stop(void);

/* Both kinds of memory are zeroed, and last until the process ends. */
float *backend_allocate(size_t count);
float *backend_allocate_on_host(size_t count);
void backend_upload(float *to, const float *from, size_t count);

/* Returns when the copy, and all work before it, is done. */
void backend_download(float *to, const float *from, size_t count);

/* out (rows x columns) becomes a b, or out + a b. */
void backend_multiply(float *out, struct view a, struct view b, int rows, int columns, int inner,
                      bool accumulate);

/* out = in + activation(z) */
void backend_activate(float *out, const float *in, const float *z, size_t count);

/* z = gradient * activation_slope(z) */
void backend_activate_backward(float *z, const float *gradient, size_t count);

/* gradient = (out - target) / rows, and errors holds each column's sum of squared differences. */
void backend_compare(float *gradient, float *errors, const float *out, const float *target,
                     int rows, int columns);

/* weights -= rate * gradients */
void backend_update(float *weights, const float *gradients, float rate, size_t count);

/* Starts to sum the values over all ranks, beside later work. */
void backend_start_allreduce(float *values, size_t count);

/* Later work waits for every allreduce that has been started. */
void backend_await_allreduces(void);

#ifdef __CUDACC__
}
#endif

#endif
