/* The agent's thin half: it stays with the program, and speaks to the user for the drainer. */
#ifndef GP_LAUNCH_WRAPPER_H
#define GP_LAUNCH_WRAPPER_H

#include "launch/child.h"
#include "launch/launcher.h"

struct gp_wrapper_settings {
    struct gp_launcher launcher;
    const char *spool_parent; /* from gp_parting_spool_parent() */
    bool summarise;
};

/* Waits for the program, then briefly for the drainer, and prints the summary if that falls to
 * this agent. */
void gp_wrapper_attend(struct gp_child *child, int drainer,
                       const struct gp_wrapper_settings *settings);

#endif
