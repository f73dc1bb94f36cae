/* Times its own kernels and allreduces with CUDA events, and prints the results as JSON. */
#define OMPI_SKIP_MPICXX
#include <algorithm>
#include <cstdio>
#include <cuda_runtime.h>
#include <mpi.h>
#include <nccl.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int result = (call)) {                                                                 \
            fprintf(stderr, "yardstick: %s: error %d\n", #call, result);                           \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                          \
        }                                                                                          \
    } while (0)

enum {
    REPEATS = 9
};

static const size_t allreduce_bytes = 256 << 20;
static int rank, ranks;
static cudaStream_t stream;
static cudaEvent_t events[REPEATS + 1];

template <int MS> __global__ void spin()
{
    for (long long began = clock64(); clock64() - began < MS * 2200000LL;)
        ;
}

/* The times between events, in nanoseconds, once the work between them is done. */
static void read_events(double times[REPEATS])
{
    CHECK(cudaStreamSynchronize(stream));
    for (int i = 0; i < REPEATS; i++) {
        float ms;
        CHECK(cudaEventElapsedTime(&ms, events[i], events[i + 1]));
        times[i] = ms * 1e6;
    }
}

/* Ranks take turns, since an event may also time another process's slice of a shared GPU. */
template <int MS> static void time_kernel()
{
    double times[REPEATS], total = 0;
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, spin<MS>));
    for (int turn = 0; turn < ranks; turn++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (turn != rank)
            continue;
        spin<10><<<1, 1, 0, stream>>>(); /* the host gets ahead meanwhile */
        for (int i = 0; i < REPEATS; i++) {
            CHECK(cudaEventRecord(events[i], stream));
            spin<MS><<<1, 1, 0, stream>>>();
        }
        CHECK(cudaEventRecord(events[REPEATS], stream));
        read_events(times);
        for (double time : times)
            total += time;
    }
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("{\"kernel\": \"void spin<%d>()\", \"launches\": %d, \"mean_ns\": %.0f}\n", MS,
               ranks * REPEATS, total / ranks / REPEATS);
}

static void time_allreduce(ncclComm_t communicator)
{
    float *values;
    double times[REPEATS];
    size_t count = allreduce_bytes / sizeof *values;
    CHECK(cudaMalloc(&values, allreduce_bytes));
    CHECK(cudaMemsetAsync(values, 0, allreduce_bytes, stream));
    CHECK(ncclAllReduce(values, values, count / 2, ncclFloat32, ncclSum, communicator, stream));
    for (int i = 0; i < REPEATS; i++) {
        CHECK(cudaEventRecord(events[i], stream));
        CHECK(ncclAllReduce(values, values, count, ncclFloat32, ncclSum, communicator, stream));
    }
    CHECK(cudaEventRecord(events[REPEATS], stream));
    read_events(times);
    MPI_Allreduce(MPI_IN_PLACE, times, REPEATS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    std::sort(times, times + REPEATS);
    double median_ns = times[REPEATS / 2] / ranks;
    if (rank == 0)
        printf("{\"bytes\": %zu, \"count\": %d, \"busbw_gb_per_s\": %.6f}\n", allreduce_bytes,
               REPEATS, allreduce_bytes / median_ns * 2 * (ranks - 1) / ranks);
}

int main(int argc, char **argv)
{
    int devices;
    ncclUniqueId id;
    ncclComm_t communicator;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(rank % devices));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (cudaEvent_t &event : events)
        CHECK(cudaEventCreate(&event));
    time_kernel<1>();
    time_kernel<3>();
    time_kernel<20>();

    if (rank == 0)
        CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(ncclCommInitRank(&communicator, ranks, id, rank));
    time_allreduce(communicator);
    CHECK(ncclCommDestroy(communicator));
    MPI_Finalize();
    return 0;
}
