/* What a torchrun that has yet to start will do, from its command line and its PET_* variables. */
#ifndef GP_LAUNCH_TORCHRUN_H
#define GP_LAUNCH_TORCHRUN_H

#include <stdbool.h>
#include <stdint.h>

struct gp_torchrun {
    int64_t least_nodes, most_nodes;
    int64_t node; /* -1 where the nodes are numbered only when they meet */
    bool restarts;
    const char *id;
    char host[256]; /* where the nodes meet */
    int64_t port;
};

/* False if the command is not torchrun, and no variable shows that it will start one. */
bool gp_torchrun_read(char *const *program, struct gp_torchrun *out);

#endif
