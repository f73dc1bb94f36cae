/* Sets of times. An interval holds its start but not its end. */
#ifndef GP_PROTO_INTERVALS_H
#define GP_PROTO_INTERVALS_H

#include "proto/array.h"

struct gp_interval {
    int64_t start_ns, end_ns; /* INT64_MIN and INT64_MAX where it has no edge */
};

#define GP_ALWAYS ((struct gp_interval){INT64_MIN, INT64_MAX})

static inline void gp_interval_widen(struct gp_interval *interval, struct gp_interval to_hold)
{
    interval->start_ns = GP_MIN(interval->start_ns, to_hold.start_ns);
    interval->end_ns = GP_MAX(interval->end_ns, to_hold.end_ns);
}

/* In order, and not overlapping. */
typedef GP_ARRAY(struct gp_interval) gp_intervals;

/* Adds an interval that starts no earlier than the last one, and joins them if they touch. */
void gp_intervals_append(gp_intervals *set, struct gp_interval next);

/* Makes a set of intervals that were pushed in any order. */
void gp_intervals_unite(gp_intervals *set);
void gp_intervals_subtract(gp_intervals *set, const gp_intervals *holes);

/* The index of the first interval that ends after this time; the count if none does. */
static inline size_t gp_intervals_seek(const gp_intervals *set, int64_t at_ns)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle].end_ns > at_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The interval that holds this time, or NULL. */
static inline const struct gp_interval *gp_intervals_find(const gp_intervals *set, int64_t at_ns)
{
    size_t i = gp_intervals_seek(set, at_ns);
    return i < set->count && set->items[i].start_ns <= at_ns ? &set->items[i] : NULL;
}

/* The interval that holds `now_ns`, or NULL. Brings *until_ns forward to the set's next edge. */
const struct gp_interval *gp_intervals_clip(const gp_intervals *set, int64_t now_ns,
                                            int64_t *until_ns);

/* Whether one interval holds all of this time. */
bool gp_intervals_hold(const gp_intervals *set, int64_t start_ns, int64_t end_ns);

/* How much of this time is in the set. */
int64_t gp_intervals_measure(const gp_intervals *set, int64_t start_ns, int64_t end_ns);

/* Tells a loss from the cut that a window's edge makes. A record is missing for no good reason only
 * if others were whole between it and each edge. All zeroes vouches for nothing. */
struct gp_witness {
    const gp_intervals *traced; /* borrowed */
    struct gp_interval *seen;   /* for each of those, the first and last time noted */
};

struct gp_witness gp_witness_new(const gp_intervals *traced);
void gp_witness_note(struct gp_witness *witness, int64_t at_ns);
bool gp_witness_vouches(const struct gp_witness *witness, int64_t at_ns);
void gp_witness_free(struct gp_witness *witness);

#endif
