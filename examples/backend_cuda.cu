/* The trainer's device on a GPU: one stream computes while another runs NCCL's allreduces. No
 * kernel uses atomics, so a job gives the same losses every time. */
#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "examples/backend.h"

enum {
    THREADS = 256,
    TILE = 64,  /* a block makes TILE x TILE outputs, */
    PATCH = 4,  /* a thread PATCH x PATCH of them, */
    DEPTH = 16, /* from this much of the inner dimension at a time */
    SIDE = TILE / PATCH,
};

static cudaStream_t compute, communication;
static cudaEvent_t handover;
static ncclComm_t communicator;

static void fail(const char *call, const char *cause)
{
    fprintf(stderr, "train: %s: %s\n", call, cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check(cudaError_t result, const char *call)
{
    if (result != cudaSuccess)
        fail(call, cudaGetErrorString(result));
}

static void check(ncclResult_t result, const char *call)
{
    if (result != ncclSuccess)
        fail(call, ncclGetErrorString(result));
}

#define CHECK(call) check(call, #call)

__device__ static float element(view matrix, int row, int column, int rows, int columns)
{
    return row < rows && column < columns
               ? matrix.data[row * matrix.row_stride + column * matrix.column_stride]
               : 0;
}

__global__ void multiply(float *out, view a, view b, int rows, int columns, int inner,
                         bool accumulate)
{
    __shared__ float a_tile[DEPTH][TILE], b_tile[DEPTH][TILE];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    int y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;
    float sums[PATCH][PATCH] = {};
    for (int base = 0; base < inner; base += DEPTH) {
        for (int i = threadIdx.x; i < DEPTH * TILE; i += THREADS) {
            int k = i / TILE, across = i % TILE;
            a_tile[k][across] = element(a, top + across, base + k, rows, inner);
            b_tile[k][across] = element(b, base + k, left + across, inner, columns);
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            for (int i = 0; i < PATCH; i++)
                for (int j = 0; j < PATCH; j++)
                    sums[i][j] += a_tile[k][y + i * SIDE] * b_tile[k][x + j * SIDE];
        __syncthreads();
    }
    for (int i = 0; i < PATCH; i++)
        for (int j = 0; j < PATCH; j++) {
            int row = top + y + i * SIDE, column = left + x + j * SIDE;
            size_t at = (size_t)row * columns + column;
            if (row < rows && column < columns)
                out[at] = sums[i][j] + (accumulate ? out[at] : 0);
        }
}

__device__ static size_t thread_index()
{
    return (size_t)blockIdx.x * THREADS + threadIdx.x;
}

__global__ void activate(float *out, const float *in, const float *z, size_t count)
{
    size_t i = thread_index();
    if (i < count)
        out[i] = in[i] + activation(z[i]);
}

__global__ void activate_backward(float *z, const float *gradient, size_t count)
{
    size_t i = thread_index();
    if (i < count)
        z[i] = gradient[i] * activation_slope(z[i]);
}

__global__ void compare(float *gradient, float *errors, const float *out, const float *target,
                        int rows, int columns)
{
    size_t column = thread_index();
    if (column >= (size_t)columns)
        return;
    float total = 0;
    for (size_t i = column; i < (size_t)rows * columns; i += columns) {
        float difference = out[i] - target[i];
        gradient[i] = difference / rows;
        total += difference * difference;
    }
    errors[column] = total;
}

__global__ void update(float *weights, const float *gradients, float rate, size_t count)
{
    size_t i = thread_index();
    if (i < count)
        weights[i] -= rate * gradients[i];
}

static unsigned blocks_for(size_t count, size_t per_block = THREADS)
{
    return (unsigned)((count + per_block - 1) / per_block);
}

settings backend_defaults(void)
{
    settings defaults = {};
    defaults.steps = 50;
    defaults.layers = 8;
    defaults.width = 2048;
    defaults.batch = 512;
    defaults.bucket_mib = 25;
    defaults.slow_rank = -1;
    defaults.slow_ms = 200;
    return defaults;
}

/* NCCL refuses two ranks on one GPU, unless they seem to be on different hosts. The rest keeps
 * their traffic on loopback, which serves only a job that is on one host. */
static void share_gpu(int rank)
{
    char host[32];
    snprintf(host, sizeof host, "train-rank-%d", rank);
    const char *const variables[][2] = {
        {"NCCL_HOSTID", host},    {"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_SOCKET_FAMILY", "AF_INET"},
        {"NCCL_NET", "Socket"},   {"NCCL_NET_PLUGIN", "none"},  {"NCCL_IB_DISABLE", "1"},
        {"NCCL_RAS_ENABLE", "0"},
    };
    for (const auto &variable : variables)
        setenv(variable[0], variable[1], 0);
}

/* Whether all ranks are on this host, and two of them have one GPU. */
static bool ranks_share_gpu(MPI_Comm host, int ranks, int device)
{
    cudaDeviceProp properties;
    int host_ranks;
    MPI_Comm_size(host, &host_ranks);
    if (host_ranks != ranks)
        return false;
    CHECK(cudaGetDeviceProperties(&properties, device));
    cudaUUID_t *all = new cudaUUID_t[ranks];
    MPI_Allgather(&properties.uuid, sizeof *all, MPI_BYTE, all, sizeof *all, MPI_BYTE, host);
    bool shared = false;
    for (int i = 0; i < ranks; i++)
        for (int j = 0; j < i; j++)
            shared |= memcmp(&all[i], &all[j], sizeof *all) == 0;
    delete[] all;
    return shared;
}

void backend_start(void)
{
    int rank, ranks, host_rank, devices;
    MPI_Comm host;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &host_rank);
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(host_rank % devices));
    if (ranks_share_gpu(host, ranks, host_rank % devices))
        share_gpu(rank);
    MPI_Comm_free(&host);

    ncclUniqueId id;
    if (rank == 0)
        CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(ncclCommInitRank(&communicator, ranks, id, rank));

    int lowest, highest;
    CHECK(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    CHECK(cudaStreamCreateWithPriority(&compute, cudaStreamNonBlocking, lowest));
    CHECK(cudaStreamCreateWithPriority(&communication, cudaStreamNonBlocking, highest));
    CHECK(cudaEventCreateWithFlags(&handover, cudaEventDisableTiming));

    /* CUDA loads a kernel at its first launch, which may wait for a running allreduce. */
    const void *const kernels[] = {(void *)multiply, (void *)activate, (void *)activate_backward,
                                   (void *)compare, (void *)update};
    cudaFuncAttributes attributes;
    for (const void *kernel : kernels)
        CHECK(cudaFuncGetAttributes(&attributes, kernel));
}

void backend_stop(void)
{
    CHECK(cudaDeviceSynchronize());
    CHECK(ncclCommDestroy(communicator));
}

float *backend_allocate(size_t count)
{
    float *memory = NULL;
    CHECK(cudaMalloc(&memory, count * sizeof *memory));
    CHECK(cudaMemsetAsync(memory, 0, count * sizeof *memory, compute));
    return memory;
}

float *backend_allocate_on_host(size_t count)
{
    float *memory = NULL;
    CHECK(cudaMallocHost(&memory, count * sizeof *memory));
    memset(memory, 0, count * sizeof *memory);
    return memory;
}

void backend_upload(float *to, const float *from, size_t count)
{
    CHECK(cudaMemcpyAsync(to, from, count * sizeof *to, cudaMemcpyHostToDevice, compute));
}

void backend_download(float *to, const float *from, size_t count)
{
    CHECK(cudaGetLastError()); /* of any launch since the last download */
    CHECK(cudaMemcpyAsync(to, from, count * sizeof *to, cudaMemcpyDeviceToHost, compute));
    CHECK(cudaStreamSynchronize(compute));
}

void backend_multiply(float *out, view a, view b, int rows, int columns, int inner, bool accumulate)
{
    dim3 grid(blocks_for(columns, TILE), blocks_for(rows, TILE));
    multiply<<<grid, THREADS, 0, compute>>>(out, a, b, rows, columns, inner, accumulate);
}

void backend_activate(float *out, const float *in, const float *z, size_t count)
{
    activate<<<blocks_for(count), THREADS, 0, compute>>>(out, in, z, count);
}

void backend_activate_backward(float *z, const float *gradient, size_t count)
{
    activate_backward<<<blocks_for(count), THREADS, 0, compute>>>(z, gradient, count);
}

void backend_compare(float *gradient, float *errors, const float *out, const float *target,
                     int rows, int columns)
{
    compare<<<blocks_for(columns), THREADS, 0, compute>>>(gradient, errors, out, target, rows,
                                                          columns);
}

void backend_update(float *weights, const float *gradients, float rate, size_t count)
{
    update<<<blocks_for(count), THREADS, 0, compute>>>(weights, gradients, rate, count);
}

static void hand_over(cudaStream_t from, cudaStream_t to)
{
    CHECK(cudaEventRecord(handover, from));
    CHECK(cudaStreamWaitEvent(to, handover));
}

void backend_start_allreduce(float *values, size_t count)
{
    hand_over(compute, communication);
    CHECK(ncclAllReduce(values, values, count, ncclFloat32, ncclSum, communicator, communication));
}

void backend_await_allreduces(void)
{
    hand_over(communication, compute);
}
