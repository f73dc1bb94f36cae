#include "aggregator/timeline/standing.h"

#include "aggregator/timeline/source.h"
#include "proto/stall.h"

static bool is_moment(int64_t at_ns)
{
    return at_ns > 0 && at_ns < GP_SANE_LIMIT;
}

static void replace(struct gp_standing *standing, const Gp__Standing *given)
{
    bool still = is_moment(given->still_since_ns) && given->entered <= 2 * GP_MAX_PLACE;
    standing->still_since_ns = still ? given->still_since_ns : 0;
    standing->entered = still ? (int64_t)given->entered : 0;
    standing->entries.count = 0;
    uint64_t before = given->entered + 1;
    for (size_t i = 0; still && i < given->n_entries; i++) {
        const Gp__Entry *entry = given->entries[i];
        if (!entry->back || entry->back >= before || !entry->op || entry->op >= GP_OP_COUNT)
            continue;
        before = entry->back;
        GP_PUSH(standing->entries) =
            (struct gp_line_entry){standing->entered - (int64_t)entry->back,
                                   entry->op,
                                   (int64_t)(entry->sequence % GP_FIRST_OWN_SEQUENCE),
                                   entry->bytes,
                                   entry->state,
                                   entry->lasted != 0};
    }
}

void gp_whereabouts_update(struct gp_whereabouts *whereabouts, const Gp__Status *status)
{
    whereabouts->known = status->follows_lines != 0;
    whereabouts->inside = is_moment(status->inside_since_ns) ? status->inside : 0;
    whereabouts->inside_since_ns = status->inside_since_ns;
    for (size_t i = 0; i < status->n_standings; i++) {
        const Gp__Standing *given = status->standings[i];
        struct gp_line line = {given->communicator, given->op, given->peer};
        if (gp_map_count(&whereabouts->standings) < GP_MAX_LINES)
            replace(
                gp_map_get(&whereabouts->standings, &line, sizeof line, sizeof(struct gp_standing)),
                given);
    }
    whereabouts->known &= gp_map_count(&whereabouts->standings) < GP_MAX_LINES;
}

void gp_whereabouts_free(struct gp_whereabouts *whereabouts)
{
    for (struct gp_standing *s = gp_map_first(&whereabouts->standings); s; s = gp_map_next(s))
        free(s->entries.items);
    gp_map_clear(&whereabouts->standings);
}

static int compare_places(const void *place, const void *entry)
{
    return GP_COMPARE(*(const int64_t *)place, ((const struct gp_line_entry *)entry)->place);
}

const struct gp_line_entry *gp_standing_borrow_entry(const struct gp_standing *standing,
                                                     int64_t place)
{
    return standing->entries.count
               ? bsearch(&place, standing->entries.items, standing->entries.count,
                         sizeof(struct gp_line_entry), compare_places)
               : NULL;
}
