/* Measures this host's raw clock against the aggregator's, on a thread of its own, so that the
 * times it takes are not held up by batches. The functions are for the thread that starts it. */
#ifndef GP_PROTO_PROBER_H
#define GP_PROTO_PROBER_H

#include "proto/clock_sample.h"
#include "proto/connection.h"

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
