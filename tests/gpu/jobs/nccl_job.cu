/* nccl_job MODE [SECONDS]: the ways in which programs use NCCL, with nothing newer than 2.21. Each
 * mode verifies its results. catalogue.py says what its profile must hold. */
#define OMPI_SKIP_MPICXX
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <link.h>
#include <mpi.h>
#include <nccl.h>
#include <unistd.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int result = (call)) {                                                                 \
            fprintf(stderr, "nccl_job: line %d: %s: error %d\n", __LINE__, #call, result);         \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                          \
        }                                                                                          \
    } while (0)

/* Sizes are counts of floats. */
enum {
    KIB = 256,
    MIB = 1024 * KIB,
    BUFFER = 8 * MIB,
    REPEATS = 5,
};

static int rank, ranks;
static double seconds = 10;
static __device__ int wrong_values;

static __global__ void fill(float *values, int count, float value)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        values[i] = value;
}

static __global__ void verify(const float *values, int count, float value)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        if (values[i] != value)
            atomicOr(&wrong_values, 1);
}

/* A communicator, with a stream and buffers of its own. */
struct lane {
    ncclComm_t comm;
    int rank, ranks;
    cudaStream_t stream;
    float *in, *out;
};

/* A non-blocking communicator finishes its calls in the background. */
static ncclResult_t finish(ncclComm_t comm, ncclResult_t state)
{
    while (state == ncclInProgress)
        CHECK(ncclCommGetAsyncError(comm, &state));
    return state;
}

static lane equip(ncclComm_t comm)
{
    lane l = {comm};
    CHECK(ncclCommUserRank(comm, &l.rank));
    CHECK(ncclCommCount(comm, &l.ranks));
    CHECK(cudaStreamCreateWithFlags(&l.stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&l.in, BUFFER * sizeof(float)));
    CHECK(cudaMalloc(&l.out, BUFFER * sizeof(float)));
    return l;
}

static lane open_lane(bool blocking = true)
{
    ncclUniqueId id;
    ncclComm_t comm;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = blocking;
    if (rank == 0)
        CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    ncclResult_t state = ncclCommInitRankConfig(&comm, ranks, id, rank, &config);
    CHECK(finish(comm, state));
    return equip(comm);
}

static void close_lane(const lane &l)
{
    CHECK(cudaDeviceSynchronize());
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(finish(l.comm, ncclCommFinalize(l.comm)));
    ncclResult_t state = ncclCommDestroy(l.comm);
    CHECK(state == ncclInProgress ? ncclSuccess : state);
}

/* Each rank gives its number plus one, and starts with no results. */
static void give(const lane &l, int count)
{
    fill<<<1, 1024, 0, l.stream>>>(l.in, count, l.rank + 1);
    fill<<<1, 1024, 0, l.stream>>>(l.out, count, 0);
}

static void expect(const lane &l, int count, int value, int offset = 0)
{
    verify<<<1, 1024, 0, l.stream>>>(l.out + offset, count, value);
    CHECK(cudaGetLastError());
}

static int sum(const lane &l)
{
    return l.ranks * (l.ranks + 1) / 2;
}

static void allreduce(const lane &l, int count)
{
    give(l, count);
    CHECK(finish(l.comm, ncclAllReduce(l.in, l.out, count, ncclFloat, ncclSum, l.comm, l.stream)));
    expect(l, count, sum(l));
}

static void exchange(const lane &l, int count, int peer)
{
    give(l, count);
    CHECK(ncclGroupStart());
    CHECK(ncclSend(l.in, count, ncclFloat, peer, l.comm, l.stream));
    CHECK(ncclRecv(l.out, count, ncclFloat, peer, l.comm, l.stream));
    CHECK(ncclGroupEnd());
    expect(l, count, peer + 1);
}

template <typename Work> static cudaGraphExec_t capture(const lane &l, Work work)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(l.stream, cudaStreamCaptureModeThreadLocal));
    work();
    CHECK(cudaStreamEndCapture(l.stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

/* A communicator cannot be closed while a graph holds its work. */
static void discard(const lane &l, cudaGraphExec_t graph)
{
    CHECK(cudaStreamSynchronize(l.stream));
    CHECK(cudaGraphExecDestroy(graph));
}

static void replay(const lane &l, cudaGraphExec_t graph, int times)
{
    for (int i = 0; i < times; i++)
        CHECK(cudaGraphLaunch(graph, l.stream));
    discard(l, graph);
}

/* The modes. */

static void plain(const lane &l)
{
    for (int i = 0; i < REPEATS; i++)
        allreduce(l, 64 * KIB);
}

static void split(const lane &world)
{
    ncclComm_t comm;
    CHECK(ncclCommSplit(world.comm, rank % 2, -rank, &comm, NULL));
    lane half = equip(comm);
    half.stream = world.stream;
    for (int i = 0; i < REPEATS; i++) {
        allreduce(half, 32 * KIB);
        allreduce(world, 64 * KIB);
        CHECK(cudaStreamSynchronize(world.stream));
    }
    close_lane(half);
}

static void grouped(const lane &l)
{
    for (int i = 0; i < REPEATS; i++) {
        give(l, 7 * MIB);
        CHECK(ncclGroupStart());
        for (int count = MIB, at = 0; count <= 4 * MIB; at += count, count *= 2)
            CHECK(
                ncclAllReduce(l.in + at, l.out + at, count, ncclFloat, ncclSum, l.comm, l.stream));
        CHECK(ncclGroupEnd());
        expect(l, 7 * MIB, sum(l));
    }
}

static void pairs(const lane &l)
{
    int peer = rank ^ 1;
    for (int i = 0; i < REPEATS; i++) {
        exchange(l, 64 * KIB, peer);
        give(l, 128 * KIB);
        if (rank < peer) {
            CHECK(ncclSend(l.in, 128 * KIB, ncclFloat, peer, l.comm, l.stream));
        } else {
            CHECK(ncclRecv(l.out, 128 * KIB, ncclFloat, peer, l.comm, l.stream));
            expect(l, 128 * KIB, peer + 1);
        }
    }
}

static void alltoall(const lane &l)
{
    const int share = 64 * KIB;
    for (int i = 0; i < REPEATS; i++) {
        give(l, share * ranks);
        CHECK(ncclGroupStart());
        for (int peer = 0; peer < ranks; peer++) {
            CHECK(ncclSend(l.in + peer * share, share, ncclFloat, peer, l.comm, l.stream));
            CHECK(ncclRecv(l.out + peer * share, share, ncclFloat, peer, l.comm, l.stream));
        }
        CHECK(ncclGroupEnd());
        for (int peer = 0; peer < ranks; peer++)
            expect(l, share, peer + 1, peer * share);
    }
}

static void kinds(const lane &l)
{
    for (int i = 0; i < REPEATS; i++) {
        allreduce(l, 64 * KIB);
        CHECK(ncclBroadcast(l.in, l.out, 32 * KIB, ncclFloat, 1, l.comm, l.stream));
        expect(l, 32 * KIB, 2);
        CHECK(ncclReduceScatter(l.in, l.out, 8 * KIB, ncclFloat, ncclSum, l.comm, l.stream));
        expect(l, 8 * KIB, sum(l));
        CHECK(ncclAllGather(l.in, l.out, 24 * KIB, ncclFloat, l.comm, l.stream));
        expect(l, 24 * KIB, ranks, (ranks - 1) * 24 * KIB);
        CHECK(ncclReduce(l.in, l.out, 40 * KIB, ncclFloat, ncclSum, 0, l.comm, l.stream));
        if (rank == 0)
            expect(l, 40 * KIB, sum(l));
    }
}

/* NCCL connects at first use, so these modes begin with eager work of nearly the same size. */

static void graph(const lane &l)
{
    allreduce(l, 65 * KIB);
    replay(l, capture(l, [&] { allreduce(l, 64 * KIB); }), 100);
}

static void two_graphs(const lane &a)
{
    lane b = open_lane();
    b.stream = a.stream;
    allreduce(a, 65 * KIB);
    CHECK(cudaStreamSynchronize(a.stream));
    allreduce(b, 33 * KIB);
    cudaGraphExec_t first = capture(a, [&] { allreduce(a, 64 * KIB); });
    cudaGraphExec_t second = capture(b, [&] { allreduce(b, 32 * KIB); });
    for (int i = 0; i < REPEATS; i++) {
        CHECK(cudaGraphLaunch(second, a.stream));
        allreduce(a, 65 * KIB);
        CHECK(cudaGraphLaunch(first, a.stream));
        allreduce(b, 33 * KIB);
        CHECK(cudaGraphLaunch(second, a.stream));
    }
    discard(a, first);
    discard(b, second);
    close_lane(b);
}

/* Ranks that share a GPU talk through NCCL's proxy, unless they talk to themselves. */
static void self_graph(const lane &l)
{
    exchange(l, 65 * KIB, rank);
    replay(l, capture(l, [&] { exchange(l, 64 * KIB, rank); }), 20);
}

static bool all_go_on(double began)
{
    int go_on = MPI_Wtime() - began < seconds;
    MPI_Bcast(&go_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return go_on;
}

/* Neighbours launch on two lanes in opposite orders. In the pause between the launches, each has a
 * kernel that cannot end before the other's next launch: whoever then holds launches back until the
 * GPU is idle hangs the job. */
static void stress(const lane &a)
{
    lane lanes[] = {a, open_lane()};
    cudaEvent_t done[2];
    for (int i = 0; i < 2; i++) {
        CHECK(cudaEventCreateWithFlags(&done[i], cudaEventDisableTiming));
        allreduce(lanes[i], 64 * KIB);
        CHECK(cudaDeviceSynchronize());
    }
    int allreduces = 2;
    double began = MPI_Wtime();
    for (; all_go_on(began); allreduces += 2) {
        allreduce(lanes[rank % 2], 64 * KIB);
        usleep(5000);
        allreduce(lanes[1 - rank % 2], 64 * KIB);
        for (int i = 0; i < 2; i++) {
            CHECK(cudaEventSynchronize(done[i])); /* of the round before */
            CHECK(cudaEventRecord(done[i], lanes[i].stream));
        }
    }
    close_lane(lanes[1]);
    if (rank == 0)
        printf("allreduces %d\n", allreduces);
}

/* Graphs are made, launched and destroyed all the time, so that windows begin and end amid each. */
static void churn(const lane &l)
{
    int allreduces = 1;
    allreduce(l, 64 * KIB);
    for (double began = MPI_Wtime(); all_go_on(began); allreduces += 4)
        replay(l, capture(l, [&] { allreduce(l, 64 * KIB), usleep(10000); }), 4);
    if (rank == 0)
        printf("allreduces %d\n", allreduces);
}

/* The launching thread is mostly in cuMemCreate() and its kin, so that windows close upon those. */
static void allocating(const lane &l)
{
    int allreduces = 0;
    for (double began = MPI_Wtime(); all_go_on(began); allreduces++) {
        for (double since = MPI_Wtime(); MPI_Wtime() - since < 0.02;) {
            void *memory;
            CHECK(ncclMemAlloc(&memory, 1 << 28));
            CHECK(ncclMemFree(memory));
        }
        allreduce(l, 64 * KIB);
        CHECK(cudaStreamSynchronize(l.stream));
    }
    if (rank == 0)
        printf("allreduces %d\n", allreduces);
}

/* The modes from here on are faults.py's. In these, rank 2 goes wrong at allreduce 57. */
static void lead_up(const lane &l)
{
    for (int i = 0; i < 57; i++)
        allreduce(l, KIB);
    exchange(l, KIB, l.rank ^ 1);
    CHECK(cudaStreamSynchronize(l.stream));
    if (l.rank == 2) {
        printf("rank 2 goes wrong\n");
        fflush(stdout);
    }
}

static void absent(const lane &l)
{
    lead_up(l);
    if (l.rank == 2)
        usleep(seconds * 1e6);
    for (int i = 0; i < 20; i++)
        allreduce(l, KIB);
}

static void mismatch(const lane &l)
{
    lead_up(l);
    allreduce(l, l.rank == 2 ? 2 * KIB : KIB / 2);
    CHECK(cudaStreamSynchronize(l.stream));
    usleep(seconds * 1e6);
}

static void unsent(const lane &l)
{
    lead_up(l);
    if (l.rank == 2)
        usleep(seconds * 1e6);
    exchange(l, KIB, l.rank ^ 1);
    usleep(seconds * 1e6); /* the other pair would stall in MPI */
}

static __global__ void doomed(volatile int *done, long long cycles)
{
    for (long long began = clock64(); clock64() - began < cycles;)
        continue;
    *done = *done + 1;
}

/* Rank 1 keeps its stream busy, and says how many had ended as it dies. */
template <long long cycles> static void killed(const lane &l)
{
    volatile int *done;
    CHECK(cudaHostAlloc((void **)&done, sizeof *done, cudaHostAllocMapped));
    *done = 0;
    allreduce(l, KIB);
    CHECK(cudaStreamSynchronize(l.stream));
    double began = MPI_Wtime();
    for (int launched = 0; l.rank == 1 && MPI_Wtime() - began < seconds; usleep(100))
        for (; launched < *done + 50; launched++)
            doomed<<<1, 1, 0, l.stream>>>(done, cycles);
    if (l.rank == 1) {
        printf("ended %d\n", *done);
        fflush(stdout);
        raise(SIGKILL);
    }
    allreduce(l, KIB);
}

static const struct mode {
    const char *name;
    void (*run)(const lane &);
    bool blocking = true;
} modes[] = {
    {"plain", plain},
    {"nonblocking", plain, false},
    {"split", split},
    {"grouped", grouped},
    {"pairs", pairs},
    {"alltoall", alltoall},
    {"kinds", kinds},
    {"graph", graph},
    {"two-graphs", two_graphs},
    {"self-graph", self_graph},
    {"stress", stress},
    {"churn", churn},
    {"allocating", allocating},
    {"absent", absent},
    {"mismatch", mismatch},
    {"unsent", unsent},
    {"killed", killed<2000000>},
    {"killed-slow", killed<120000000>},
};

static int print_library(dl_phdr_info *library, size_t, void *)
{
    if (strstr(library->dlpi_name, "libcupti.so") || strstr(library->dlpi_name, "libnccl.so"))
        printf("loaded %s\n", library->dlpi_name);
    return 0;
}

static void run(const mode &mode)
{
    int devices, version, wrong;
    cudaFuncAttributes attributes;
    CHECK(cudaGetDeviceCount(&devices));
    CHECK(cudaSetDevice(rank % devices));
    /* Loading a kernel later would wait for the collectives in flight. */
    CHECK(cudaFuncGetAttributes(&attributes, fill));
    CHECK(cudaFuncGetAttributes(&attributes, verify));
    CHECK(ncclGetVersion(&version));
    lane world = open_lane(mode.blocking);
    mode.run(world);
    close_lane(world);
    CHECK(cudaMemcpyFromSymbol(&wrong, wrong_values, sizeof wrong));
    CHECK(wrong);
    if (rank == 0) {
        printf("nccl %d\n", version);
        dl_iterate_phdr(print_library, NULL);
    }
}

int main(int argc, char **argv)
{
    /* Two streams that shared a hardware queue could deadlock the stress mode on their own. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    if (argc > 2)
        seconds = atof(argv[2]);
    for (const mode &mode : modes)
        if (argc > 1 && strcmp(argv[1], mode.name) == 0) {
            MPI_Init(&argc, &argv);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Comm_size(MPI_COMM_WORLD, &ranks);
            run(mode);
            MPI_Finalize();
            return 0;
        }
    fprintf(stderr, "nccl_job: the first argument must name a mode\n");
    return 2;
}
