#include "proto/wire.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

enum {
    MAX_CONNECTIONS = 1 << 18
};

bool gp_wire_check_address(const char *text, struct gp_error *err)
{
    const char *colon = strchr(text, ':');
    if (!colon || colon == text || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")] ||
        strtoul(colon + 1, NULL, 10) > UINT16_MAX)
        return gp_misuse(err, "'%s' is not HOST:PORT, with a name or an IPv4 address", text);
    return true;
}

static bool resolve_folder(const char *folder, struct gp_address *out, struct gp_error *err)
{
    struct sockaddr_un unix_address = {.sun_family = AF_UNIX};
    if (snprintf(unix_address.sun_path, sizeof unix_address.sun_path, "%s/" GP_WIRE_CLOCK_SOCKET,
                 folder) >= (int)sizeof unix_address.sun_path)
        return gp_fail(err, "%s is too long a path for a socket", folder);
    *out = (struct gp_address){.local = true, .datagram_size = sizeof unix_address};
    memcpy(&out->datagram, &unix_address, sizeof unix_address);
    snprintf(out->endpoint, sizeof out->endpoint, "ipc://%s/" GP_WIRE_DATA_SOCKET, folder);
    return true;
}

bool gp_wire_resolve(const char *text, struct gp_address *out, struct gp_error *err)
{
    if (text[0] == '/')
        return resolve_folder(text, out, err);
    if (!gp_wire_check_address(text, err))
        return false;
    const char *port = strchr(text, ':') + 1;
    char *host = gp_format("%.*s", (int)(port - 1 - text), text);
    struct addrinfo *found, hints = {.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
    int failure = getaddrinfo(host, port, &hints, &found);
    if (failure) {
        gp_fail(err, "cannot look up %s: %s", host, gai_strerror(failure));
    } else {
        const struct sockaddr_in *inet = (const struct sockaddr_in *)found->ai_addr;
        char numeric[INET_ADDRSTRLEN];
        *out = (struct gp_address){.datagram_size = found->ai_addrlen};
        memcpy(&out->datagram, inet, found->ai_addrlen);
        snprintf(out->endpoint, sizeof out->endpoint, "tcp://%s:%d",
                 inet_ntop(AF_INET, &inet->sin_addr, numeric, sizeof numeric),
                 ntohs(inet->sin_port));
        freeaddrinfo(found);
    }
    free(host);
    return !failure;
}

void gp_wire_remove_sockets(const char *folder)
{
    const char *names[] = {GP_WIRE_DATA_SOCKET, GP_WIRE_CLOCK_SOCKET};
    for (size_t i = 0; i < GP_COUNT(names); i++) {
        char *path = gp_format("%s/%s", folder, names[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
            unlink(path);
        free(path);
    }
    rmdir(folder);
}

size_t gp_wire_count_connections(void)
{
    struct rlimit files = {.rlim_max = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t descriptors =
        GP_MIN(files.rlim_max, (rlim_t)MAX_CONNECTIONS + GP_WIRE_SPARE_DESCRIPTORS);
    return descriptors - GP_MIN(GP_WIRE_SPARE_DESCRIPTORS, descriptors / 2);
}

void *gp_wire_socket(void *context, int type)
{
    void *socket = zmq_socket(context, type);
    if (socket) {
        zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){GP_WIRE_MAX_MESSAGE_BYTES},
                       sizeof(int64_t));
    }
    return socket;
}

bool gp_wire_send(void *socket, const ProtobufCMessage *message)
{
    zmq_msg_t part;
    if (zmq_msg_init_size(&part, protobuf_c_message_get_packed_size(message)) != 0)
        return false;
    protobuf_c_message_pack(message, zmq_msg_data(&part));
    bool sent = zmq_msg_send(&part, socket, ZMQ_DONTWAIT) >= 0;
    zmq_msg_close(&part);
    return sent;
}

void *gp_wire_receive(void *socket, const ProtobufCMessageDescriptor *type, int *fd)
{
    zmq_msg_t part;
    void *message = NULL;
    zmq_msg_init(&part);
    if (zmq_msg_recv(&part, socket, ZMQ_DONTWAIT) >= 0) {
        if (fd)
            *fd = zmq_msg_get(&part, ZMQ_SRCFD);
        message = gp_message_unpack(type, zmq_msg_data(&part), zmq_msg_size(&part));
        while (zmq_msg_more(&part) && zmq_msg_recv(&part, socket, ZMQ_DONTWAIT) >= 0)
            continue; /* further parts would be taken for messages */
    }
    zmq_msg_close(&part);
    return message;
}

ProtobufCBinaryData gp_wire_text(const char *text)
{
    return gp_wire_bytes(text, text ? strlen(text) : 0);
}
