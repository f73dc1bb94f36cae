/* Follows one source's file as it grows. It reads each byte once, and remembers only the
 * definitions, a digest and where the latest frames lie, so an excerpt costs the same however long
 * the file is.
 *
 * Frames are grouped in slices of about half a second. An excerpt reaches back from the last
 * records, so that of a stalled source still has what it did last. Its depth is in slices. */
#ifndef GP_LIVE_TAIL_H
#define GP_LIVE_TAIL_H

#include "aggregator/timeline/source.h"
#include "proto/clock.h"
#include "proto/file.h"

#define GP_TAIL_SLICE_NS (400 * GP_MS) /* at least */

enum {
    GP_TAIL_MAX_DEPTH = 750, /* five minutes */
    GP_TAIL_USUAL_DEPTH = 7, /* up to here, slices without records do not count */
    GP_TAIL_KINDS = 16,
};

struct gp_tail_slice {
    size_t offset, end;
    int64_t first_ns, last_ns; /* when its frames were sealed */
    uint64_t records;
};

/* Set the id; zero the rest. */
struct gp_tail {
    uint64_t id;
    struct gp_mapping file;
    struct gp_frame_scan scan;
    gp_intervals sequences; /* those seen */
    gp_bytes definitions;
    GP_ARRAY(struct gp_tail_slice) slices;
    struct gp_tail_slice latest[GP_TAIL_KINDS]; /* the last frame of each kind */
    int64_t forgotten_ns;     /* the seal of the last records that are in no slice */
    uint64_t status_sequence; /* of the last status */
    bool disordered;          /* an earlier one came after it */
    uint64_t reference;       /* of the last clock sample, or 0 */
    uint64_t relays;          /* the clock of a further aggregator, if it is one */
    bool ended;
    struct gp_digest digest;
};

GP_NODISCARD bool gp_tail_advance(struct gp_tail *tail, const char *folder, bool live,
                                  struct gp_error *err);
void gp_tail_free(struct gp_tail *tail);

uint64_t gp_tail_count_records(const struct gp_tail *tail, size_t depth);

/* It has every definition and the last frame of each kind too. The caller owns its frames; its
 * digest lasts until the tail advances. */
struct gp_excerpt gp_tail_excerpt(const struct gp_tail *tail, size_t depth);

#endif
