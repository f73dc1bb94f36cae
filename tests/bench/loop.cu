/* The empty-kernel loop, as a library, so that every tool gets the same machine code. */
#include <chrono>
#include <cuda_runtime.h>
#include <thread>

__global__ void empty()
{
}

/* Launches as fast as it can if `per_second` is 0, and waits for the end. Returns a cudaError_t. */
extern "C" int launch(int count, int per_second)
{
    const int burst = 20;
    const auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) {
        if (per_second && i % burst == 0)
            std::this_thread::sleep_until(began +
                                          std::chrono::duration<double>(1.0 * i / per_second));
        empty<<<1, 1>>>();
    }
    cudaDeviceSynchronize();
    return cudaGetLastError();
}
