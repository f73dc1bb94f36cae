/* What writes to a run folder. One thread owns a store. */
#ifndef GP_COLLECT_STORE_H
#define GP_COLLECT_STORE_H

#include "proto/frame.h"

struct gp_store;

/* Opens a folder that gp_folder_create() has made. With `first`, fails if another process has
 * opened it so. Further aggregators write beside the first, each to its own sources. */
GP_NODISCARD bool gp_store_open(const char *folder, bool first, struct gp_store **out,
                                struct gp_error *err);
void gp_store_free(struct gp_store *store); /* accepts NULL */

/* Whether the source is known already, or fewer than so many are. */
bool gp_store_has_room(const struct gp_store *store, uint64_t source, size_t most);

/* The sequence number after the last one stored for this source. */
uint64_t gp_store_next_sequence(struct gp_store *store, uint64_t source);

/* The frames before this one will not come, so those after them are not to wait. */
void gp_store_skip_to(struct gp_store *store, uint64_t source, uint64_t sequence);

/* Stores the frames that continue the source's sequence. Those already stored change nothing, and
 * those after a gap are left for the agent to send again. */
GP_NODISCARD bool gp_store_append(struct gp_store *store, uint64_t source, const uint8_t *frames,
                                  size_t size, struct gp_error *err);

/* Stores each frame of the scan that the source lacks, wherever in its sequence, and counts it. */
GP_NODISCARD bool gp_store_merge(struct gp_store *store, uint64_t source,
                                 struct gp_frame_scan *scan, size_t *added, struct gp_error *err);

#endif
