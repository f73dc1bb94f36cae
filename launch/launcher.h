/* What the launcher says about the job that this agent is a part of. */
#ifndef GP_LAUNCH_LAUNCHER_H
#define GP_LAUNCH_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

struct gp_launcher {
    char name[96]; /* for the run's folder; the same for all agents of the job */
    char job[24];  /* likewise, and different from any other job's */
    uint32_t agents;
    bool one_host;
    bool first; /* this agent speaks for all, where all would say the same */
};

/* With no launcher, the agent is a job of its own. */
struct gp_launcher gp_launcher_detect(void);

#endif
