/* The clocks of this process, in nanoseconds. Header-only, for the tracer's sake. */
#ifndef GP_PROTO_CLOCK_H
#define GP_PROTO_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define GP_US INT64_C(1000)
#define GP_MS INT64_C(1000000)
#define GP_SECOND INT64_C(1000000000)

static inline int64_t gp_clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * GP_SECOND + now.tv_nsec;
}

/* The raw clock, which NTP neither steps nor slews. */
static inline int64_t gp_clock_now(void)
{
    return gp_clock_read(CLOCK_MONOTONIC_RAW);
}

static inline void gp_clock_sleep(int64_t ns)
{
    nanosleep(&(struct timespec){.tv_sec = ns / GP_SECOND, .tv_nsec = ns % GP_SECOND}, NULL);
}

/* Whether the wall clock moved against the raw clock by more than NTP's slewing explains. */
static inline bool gp_clock_is_step(int64_t elapsed_ns, int64_t moved_ns)
{
    return llabs(moved_ns) > elapsed_ns / 1000 + 50 * GP_US;
}

/* How far this process's time namespace puts its raw clock ahead of the machine's. */
static inline int64_t gp_clock_namespace_offset(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/timens_offsets", "re");
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    if (!rest)
        return 0;
    int64_t seconds = strtoll(rest, &rest, 10);
    return seconds * GP_SECOND + strtoll(rest, NULL, 10);
}

#endif
