/* From a source's raw clock to the run's reference clock, with a bound on the error.
 * docs/clocks.md gives the method. */
#ifndef GP_TIMELINE_CLOCK_FIT_H
#define GP_TIMELINE_CLOCK_FIT_H

#include "proto/array.h"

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

#endif
