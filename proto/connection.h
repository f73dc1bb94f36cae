/* The calling end of a ZeroMQ connection to the aggregator. */
#ifndef GP_PROTO_CONNECTION_H
#define GP_PROTO_CONNECTION_H

#include "proto/key.h"
#include "proto/wire.h"

/* Where an aggregator may be found. */
struct gp_contact {
    gp_strings addresses; /* any one may be the way there */
    struct gp_key key;
};

/* A DEALER that connects in the background, under CURVE. NULL on failure. */
void *gp_connection_open(void *context, const struct gp_address *address, const struct gp_key *key);

#endif
