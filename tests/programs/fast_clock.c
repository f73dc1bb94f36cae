/* Preloaded, this makes a process's raw clock run 50 ppm fast, as another host's crystal might. */
#include <dlfcn.h>
#include <stdint.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    static __typeof__(&clock_gettime) real;
    if (!real)
        real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, now);
    if (result == 0 && clock == CLOCK_MONOTONIC_RAW) {
        int64_t ns = now->tv_sec * INT64_C(1000000000) + now->tv_nsec;
        ns += ns / 20000;
        *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    return result;
}
