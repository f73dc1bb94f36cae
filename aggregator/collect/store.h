/* The one writer of a run folder. One thread owns a store. */
#ifndef GP_COLLECT_STORE_H
#define GP_COLLECT_STORE_H

#include "proto/frame.h"

struct gp_store;

/* Opens a folder that gp_folder_create() has made. Fails if another process is writing to it. */
GP_NODISCARD bool gp_store_open(const char *folder, struct gp_store **out, struct gp_error *err);
void gp_store_free(struct gp_store *store); /* accepts NULL */

/* The sequence number after the last one stored for this source. */
uint64_t gp_store_next_sequence(struct gp_store *store, uint64_t source);

/* Stores the frames that continue the source's sequence. Those already stored change nothing, and
 * those after a gap are left for the agent to send again, unless `across_gaps`. */
GP_NODISCARD bool gp_store_append(struct gp_store *store, uint64_t source, const uint8_t *frames,
                                  size_t size, bool across_gaps, struct gp_error *err);

#endif
