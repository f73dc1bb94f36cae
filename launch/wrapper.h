/* The agent's thin half: it stays with the program, and speaks to the user for the drainer. */
#ifndef GP_LAUNCH_WRAPPER_H
#define GP_LAUNCH_WRAPPER_H

#include "launch/child.h"

/* Waits for the program, then briefly for the drainer, and prints the summary if that falls to
 * this agent. */
void gp_wrapper_attend(struct gp_child *child, int drainer, bool summarise);

#endif
