#include "aggregator/timeline/wall_map.h"

#include "proto/clock.h"

/* A frame may be sealed this long after its records, so its seal cannot tell on which side of a
 * shorter step back they lie. */
#define SEAL_LAG_NS GP_SECOND

void gp_wall_map_add(struct gp_wall_map *map, int64_t raw_ns, int64_t ahead_ns)
{
    struct gp_wall_stretch fresh = {map->points.count, 0, INT64_MIN, INT64_MAX};
    if (!map->points.count) {
        GP_PUSH(map->stretches) = fresh;
    } else {
        struct gp_offset before = map->points.items[map->points.count - 1];
        int64_t elapsed_ns = raw_ns - (before.at_ns - before.offset_ns);
        if (elapsed_ns <= 0)
            return;
        if (gp_clock_is_step(elapsed_ns, ahead_ns - before.offset_ns)) {
            /* It happened somewhere between the two samples, so neither side claims that time. */
            int64_t back_ns = before.offset_ns - ahead_ns;
            int64_t doubt_ns = back_ns > 0 && back_ns < SEAL_LAG_NS ? back_ns : 0;
            map->stretches.items[map->stretches.count - 1].to_ns = before.at_ns - doubt_ns;
            fresh.from_ns = raw_ns + ahead_ns + doubt_ns;
            GP_PUSH(map->stretches) = fresh;
        }
    }
    GP_PUSH(map->points) = (struct gp_offset){raw_ns + ahead_ns, ahead_ns};
    map->stretches.items[map->stretches.count - 1].count++;
}

void gp_wall_map_free(struct gp_wall_map *map)
{
    free(map->points.items);
    free(map->stretches.items);
}

static int64_t to_raw(const struct gp_wall_map *map, const struct gp_wall_stretch *stretch,
                      int64_t wall_ns)
{
    return wall_ns -
           gp_offsets_interpolate(map->points.items + stretch->first, stretch->count, wall_ns);
}

bool gp_wall_map_convert(const struct gp_wall_map *map, int64_t sealed_ns, int64_t *start_ns,
                         int64_t *end_ns)
{
    /* After a step back, a wall time comes twice. The record is from the last time it came before
     * the frame was sealed. */
    for (size_t i = map->stretches.count; i-- > 0;) {
        const struct gp_wall_stretch *stretch = &map->stretches.items[i];
        if (*start_ns < stretch->from_ns || *end_ns > stretch->to_ns)
            continue;
        int64_t end_raw_ns = to_raw(map, stretch, *end_ns);
        if (i > 0 && end_raw_ns > sealed_ns)
            continue;
        *start_ns = to_raw(map, stretch, *start_ns);
        *end_ns = end_raw_ns;
        return true;
    }
    return false;
}

int64_t gp_wall_map_earliest(const struct gp_wall_map *map, int64_t earliest_ns, int64_t latest_ns)
{
    GP_EACH (stretch, map->stretches)
        if (earliest_ns <= stretch->to_ns && latest_ns >= stretch->from_ns)
            return to_raw(map, stretch, GP_MAX(earliest_ns, stretch->from_ns));
    return 0;
}

struct gp_interval gp_wall_map_gap(const struct gp_wall_map *map, size_t step)
{
    const struct gp_wall_stretch *before = &map->stretches.items[step], *after = before + 1;
    return (struct gp_interval){to_raw(map, before, before->to_ns),
                                to_raw(map, after, after->from_ns)};
}

bool gp_wall_map_straddle(const struct gp_wall_map *map, size_t step, struct gp_interval *record)
{
    struct gp_interval gap = gp_wall_map_gap(map, step);
    record->start_ns = to_raw(map, &map->stretches.items[step], record->start_ns);
    record->end_ns = to_raw(map, &map->stretches.items[step + 1], record->end_ns);
    return record->start_ns <= gap.end_ns && record->end_ns >= gap.start_ns;
}
