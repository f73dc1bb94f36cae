/* The trainer's device on a machine with no GPU: plain loops, and MPI_Iallreduce. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "examples/backend.h"

static MPI_Request *requests;
static int request_count, request_capacity;
static float *packed; /* a transposed matrix, laid out by rows */
static size_t packed_capacity;

static void *checked(void *memory)
{
    if (!memory) {
        fputs("train_cpu: out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

struct settings backend_defaults(void)
{
    return (struct settings){.steps = 100,
                             .layers = 8,
                             .width = 256,
                             .batch = 32,
                             .bucket_mib = 0.5,
                             .slow_rank = -1,
                             .slow_ms = 50};
}

void backend_start(void)
{
    request_capacity = 16;
    requests = checked(calloc((size_t)request_capacity, sizeof(MPI_Request)));
}

void backend_stop(void)
{
    free(requests);
    free(packed);
}

float *backend_allocate(size_t count)
{
    return checked(calloc(count, sizeof(float)));
}

float *backend_allocate_on_host(size_t count)
{
    return backend_allocate(count);
}

void backend_upload(float *to, const float *from, size_t count)
{
    memcpy(to, from, count * sizeof *to);
}

void backend_download(float *to, const float *from, size_t count)
{
    memcpy(to, from, count * sizeof *to);
}

static struct view by_rows(struct view matrix, size_t rows, size_t columns)
{
    if (matrix.column_stride == 1)
        return matrix;
    if (rows * columns > packed_capacity) {
        free(packed);
        packed_capacity = rows * columns;
        packed = backend_allocate(packed_capacity);
    }
    for (size_t j = 0; j < columns; j++)
        for (size_t i = 0; i < rows; i++)
            packed[i * columns + j] = matrix.data[i * matrix.row_stride + j * matrix.column_stride];
    return (struct view){packed, columns, 1};
}

void backend_multiply(float *out, struct view a, struct view b, int rows, int columns, int inner,
                      bool accumulate)
{
    b = by_rows(b, (size_t)inner, (size_t)columns);
    if (!accumulate)
        memset(out, 0, (size_t)rows * (size_t)columns * sizeof *out);
    for (size_t i = 0; i < (size_t)rows; i++, out += columns)
        for (size_t k = 0; k < (size_t)inner; k++) {
            float factor = a.data[i * a.row_stride + k * a.column_stride];
            const float *row = b.data + k * b.row_stride;
            for (int j = 0; j < columns; j++)
                out[j] += factor * row[j];
        }
    /* MPI moves a non-blocking collective on only while it is being called. */
    if (request_count)
        MPI_Testall(request_count, requests, &(int){0}, MPI_STATUSES_IGNORE);
}

void backend_activate(float *out, const float *in, const float *z, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = in[i] + activation(z[i]);
}

void backend_activate_backward(float *z, const float *gradient, size_t count)
{
    for (size_t i = 0; i < count; i++)
        z[i] = gradient[i] * activation_slope(z[i]);
}

void backend_compare(float *gradient, float *errors, const float *out, const float *target,
                     int rows, int columns)
{
    memset(errors, 0, (size_t)columns * sizeof *errors);
    for (size_t i = 0; i < (size_t)rows * (size_t)columns; i++) {
        float difference = out[i] - target[i];
        gradient[i] = difference / (float)rows;
        errors[i % (size_t)columns] += difference * difference;
    }
}

void backend_update(float *weights, const float *gradients, float rate, size_t count)
{
    for (size_t i = 0; i < count; i++)
        weights[i] -= rate * gradients[i];
}

void backend_start_allreduce(float *values, size_t count)
{
    if (request_count == request_capacity) {
        request_capacity *= 2;
        requests = checked(realloc(requests, (size_t)request_capacity * sizeof(MPI_Request)));
    }
    MPI_Iallreduce(MPI_IN_PLACE, values, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                   &requests[request_count++]);
}

void backend_await_allreduces(void)
{
    MPI_Waitall(request_count, requests, MPI_STATUSES_IGNORE);
    request_count = 0;
}
