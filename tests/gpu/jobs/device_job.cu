/* device_job MODE [SECONDS]: work on one GPU whose right figures are known, for sensors.py. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cublas_v2.h>
#include <cuda.h>
#include <initializer_list>
#include <unistd.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int result = (call)) {                                                                 \
            fprintf(stderr, "device_job: line %d: %s: error %d\n", __LINE__, #call, result);       \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static const size_t MIB = 1 << 20, ELEMENTS = 1 << 26;
static const int SIDE = 4096;
static double seconds = 5;

static double now()
{
    timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static __global__ void nothing()
{
}

/* It is only named as NCCL's kernels are. */
static __global__ void ncclLookalike()
{
}

static __global__ void triad(float *a, const float *b, const float *c)
{
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    a[i] = b[i] + 3.0f * c[i];
}

struct operands {
    float *a, *b, *c;
    cublasHandle_t blas;
};

static operands prepare()
{
    operands o;
    for (float **one : {&o.a, &o.b, &o.c}) {
        CHECK(cudaMalloc(one, ELEMENTS * sizeof(float)));
        CHECK(cudaMemset(*one, 0x3b, ELEMENTS * sizeof(float)));
    }
    CHECK(cublasCreate(&o.blas));
    return o;
}

static void multiply(const operands &o)
{
    const float one = 1, zero = 0;
    CHECK(cublasGemmEx(o.blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, o.b, CUDA_R_16F,
                       SIDE, o.c, CUDA_R_16F, SIDE, &zero, o.a, CUDA_R_16F, SIDE,
                       CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

static void roofs()
{
    operands o = prepare();
    ncclLookalike<<<1, 1>>>();
    triad<<<ELEMENTS / 256, 256>>>(o.a, o.b, o.c);
    multiply(o);
}

/* It says when it is under way. */
static void load()
{
    operands o = prepare();
    multiply(o);
    puts("busy");
    fflush(stdout);
    for (double until = now() + seconds; now() < until;) {
        for (int i = 0; i < 100; i++)
            multiply(o);
        CHECK(cudaDeviceSynchronize());
    }
}

/* The peak is 100 + 10 + 20 + 7 MiB and 1,000 bytes. */
static void memory()
{
    void *small, *large, *pooled, *last, *pinned;
    CUmemAllocationProp where = {};
    where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    where.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CHECK(cudaMalloc(&small, 1000));
    CHECK(cudaMalloc(&large, 100 * MIB));
    CHECK(cudaMallocHost(&pinned, 64 * MIB));
    CHECK(cudaMallocAsync(&pooled, 10 * MIB, 0));
    CHECK(cuMemCreate(&handle, 20 * MIB, &where, 0));
    CHECK(cuMemAddressReserve(&address, 20 * MIB, 0, 0, 0));
    CHECK(cuMemMap(address, 20 * MIB, 0, handle, 0));
    CHECK(cuMemRelease(handle));
    CHECK(cudaMalloc(&last, 7 * MIB));
    nothing<<<1, 1>>>();
    CHECK(cuMemUnmap(address, 20 * MIB));
    CHECK(cudaFreeAsync(pooled, 0));
    CHECK(cudaFree(large));
    CHECK(cudaMalloc(&large, 125 * MIB));
}

static void idle()
{
    nothing<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    usleep(seconds * 1e6);
}

/* For each line that it reads, it prints the microseconds that a launch takes over so long. */
static void launches()
{
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        double began = now(), count = 0;
        for (; now() < began + seconds; count += 1000) {
            for (int i = 0; i < 1000; i++)
                nothing<<<1, 1>>>();
            CHECK(cudaDeviceSynchronize());
        }
        printf("%f\n", 1e6 * (now() - began) / count);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } modes[] = {{"roofs", roofs},
                 {"load", load},
                 {"memory", memory},
                 {"idle", idle},
                 {"launches", launches}};
    seconds = argc > 2 ? atof(argv[2]) : seconds;
    for (const auto &mode : modes)
        if (argc > 1 && strcmp(argv[1], mode.name) == 0) {
            mode.run();
            return cudaDeviceSynchronize();
        }
    return 2;
}
