/* The agent's ancestors, as /proc shows them. */
#ifndef GP_LAUNCH_PROCESS_H
#define GP_LAUNCH_PROCESS_H

#include <sys/types.h>

/* The word after this one on the nearest ancestor's command line that has it, or NULL. The caller
 * frees it. */
char *gp_process_find_option(const char *option);

/* The nearest ancestor that was started without this variable, and so has set it; or 0. */
pid_t gp_process_find_setter(const char *variable);

#endif
