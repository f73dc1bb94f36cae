/* From the wall clock, on which CUPTI stamps GPU work, to a source's raw clock. The wall clock may
 * be stepped, so the map is made of stretches in which it was not. */
#ifndef GP_TIMELINE_WALL_MAP_H
#define GP_TIMELINE_WALL_MAP_H

#include "aggregator/timeline/clock_fit.h"
#include "proto/intervals.h"

struct gp_wall_stretch {
    size_t first, count;    /* of the points */
    int64_t from_ns, to_ns; /* the wall times that it holds */
};

/* All zeroes is an empty map, which maps nothing. */
struct gp_wall_map {
    gp_offsets points; /* at a wall time, how far that is ahead of the raw clock */
    GP_ARRAY(struct gp_wall_stretch) stretches;
};

/* Samples must come in the order they were taken. */
void gp_wall_map_add(struct gp_wall_map *map, int64_t raw_ns, int64_t ahead_ns);
void gp_wall_map_free(struct gp_wall_map *map);

/* Maps a record of a frame that was sealed at `sealed_ns`. False if it straddles a step. */
bool gp_wall_map_convert(const struct gp_wall_map *map, int64_t sealed_ns, int64_t *start_ns,
                         int64_t *end_ns);

/* A raw time that no record in a frame with this extent maps to before. */
int64_t gp_wall_map_earliest(const struct gp_wall_map *map, int64_t earliest_ns, int64_t latest_ns);

/* The raw times around a step that no stretch holds. Step 0 ends the first stretch. */
struct gp_interval gp_wall_map_gap(const struct gp_wall_map *map, size_t step);

/* Maps a record that may have begun before this step and ended after it. False if it did not. */
bool gp_wall_map_straddle(const struct gp_wall_map *map, size_t step, struct gp_interval *record);

#endif
