/* Taking over the run of an aggregator that was killed, while its agents are still at work. */
#ifndef GP_COLLECT_SUCCESSION_H
#define GP_COLLECT_SUCCESSION_H

#include <stdbool.h>
#include <stdint.h>

/* The run was never closed, and its aggregator is dead. May take a few seconds to be sure. */
bool gp_succession_is_open(const char *folder, bool on_its_host);

/* Removes the dead one's private sockets, or else gives its port. 0 if it had none. */
int gp_succession_clear(const char *folder, int64_t share);

#endif
