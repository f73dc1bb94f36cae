/* Tells the agent how the process is set up. None of this belongs on the path of a record. */
#ifndef GP_TRACER_SETUP_H
#define GP_TRACER_SETUP_H

#include "agent/ring.h"

/* Sends the variables that a run records, as they are now. No other leaves the process. */
void gp_setup_send_variables(void);

/* A library gives either a number or a text. */
void gp_setup_send_version(enum gp_component component, int64_t number, const char *text);

/* Sends the variables, and the version of the NCCL that has this address in it. */
void gp_setup_send_nccl(const void *address);

#endif
