/* Bounds what connections can cost. ZeroMQ accepts any number, lets each fill a buffer before it
 * has shown the key, and gathers a message of many parts without end. The listener's thread owns a
 * doorman. */
#ifndef GP_COLLECT_DOORMAN_H
#define GP_COLLECT_DOORMAN_H

#include "proto/array.h"
#include "proto/map.h"

/* All zeroes to begin with. A connection is a stranger until a request has come through it, and
 * then a member. */
struct gp_doorman {
    void *router, *events;
    struct gp_map strangers;    /* descriptors, the oldest first */
    GP_ARRAY(uint64_t) members; /* by descriptor: the bytes up to its last request; 0 for none */
    size_t member_count, next_weighed;
    size_t max_connections;
    bool was_crowded; /* it has closed some for want of descriptors */
    int64_t weighed_ns;
    unsigned told; /* a bit for each limit that the log has named */
};

/* Call it before the router is bound. On failure errno says why. */
GP_NODISCARD bool gp_doorman_start(struct gp_doorman *doorman, void *context, void *router);
void gp_doorman_stop(struct gp_doorman *doorman); /* before the router is closed */

/* Notes who has come and gone, and closes connections while a limit is passed. A real agent then
 * connects again. Returns how many milliseconds may pass before the next call. */
int gp_doorman_patrol(struct gp_doorman *doorman);

/* A request has come through this descriptor. */
void gp_doorman_vouch(struct gp_doorman *doorman, int fd);

#endif
