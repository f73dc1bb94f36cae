/* The agent's thin half: it stays with the program, and speaks to the user for the drainer. */
#ifndef GP_LAUNCH_WRAPPER_H
#define GP_LAUNCH_WRAPPER_H

#include "agent/drainer.h"
#include "launch/child.h"
#include "launch/launcher.h"

struct gp_wrapper_settings {
    struct gp_launcher launcher;
    bool summarise;
    struct gp_drainer_settings drainer; /* but for its socket to the wrapper, and its handovers */
};

/* Returns the socket to a new drainer, or -1 with errno set. */
int gp_wrapper_start_drainer(const struct gp_wrapper_settings *settings, uint32_t handovers);

/* Waits for the program, then briefly for the drainer, and prints the summary if that falls to
 * this agent. Replaces a drainer that dies. */
void gp_wrapper_attend(struct gp_child *child, int drainer,
                       const struct gp_wrapper_settings *settings);

#endif
