/* The aggregator's sockets, and who is let in. One thread owns a listener. */
#ifndef GP_COLLECT_LISTENER_H
#define GP_COLLECT_LISTENER_H

#include "aggregator/collect/doorman.h"
#include "proto/key.h"
#include "proto/wire.h"

/* All zeroes to begin with. Close it even if opening failed. */
struct gp_listener {
    void *context, *router, *gate;
    struct gp_doorman doorman;
    const struct gp_key *key;
    struct gp_address address;
    char *private_folder;
    gp_strings published; /* the addresses that agents may try */
};

/* Listens on HOST:PORT, where port 0 is any free one; or, given NULL, in a new private folder. */
GP_NODISCARD bool gp_listener_open(struct gp_listener *listener, const char *address,
                                   const struct gp_key *key, struct gp_error *err);
void gp_listener_close(struct gp_listener *listener);

/* Waits for requests, a message on the other socket unless that is NULL, or a signal. */
void gp_listener_wait(struct gp_listener *listener, void *other, int timeout_ms);

/* Whom to answer. */
struct gp_peer {
    uint8_t id[256];
    size_t size;
};

/* NULL if none is waiting, or if the next was malformed. Release it with gp_message_free(). */
Gp__Request *gp_listener_receive(struct gp_listener *listener, struct gp_peer *peer);
void gp_listener_reply(struct gp_listener *listener, const struct gp_peer *peer,
                       const Gp__Reply *reply);

#endif
