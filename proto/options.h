/* Command lines, from one table that gives each option its name, help, type and variable. */
#ifndef GP_PROTO_OPTIONS_H
#define GP_PROTO_OPTIONS_H

#include "proto/array.h"

/* Exactly one of flag, text, number, real and duration_ns is set. A table ends with a row of
 * zeroes. */
struct gp_option {
    const char *name;
    char letter;
    const char *value_name;
    const char *help; /* NULL hides the option */
    bool *flag;
    const char **text;
    int64_t *number;
    double *real;
    int64_t least, most;
    int64_t *duration_ns; /* given in seconds, or with one of the units ms, s, m, h and d */
};

struct gp_command_line {
    const char *name;  /* "gpuprof report" */
    const char *usage; /* what follows the name */
    const char *about;
    const struct gp_option *options;
    /* Options end at the first operand, and each is also a GPUPROF_* variable. */
    bool wraps_program;
};

/* Fills in the options, and sets *operands to the index of the first argument that is none.
 * For --help and --version it prints and exits. */
GP_NODISCARD bool gp_options_parse(const struct gp_command_line *line, int argc, char **argv,
                                   int *operands, struct gp_error *err);

#endif
