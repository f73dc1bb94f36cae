/* What both ends of the connection share: addresses, and protobuf messages over ZeroMQ.
 *
 * An address is HOST:PORT, for TCP and for UDP probes, or the absolute path of a private folder,
 * which holds a Unix socket for each. Either way, messages go under CURVE and probes are signed. */
#ifndef GP_PROTO_WIRE_H
#define GP_PROTO_WIRE_H

#include <sys/socket.h>

#include "proto/frame.h"
#include "proto/gpuprof.pb-c.h"

enum {
    GP_WIRE_WINDOW_BYTES = 256 << 10, /* unacknowledged, for an agent */
    GP_WIRE_MAX_MESSAGE_BYTES = GP_FRAME_MAX_PAYLOAD_BYTES + 4096,
    GP_WIRE_CONNECTIONS_OF_AN_AGENT = 2, /* the second is for probes, where UDP is blocked */
    GP_WIRE_SPARE_DESCRIPTORS = 64,      /* for an aggregator's files */
};

#define GP_WIRE_DATA_SOCKET "data"
#define GP_WIRE_CLOCK_SOCKET "clock"

struct gp_address {
    bool local;
    char endpoint[128]; /* ZeroMQ's */
    struct sockaddr_storage datagram;
    socklen_t datagram_size;
};

/* Checks the form of HOST:PORT, without looking the host up. */
GP_NODISCARD bool gp_wire_check_address(const char *text, struct gp_error *err);
GP_NODISCARD bool gp_wire_resolve(const char *text, struct gp_address *out, struct gp_error *err);

/* Removes a private folder, with its two sockets. */
void gp_wire_remove_sockets(const char *folder);

/* How many an aggregator can hold, once it has raised its limit on open files. */
size_t gp_wire_count_connections(void);

/* A socket that neither lingers nor takes oversize messages. NULL on failure. */
void *gp_wire_socket(void *context, int type);

/* Neither waits. The second returns NULL if nothing came, or nothing well-formed; release its
 * result with gp_message_free(). It gives the connection's descriptor, if asked and if anything
 * came. */
bool gp_wire_send(void *socket, const ProtobufCMessage *message);
void *gp_wire_receive(void *socket, const ProtobufCMessageDescriptor *type, int *fd);

static inline ProtobufCBinaryData gp_wire_bytes(const void *data, size_t size)
{
    return (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
}

ProtobufCBinaryData gp_wire_text(const char *text); /* accepts NULL */

#endif
