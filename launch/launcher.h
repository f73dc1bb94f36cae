/* What the launcher says about the job that this agent is a part of. See docs/launchers.md. */
#ifndef GP_LAUNCH_LAUNCHER_H
#define GP_LAUNCH_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct gp_launcher {
    const char *kind; /* for people: "srun", "torchrun"; NULL if the agent is a job of its own */
    char name[96];    /* for the run's folder; the same for all agents of the job */
    char job[24];     /* likewise, and with `master` different from any other job's */
    char master[256]; /* the host at which the nodes meet, as this one names it; or empty */
    bool recurs;      /* a later job may get the same `job` and `master` */
    char agent[24];   /* this one's own id */
    char seat[32];    /* its note on leaving, or empty: one who finds its own is of a later job */
    int64_t index;    /* of this agent, or -1 */
    uint32_t agents;
    bool one_host;
    bool first;      /* this agent speaks for all, where all would say the same */
    bool swept;      /* what the agent leaves running is killed when the node's tasks have ended */
    pid_t restarter; /* who may start another agent of this job if the program fails; or 0 */
};

/* `program` is the agent's command, or NULL. With no launcher, the agent is a job of its own. */
struct gp_launcher gp_launcher_detect(char *const *program);

#endif
