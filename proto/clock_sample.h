/* One measurement of a clock against an aggregator's, and the run's start as it follows from those.
 */
#ifndef GP_PROTO_CLOCK_SAMPLE_H
#define GP_PROTO_CLOCK_SAMPLE_H

#include "proto/array.h"

/* ClockSample in gpuprof.proto says what the fields mean. */
struct gp_clock_sample {
    int64_t low_at_ns, low_ns, high_at_ns, high_ns;
    uint64_t reference;
};

/* Appends it to a packed Status, as a clock that is so far ahead of this one would have it. */
void gp_clock_sample_pack(const struct gp_clock_sample *sample, int64_t ahead_ns, gp_bytes *status);

/* The run's start, on this process's clock. All zeroes is unknown. */
struct gp_origin {
    int64_t at_ns;
    int64_t shift_ns; /* from the start of a later aggregator's run to the first one's */
    bool known, held;
};

/* `told_ns` is on the clock that the sample is against, or 0. */
void gp_origin_follow(struct gp_origin *origin, int64_t told_ns,
                      const struct gp_clock_sample *sample);

/* The aggregator was started again. Windows go on counting from the same moment. */
void gp_origin_hold(struct gp_origin *origin);

#endif
