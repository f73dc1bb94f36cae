/* Counts a process's operations by communicator and kind. All zeroes has counted none. */
#ifndef GP_AGENT_TALLIES_H
#define GP_AGENT_TALLIES_H

#include "proto/map.h"
#include "proto/record.h"

struct gp_tallies {
    struct gp_map totals;
};

void gp_tallies_add(struct gp_tallies *tallies, const struct gp_call *operation);

/* Appends those that have changed since the last call to a packed Status message. */
void gp_tallies_pack(struct gp_tallies *tallies, gp_bytes *status);

void gp_tallies_free(struct gp_tallies *tallies);

#endif
