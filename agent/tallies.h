/* Counts a process's operations by communicator and kind. All zeroes has counted none. */
#ifndef GP_AGENT_TALLIES_H
#define GP_AGENT_TALLIES_H

#include "proto/map.h"
#include "proto/record.h"

struct gp_tallies {
    struct gp_map totals;
};

/* False if it is of a new kind, and there are too many. */
bool gp_tallies_add(struct gp_tallies *tallies, const struct gp_call *operation);

/* Appends those that have changed to a packed Status message. True if some must wait for the next.
 */
bool gp_tallies_pack(struct gp_tallies *tallies, gp_bytes *status);

void gp_tallies_free(struct gp_tallies *tallies);

#endif
