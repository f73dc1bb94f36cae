/* From a source's raw clock to the run's reference clock, with a bound on the error.
 * docs/clocks.md gives the method. */
#ifndef GP_TIMELINE_CLOCK_FIT_H
#define GP_TIMELINE_CLOCK_FIT_H

#include "proto/array.h"

/* The most that NTP will correct, and far beyond any real crystal. */
#define GP_CLOCK_MAX_DRIFT 500e-6

/* At this time on the source's clock, its offset from the reference was (at least, at most) this.
 */
struct gp_offset {
    int64_t at_ns, offset_ns;
};
typedef GP_ARRAY(struct gp_offset) gp_offsets;

struct gp_clock_fit {
    gp_offsets knots; /* the offset is linear between them; none means an offset of 0 */
    bool measured;    /* if not, error_ns and drift_ppm are unknown */
    int64_t error_ns;
    double drift_ppm;
};

/* Fits the clock for the time from first_ns to last_ns. The two arrays have one length, not 0, and
 * their entries pair up. */
struct gp_clock_fit gp_clock_fit(const gp_offsets *lows, const gp_offsets *highs, int64_t first_ns,
                                 int64_t last_ns);

/* The source's clock minus the reference, at a time on the source's clock. */
int64_t gp_clock_fit_offset(const struct gp_clock_fit *fit, int64_t at_ns);

/* Interpolates between points in time order; beyond them the nearest one holds. 0 with none. */
int64_t gp_offsets_interpolate(const struct gp_offset *points, size_t count, int64_t at_ns);

/* The times over which that is one line. All zeroes holds none. */
struct gp_segment {
    int64_t from_ns, until_ns;
    struct gp_offset origin;
    double slope;
};

struct gp_segment gp_offsets_find(const struct gp_offset *points, size_t count, int64_t at_ns);

static inline int64_t gp_segment_offset(const struct gp_segment *segment, int64_t at_ns)
{
    /* Where there is no slope, the time may be so far off that the difference wraps. */
    int64_t since_ns = (int64_t)((uint64_t)at_ns - (uint64_t)segment->origin.at_ns);
    return segment->origin.offset_ns + (int64_t)((double)since_ns * segment->slope);
}

/* Interpolates, and keeps the segment for the next time. */
static inline int64_t gp_segment_follow(struct gp_segment *segment, const gp_offsets *points,
                                        int64_t at_ns)
{
    if (at_ns < segment->from_ns || at_ns >= segment->until_ns)
        *segment = gp_offsets_find(points->items, points->count, at_ns);
    return gp_segment_offset(segment, at_ns);
}

#endif
