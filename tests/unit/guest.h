/* A ring that a test writes to by hand, the agent's feed of it, and what a reader makes of that. */
#ifndef GP_TESTS_GUEST_H
#define GP_TESTS_GUEST_H

#include "agent/feed.h"
#include "aggregator/timeline/source.h"

struct guest {
    int file;
    size_t lane_bytes;
    struct gp_ring *ring;
    struct gp_job job;
    struct gp_ledger ledger;
    struct gp_spool spool;
    struct gp_outbox *outbox;
    struct gp_feed *feed; /* NULL if the drainer refused the ring */
    gp_bytes frames;      /* all that its drainers have delivered */
};

/* The guest is all zeroes, but for its job. */
void guest_open(struct guest *guest, size_t lane_bytes);

/* As the tracer does, these count a record that does not fit, and not a definition. */
void guest_push(struct guest *guest, enum gp_lane_id id, const void *record, size_t size);
bool guest_define(struct guest *guest, struct gp_ring_definition head, const void *payload);

/* The drainer delivers the frames that it has made, and dies. Another takes over. */
void guest_hand_over(struct guest *guest);

/* The process exits, and the guest is freed. The caller frees the source. */
struct gp_source guest_close(struct guest *guest);

#endif
