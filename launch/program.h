/* What can be told of a command before it runs: whether the tracer will get into it. */
#ifndef GP_LAUNCH_PROGRAM_H
#define GP_LAUNCH_PROGRAM_H

#include "proto/array.h"

struct gp_program {
    char *obstacle; /* why it cannot be traced, and what to do; or NULL. The caller frees it */
    bool missing;   /* there is no such program, and that is the obstacle */
    bool refuses_preload; /* its loader would complain of the tracer, or fail on it */
};

/* The path at which execvp() would find a program, or NULL. The caller frees it. */
char *gp_program_locate(const char *name);

struct gp_program gp_program_examine(char *const *argv);

/* Takes LD_PRELOAD out of the settings if the program could not bear it, and tells the user of an
 * obstacle if `aloud`. */
void gp_program_prepare(char *const *argv, bool aloud, gp_strings *settings);

#endif
