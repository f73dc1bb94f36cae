#include "proto/connection.h"

#include <zmq.h>

static bool set_key(void *socket, int option, const uint8_t *key)
{
    return zmq_setsockopt(socket, option, key, GP_KEY_BYTES) == 0;
}

void *gp_connection_open(void *context, const struct gp_address *address, const struct gp_key *key)
{
    void *socket = gp_wire_socket(context, ZMQ_DEALER);
    if (!socket)
        return NULL;
    bool secured = set_key(socket, ZMQ_CURVE_SERVERKEY, key->server.public_key) &&
                   set_key(socket, ZMQ_CURVE_PUBLICKEY, key->client.public_key) &&
                   set_key(socket, ZMQ_CURVE_SECRETKEY, key->client.secret_key);
    if (secured && zmq_connect(socket, address->endpoint) == 0)
        return socket;
    zmq_close(socket);
    return NULL;
}
