/* Errors that name their cause and gain context on the way up. Only main() prints them. */
#ifndef GP_PROTO_ERROR_H
#define GP_PROTO_ERROR_H

#include <stdbool.h>

#define GP_NODISCARD __attribute__((warn_unused_result))
#define GP_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

struct gp_error {
    bool misuse; /* the command line is at fault */
    char text[2048];
};

GP_PRINTF(3) void gp_error_set(struct gp_error *err, bool misuse, const char *format, ...);
GP_PRINTF(2) void gp_error_prefix(struct gp_error *err, const char *format, ...);

/* gp_fail() and gp_misuse() record a cause; gp_wrap() puts context before it. All give false. */
#define gp_fail(err, ...) gp_false((gp_error_set(err, false, __VA_ARGS__), 0))
#define gp_misuse(err, ...) gp_false((gp_error_set(err, true, __VA_ARGS__), 0))
#define gp_wrap(err, ...) gp_false((gp_error_prefix(err, __VA_ARGS__), 0))

static inline bool gp_false(int unused)
{
    (void)unused;
    return false;
}

/* Writes "gpuprof: ..." to stderr as one line, with control characters escaped. */
GP_PRINTF(1) void gp_say(const char *format, ...);

/* Prints the error and returns the exit status for it. */
int gp_error_report(const struct gp_error *err);

#endif
