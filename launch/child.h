/* The user's program, run so that it cannot tell that it has a wrapper: it gets each signal once,
 * and the wrapper ends as it ended. */
#ifndef GP_LAUNCH_CHILD_H
#define GP_LAUNCH_CHILD_H

#include <signal.h>
#include <sys/types.h>

#include "proto/array.h"

struct gp_child {
    pid_t pid;
    int signals; /* readable when gp_child_poll() has something to do */
    int status;  /* as from waitpid(), once it has ended */

    pid_t witness;
    int witness_socket;
};

/* Starts the program with these additions to its environment. False, with errno set, if no
 * process can be made; the caller's signal handling is then as it was. */
GP_NODISCARD bool gp_child_start(struct gp_child *child, char **argv, const gp_strings *settings);

/* Passes signals on. True once the program has ended. */
bool gp_child_poll(struct gp_child *child);

/* Exits with the program's status, or dies of its signal. */
_Noreturn void gp_child_end_likewise(const struct gp_child *child);

/* Becomes the program. If it cannot be run, says so and exits as a shell would. */
_Noreturn void gp_child_exec(char **argv);

#endif
