/* Gets word of a stall for the job's log. The aggregator reads no records: when an agent suspects a
 * stall it starts `gpuprof watch`, and passes on the lines that this prints. */
#ifndef GP_COLLECT_HERALD_H
#define GP_COLLECT_HERALD_H

#include <sys/types.h>

#include "proto/array.h"

/* Set `folder`; zero the rest. */
struct gp_herald {
    const char *folder;
    bool wanted; /* the caller sets this */
    pid_t watcher;
    int socket;
    gp_strings lines; /* the caller takes them */
};

/* Never waits. */
void gp_herald_tend(struct gp_herald *herald);
void gp_herald_stop(struct gp_herald *herald);

#endif
