/* Packs a pile's records into its part, where they take a tenth of the memory until every file has
 * been read. */
#ifndef GP_IMPORT_STASH_H
#define GP_IMPORT_STASH_H

#include "aggregator/import/harvest.h"

/* The work is in order of its launch, and each gets its place in that order as its correlation. */
void gp_stash_pile(struct gp_pile *pile, struct gp_trace_file *file, bool told_apart,
                   struct gp_part *part);

#endif
