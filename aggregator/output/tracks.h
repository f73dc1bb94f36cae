/* The tracks of one process on the timeline. Slices of one place that may not share a track go on
 * further ones, so that none is cut. */
#ifndef GP_OUTPUT_TRACKS_H
#define GP_OUTPUT_TRACKS_H

#include "aggregator/output/packets.h"
#include "aggregator/timeline/source.h"

enum gp_place_kind {
    GP_PLACE_STREAM,
    GP_PLACE_MPI_CALLS,
    GP_PLACE_MPI_REQUESTS,
    GP_PLACE_RANGES, /* the only one whose slices nest */
    GP_PLACE_FREE_RANGES,
    GP_PLACE_WORK_BY_RANGE,
    GP_PLACE_STEPS,
    GP_PLACE_GAPS,
};

/* Where a slice belongs. It has no padding. */
struct gp_place {
    int64_t kind;
    int64_t owner; /* a GPU or a thread */
    int64_t part;  /* a stream, an NVTX domain or a depth */
};

/* Set all but `places`. */
struct gp_tracks {
    struct gp_packets *packets;
    const struct gp_source *source;
    uint64_t process;
    int64_t origin_ns;
    struct gp_map places;
};

/* Gives the slice its track and its times, and writes it. */
void gp_tracks_put(struct gp_tracks *tracks, struct gp_place place, struct gp_interval time,
                   struct gp_slice *slice);
void gp_tracks_free(struct gp_tracks *tracks);

#endif
