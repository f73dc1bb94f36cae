/* Helper processes that keep out of the job's way. */
#ifndef GP_LAUNCH_DETACH_H
#define GP_LAUNCH_DETACH_H

#include <stdbool.h>

/* Closes every descriptor but these two, and points the standard ones at /dev/null. mpirun waits
 * for whoever holds its pipes. */
void gp_detach_descriptors(int keep, int also_keep);

/* Calls run(argument) in a process with no tie to this one: not its child, in a session of its
 * own, free of its CPU binding, and with only those two descriptors. False, with errno set, if it
 * cannot be started. */
bool gp_detach_run(void (*run)(const void *), const void *argument, int keep, int also_keep);

#endif
