/* Joins one rank's GPU work to the calls that launched it and the requests that describe it. */
#ifndef GP_IMPORT_JOIN_H
#define GP_IMPORT_JOIN_H

#include "aggregator/import/harvest.h"

/* Fills in the part's records, extent and operations. Unless operators are `told_apart` from
 * annotations, their names must do that. */
void gp_pile_join(struct gp_pile *pile, struct gp_trace_file *file, bool told_apart,
                  struct gp_part *part);

#endif
