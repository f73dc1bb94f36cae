/* Helper processes that keep out of the job's way. */
#ifndef GP_LAUNCH_DETACH_H
#define GP_LAUNCH_DETACH_H

#include <stdbool.h>
#include <stddef.h>

/* Closes every descriptor but these, and points the standard ones at /dev/null. mpirun waits
 * for whoever holds its pipes. */
void gp_detach_descriptors(const int *kept, size_t count);

/* Calls run(argument) in a process with no tie to this one: not its child, in a session of its
 * own, free of its CPU binding, and with only those descriptors. False, with errno set, if it
 * cannot be started. */
bool gp_detach_run(void (*run)(const void *), const void *argument, const int *kept, size_t count);

#endif
