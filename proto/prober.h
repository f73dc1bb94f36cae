/* Measures this host's raw clock against the aggregator's, on a thread of its own, so that the
 * times it takes are not held up by batches. The functions are for the thread that starts it. */
#ifndef GP_PROTO_PROBER_H
#define GP_PROTO_PROBER_H

#include "proto/connection.h"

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

struct gp_prober;

/* Copies the address and the key. NULL if no thread can be started. */
struct gp_prober *gp_prober_start(void *context, const struct gp_address *address,
                                  const struct gp_key *key);
void gp_prober_stop(struct gp_prober *prober); /* accepts NULL */

/* The more agents share the aggregator, the less often each probes. */
void gp_prober_pace(struct gp_prober *prober, uint32_t crowd);

/* Asks for a sample at once. */
void gp_prober_hurry(struct gp_prober *prober);

/* Gives the oldest sample not yet taken. */
bool gp_prober_take(struct gp_prober *prober, struct gp_clock_sample *sample);

#endif
