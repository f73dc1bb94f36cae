/* A further aggregator's line to the run's first. Through it, it stands in for its agents, so that
 * the run ends when all have left, and it probes the first's clock. It stores those samples as a
 * source of its own, by which readers put its agents on the run's clock. */
#ifndef GP_COLLECT_UPLINK_H
#define GP_COLLECT_UPLINK_H

#include "aggregator/collect/herald.h"
#include "aggregator/collect/roster.h"
#include "aggregator/collect/tenure.h"
#include "proto/prober.h"

/* Set the first four, which it borrows; zero the rest. */
struct gp_uplink {
    const struct gp_tenure *tenure;
    const struct gp_roster *roster;
    struct gp_herald *herald; /* stalls go up the line, and news of them comes down */
    uint64_t clock_name;

    /* For the collector to read. */
    void *socket;
    struct gp_origin origin;
    bool dismissed; /* the first has seen that none of our agents is at work */
    bool last;      /* and that none is anywhere */
    bool orphaned;  /* it has closed the run, or has long been silent */

    struct gp_address address;
    struct gp_prober *prober;
    gp_bytes samples;
    uint64_t source, instance;
    int64_t told_origin_ns, connected_ns, heard_ns, spoke_ns, stored_ns;
    size_t tries;
    bool said_idle, told_unreached;
};

/* Takes what has come, and reports if that is due. Never waits. */
void gp_uplink_tend(struct gp_uplink *uplink);
void gp_uplink_close(struct gp_uplink *uplink);

#endif
