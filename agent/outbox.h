/* The frames of one source that the aggregator has not yet acknowledged.
 *
 * They wait in memory. When that grows large they move to a spool, which is a run folder on local
 * disk, and the spool is the queue until all of it has been acknowledged. What the disk then
 * refuses follows it in memory. One thread owns this. */
#ifndef GP_AGENT_OUTBOX_H
#define GP_AGENT_OUTBOX_H

#include "proto/array.h"

struct gp_spool {
    char *folder;            /* made when first needed, and removed when empty */
    size_t limit_bytes;      /* for each source */
    struct gp_error failure; /* the latest; empty if there was none */
};

struct gp_outbox;

/* The spool must outlive the outbox. */
struct gp_outbox *gp_outbox_new(uint64_t source, struct gp_spool *spool);
void gp_outbox_free(struct gp_outbox *outbox); /* leaves a spool file as it is */

uint64_t gp_outbox_source(const struct gp_outbox *outbox);
uint64_t gp_outbox_first_held(const struct gp_outbox *outbox); /* a sequence number */
uint64_t gp_outbox_next_sequence(const struct gp_outbox *outbox);
size_t gp_outbox_waiting_bytes(const struct gp_outbox *outbox); /* sent or not */
size_t gp_outbox_in_flight_bytes(const struct gp_outbox *outbox);

/* Numbers the frames of an empty outbox from here on. */
void gp_outbox_start_at(struct gp_outbox *outbox, uint64_t sequence);

/* Adds one frame, or returns false if there is no room. Essential frames may pass the limits. */
bool gp_outbox_add(struct gp_outbox *outbox, const gp_bytes *frame, bool essential);

/* Puts unsent frames in `out` and counts them as sent: as many as fit in `room`, or a larger one
 * alone if `at_least_one`. */
void gp_outbox_take(struct gp_outbox *outbox, size_t room, bool at_least_one, gp_bytes *out);

/* Forgets the frames before this one. True if there were any. */
bool gp_outbox_acknowledge(struct gp_outbox *outbox, uint64_t next_sequence);

/* Counts all that is unacknowledged as unsent. */
void gp_outbox_rewind(struct gp_outbox *outbox);

/* Moves what is waiting to the spool. False if it could not. */
bool gp_outbox_spill(struct gp_outbox *outbox);

#endif
