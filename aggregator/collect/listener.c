#include "aggregator/collect/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <zmq.h>

#include "proto/file.h"

enum {
    BACKLOG = 4096,
    LINGER_MS = 500, /* for the last farewell to leave */
    MAX_SOCKET_FOLDER = 70,
    MAX_QUEUED_REQUESTS = 8, /* for each connection; TCP holds back the rest */
    HANDSHAKES_PER_TURN = 256,
};

static bool zmq_failed(struct gp_error *err, const char *what)
{
    return gp_fail(err, "cannot %s: %s", what, zmq_strerror(errno));
}

/* CURVE alone admits any client that knows the server's public key. The gate (ZeroMQ RFC 27) admits
 * only the one whose key is derived from the run's secret. */
static bool require_key(struct gp_listener *listener, struct gp_error *err)
{
    listener->gate = gp_wire_socket(listener->context, ZMQ_REP);
    if (!listener->gate || zmq_bind(listener->gate, "inproc://zeromq.zap.01") != 0 ||
        zmq_setsockopt(listener->router, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) != 0 ||
        zmq_setsockopt(listener->router, ZMQ_CURVE_SECRETKEY, listener->key->server.secret_key,
                       GP_KEY_BYTES) != 0)
        return zmq_failed(err, "use ZeroMQ's CURVE security");
    return true;
}

/* Answers one client. False if none was waiting. */
static bool guard_gate(const struct gp_listener *listener)
{
    enum {
        REQUEST_ID = 1,
        CLIENT_KEY = 6
    };
    uint8_t id[64], part[64];
    size_t id_size = 0;
    bool admitted = false;
    for (int index = 0, more = 1; more; index++) {
        int size = zmq_recv(listener->gate, part, sizeof part, ZMQ_DONTWAIT);
        if (size < 0)
            return false;
        if (index == REQUEST_ID)
            memcpy(id, part, id_size = GP_MIN((size_t)size, sizeof id));
        if (index == CLIENT_KEY)
            admitted = size == GP_KEY_BYTES &&
                       memcmp(part, listener->key->client.public_key, GP_KEY_BYTES) == 0;
        zmq_getsockopt(listener->gate, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
    }
    zmq_send(listener->gate, "1.0", 3, ZMQ_SNDMORE);
    zmq_send(listener->gate, id, id_size, ZMQ_SNDMORE);
    zmq_send(listener->gate, admitted ? "200" : "400", 3, ZMQ_SNDMORE);
    for (int empty = 3; empty > 0; empty--) /* status text, user, metadata */
        zmq_send(listener->gate, "", 0, empty > 1 ? ZMQ_SNDMORE : 0);
    return true;
}

static void publish(struct gp_listener *listener, struct in_addr host, int port)
{
    char text[INET_ADDRSTRLEN];
    gp_strings_add(&listener->published, "%s:%d", inet_ntop(AF_INET, &host, text, sizeof text),
                   port);
}

/* A host's name often resolves to loopback, so agents get its addresses. They get loopback only if
 * there is no other: on their own host it would lead somewhere else. */
static void publish_interfaces(struct gp_listener *listener, int port)
{
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && one->ifa_flags & IFF_UP &&
            !(one->ifa_flags & IFF_LOOPBACK))
            publish(listener, ((const struct sockaddr_in *)one->ifa_addr)->sin_addr, port);
    freeifaddrs(all);
    if (!listener->published.count)
        publish(listener, (struct in_addr){htonl(INADDR_LOOPBACK)}, port);
}

static bool listen_on_network(struct gp_listener *listener, const char *address,
                              struct gp_error *err)
{
    char *endpoint = listener->address.endpoint;
    if (!gp_wire_check_address(address, err) || !gp_wire_resolve(address, &listener->address, err))
        return false;
    if (zmq_bind(listener->router, endpoint) != 0)
        return gp_fail(err, "cannot listen on %s: %s", address, zmq_strerror(errno));
    zmq_getsockopt(listener->router, ZMQ_LAST_ENDPOINT, endpoint,
                   &(size_t){sizeof listener->address.endpoint});
    int port = (int)strtol(strrchr(endpoint, ':') + 1, NULL, 10);
    struct sockaddr_in *inet = (struct sockaddr_in *)&listener->address.datagram;
    inet->sin_port = htons((uint16_t)port);
    if (inet->sin_addr.s_addr == htonl(INADDR_ANY))
        publish_interfaces(listener, port);
    else
        publish(listener, inet->sin_addr, port);
    return true;
}

static bool listen_in_private(struct gp_listener *listener, struct gp_error *err)
{
    const char *parent = gp_file_borrow_temporary_folder();
    char *folder =
        gp_format("%s/gpuprof-XXXXXX", strlen(parent) > MAX_SOCKET_FOLDER ? "/tmp" : parent);
    if (!mkdtemp(folder)) {
        gp_fail(err, "cannot make the folder %s: %s", folder, strerror(errno));
        free(folder);
        return false;
    }
    listener->private_folder = folder;
    gp_strings_add(&listener->published, "%s", folder);
    return gp_wire_resolve(folder, &listener->address, err) &&
           (zmq_bind(listener->router, listener->address.endpoint) == 0 ||
            zmq_failed(err, "listen on a Unix socket"));
}

bool gp_listener_open(struct gp_listener *listener, const char *address, const struct gp_key *key,
                      struct gp_error *err)
{
    listener->key = key;
    listener->context = zmq_ctx_new();
    listener->router = gp_wire_socket(listener->context, ZMQ_ROUTER);
    if (!listener->router)
        return zmq_failed(err, "make a ZeroMQ socket");
    zmq_setsockopt(listener->router, ZMQ_BACKLOG, &(int){BACKLOG}, sizeof(int));
    zmq_setsockopt(listener->router, ZMQ_LINGER, &(int){LINGER_MS}, sizeof(int));
    zmq_setsockopt(listener->router, ZMQ_RCVHWM, &(int){MAX_QUEUED_REQUESTS}, sizeof(int));
    if (!gp_doorman_start(&listener->doorman, listener->context, listener->router))
        return zmq_failed(err, "watch a ZeroMQ socket");
    return require_key(listener, err) &&
           (address ? listen_on_network(listener, address, err) : listen_in_private(listener, err));
}

void gp_listener_close(struct gp_listener *listener)
{
    if (listener->private_folder)
        gp_wire_remove_sockets(listener->private_folder);
    gp_doorman_stop(&listener->doorman);
    if (listener->router)
        zmq_close(listener->router);
    if (listener->gate)
        zmq_close(listener->gate);
    if (listener->context)
        zmq_ctx_term(listener->context);
    free(listener->private_folder);
    gp_strings_free(&listener->published);
}

void gp_listener_wait(struct gp_listener *listener, void *other, int timeout_ms)
{
    zmq_pollitem_t items[] = {{.socket = listener->router, .events = ZMQ_POLLIN},
                              {.socket = listener->gate, .events = ZMQ_POLLIN},
                              {.socket = listener->doorman.events, .events = ZMQ_POLLIN},
                              {.socket = other, .events = ZMQ_POLLIN}};
    int patrol_ms = gp_doorman_patrol(&listener->doorman);
    if (zmq_poll(items, (int)GP_COUNT(items) - !other, GP_MIN(timeout_ms, patrol_ms)) > 0 &&
        items[1].revents)
        for (int turn = 0; turn < HANDSHAKES_PER_TURN && guard_gate(listener); turn++)
            continue;
}

Gp__Request *gp_listener_receive(struct gp_listener *listener, struct gp_peer *peer)
{
    int size = zmq_recv(listener->router, peer->id, sizeof peer->id, ZMQ_DONTWAIT), fd = -1;
    if (size < 0)
        return NULL;
    peer->size = GP_MIN((size_t)size, sizeof peer->id);
    Gp__Request *request = gp_wire_receive(listener->router, &gp__request__descriptor, &fd);
    gp_doorman_vouch(&listener->doorman, fd);
    return request;
}

void gp_listener_reply(struct gp_listener *listener, const struct gp_peer *peer,
                       const Gp__Reply *reply)
{
    /* If it is lost, the agent asks again. */
    if (zmq_send(listener->router, peer->id, peer->size, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0)
        gp_wire_send(listener->router, &reply->base);
}
