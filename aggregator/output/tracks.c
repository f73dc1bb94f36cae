#include "aggregator/output/tracks.h"

#include <inttypes.h>
#include <stdio.h>

struct lane {
    uint64_t track;
    gp_numbers open_until_ns; /* its latest slice and those around it, the outermost first */
    int64_t latest_start_ns;
};
typedef GP_ARRAY(struct lane) lanes;

struct gp_place gp_place_of_event(const struct gp_event *event)
{
    if (event->shape)
        return (struct gp_place){GP_PLACE_STREAM, event->shape->shape.device,
                                 event->shape->shape.stream};
    if (event->call->role == GP_ROLE_REQUEST)
        return (struct gp_place){GP_PLACE_MPI_REQUESTS, 0, 0};
    return (struct gp_place){GP_PLACE_MPI_CALLS, event->call->thread, 0};
}

struct gp_place gp_place_of_range(const struct gp_range *range)
{
    return range->kind == GP_RANGE_FREE
               ? (struct gp_place){GP_PLACE_FREE_RANGES, 0, range->domain}
               : (struct gp_place){GP_PLACE_RANGES, range->thread, range->domain};
}

static char *name_of_thread(const struct gp_source *source, const char *what, const char *domain,
                            int64_t thread)
{
    if (thread == source->pid)
        return gp_format("%s%s%s", what, domain ? " " : "", domain ? domain : "");
    return gp_format("%s%s%s, thread %" PRId64, what, domain ? " " : "", domain ? domain : "",
                     thread);
}

static char *name_of(const struct gp_source *source, const struct gp_place *place)
{
    const char *domain = gp_source_borrow_name(source, place->part);
    char level[32];
    switch (place->kind) {
    case GP_PLACE_STREAM:
        return gp_format("GPU %" PRId64 " stream %" PRId64, place->owner, place->part);
    case GP_PLACE_MPI_CALLS:
        return name_of_thread(source, "MPI calls", NULL, place->owner);
    case GP_PLACE_MPI_REQUESTS:
        return gp_format("MPI requests");
    case GP_PLACE_RANGES:
        return name_of_thread(source, "NVTX", domain, place->owner);
    case GP_PLACE_FREE_RANGES:
        return name_of_thread(source, "NVTX start/end", domain, source->pid);
    case GP_PLACE_WORK_BY_RANGE:
        snprintf(level, sizeof level, "level %" PRId64, place->part + 1);
        return name_of_thread(source, "GPU work by range,", level, place->owner);
    case GP_PLACE_STEPS:
        return gp_format("Steps");
    default:
        return gp_format("Gaps");
    }
}

static uint64_t add_track(struct gp_tracks *tracks, const struct gp_place *place, size_t lane)
{
    char *name = name_of(tracks->source, place), *numbered = gp_format("%s (%zu)", name, lane + 1);
    uint64_t track = tracks->add(tracks->context, place, lane, lane ? numbered : name);
    free(numbered);
    free(name);
    return track;
}

static bool has_room(struct lane *lane, struct gp_interval time, bool nests)
{
    gp_numbers *open = &lane->open_until_ns;
    if (time.start_ns < lane->latest_start_ns)
        return false;
    size_t around = open->count;
    while (around && open->items[around - 1] <= time.start_ns)
        around--;
    if (around && !(nests && time.end_ns <= open->items[around - 1]))
        return false;
    open->count = around;
    return true;
}

uint64_t gp_tracks_take(struct gp_tracks *tracks, struct gp_place place, struct gp_interval time)
{
    lanes *all = gp_map_get(&tracks->places, &place, sizeof place, sizeof *all);
    size_t i = 0;
    while (i < all->count && !has_room(&all->items[i], time, place.kind == GP_PLACE_RANGES))
        i++;
    if (i == all->count)
        GP_PUSH(*all) = (struct lane){.track = add_track(tracks, &place, i)};
    struct lane *lane = &all->items[i];
    GP_PUSH(lane->open_until_ns) = time.end_ns;
    lane->latest_start_ns = time.start_ns;
    return lane->track;
}

void gp_tracks_free(struct gp_tracks *tracks)
{
    for (lanes *all = gp_map_first(&tracks->places); all; all = gp_map_next(all)) {
        GP_EACH (lane, *all)
            free(lane->open_until_ns.items);
        free(all->items);
    }
    gp_map_clear(&tracks->places);
}
