/* The tracks of one process on the timeline. Slices of one place that may not share a track go on
 * further ones, so that none is cut. */
#ifndef GP_OUTPUT_TRACKS_H
#define GP_OUTPUT_TRACKS_H

#include "aggregator/timeline/cursor.h"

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

struct gp_place gp_place_of_event(const struct gp_event *event);
struct gp_place gp_place_of_range(const struct gp_range *range);

/* Set all but `places`. */
struct gp_tracks {
    const struct gp_source *source;
    /* Makes the format's track for a place's first lane (0) or a further one, and gives its id. */
    uint64_t (*add)(void *context, const struct gp_place *place, size_t lane, const char *name);
    void *context;
    struct gp_map places;
};

/* Takes this time on a track of the place, and returns the track. */
uint64_t gp_tracks_take(struct gp_tracks *tracks, struct gp_place place, struct gp_interval time);
void gp_tracks_free(struct gp_tracks *tracks);

#endif
