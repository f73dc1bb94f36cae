/* The clocks of a run's further aggregators. Each probes the first, and stores the samples as a
 * source. Its own agents probe it, and so reach the run's clock in two hops. See docs/clocks.md. */
#ifndef GP_TIMELINE_RELAYS_H
#define GP_TIMELINE_RELAYS_H

#include "aggregator/timeline/run.h"

typedef GP_ARRAY(struct gp_source) gp_relays;

/* Takes those sources out of the run. */
gp_relays gp_relays_take(struct gp_run *run);
void gp_relays_free(gp_relays *relays);

/* If the probes are against a relay whose clock is fitted, adds what they say of the run's clock to
 * `lows` and `highs`, each widened by the relay's error. */
bool gp_relays_convert(const gp_relays *relays, const struct gp_probes *probes, gp_offsets *lows,
                       gp_offsets *highs);

#endif
