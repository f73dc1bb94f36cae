#include "aggregator/collect/doorman.h"

#include <limits.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <zmq.h>

#include "proto/clock.h"
#include "proto/wire.h"

enum {
    MAX_STRANGERS = 1024,
    HANDSHAKE_MS = 10000,
    HANDSHAKE_BYTES = 4096,
    MAX_STRANGERS_BYTES = 32 << 20,
    MAX_MEMBER_BYTES = 8 << 20, /* since its last request; an agent has far less in flight */
    WEIGHING_MS = 10,
    WEIGHED_MEMBERS = 256, /* each time */
};

enum limit {
    CONNECTIONS,
    STRANGERS,
    STRANGERS_BYTES,
    MEMBER_BYTES,
};

static const char *const causes[] = {
    [CONNECTIONS] = "there are too many; see ulimit -Hn",
    [STRANGERS] = "too many have yet to show the key",
    [STRANGERS_BYTES] = "they send too much without showing the key",
    [MEMBER_BYTES] = "they send more than any agent would",
};

#define EVENTS "inproc://doorman"

bool gp_doorman_start(struct gp_doorman *doorman, void *context, void *router)
{
    doorman->max_connections = gp_wire_count_connections();
    doorman->router = router;
    doorman->events = gp_wire_socket(context, ZMQ_PAIR);
    /* A full queue of events would block ZeroMQ's own thread. */
    return doorman->events &&
           zmq_setsockopt(doorman->events, ZMQ_RCVHWM, &(int){0}, sizeof(int)) == 0 &&
           zmq_setsockopt(router, ZMQ_HANDSHAKE_IVL, &(int){HANDSHAKE_MS}, sizeof(int)) == 0 &&
           zmq_socket_monitor(router, EVENTS, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED) == 0 &&
           zmq_connect(doorman->events, EVENTS) == 0;
}

void gp_doorman_stop(struct gp_doorman *doorman)
{
    if (doorman->events) {
        zmq_socket_monitor(doorman->router, NULL, 0);
        zmq_close(doorman->events);
    }
    gp_map_clear(&doorman->strangers);
    free(doorman->members.items);
}

/* False if it was neither a stranger nor a member. */
static bool forget(struct gp_doorman *doorman, int fd)
{
    int *stranger = gp_map_find(&doorman->strangers, &fd, sizeof fd);
    if (stranger)
        gp_map_remove(&doorman->strangers, stranger);
    if ((size_t)fd >= doorman->members.count || !doorman->members.items[fd])
        return stranger != NULL;
    doorman->members.items[fd] = 0;
    doorman->member_count--;
    return true;
}

/* The descriptor is ZeroMQ's, which sees the connection end and closes it. */
static void turn_out(struct gp_doorman *doorman, int fd, enum limit limit)
{
    if (!(doorman->told & 1U << limit))
        gp_say("closing connections: %s", causes[limit]);
    doorman->told |= 1U << limit;
    shutdown(fd, SHUT_RDWR);
    forget(doorman, fd);
}

static void read_events(struct gp_doorman *doorman)
{
    struct __attribute__((packed)) {
        uint16_t kind;
        int32_t fd;
    } event;
    while (zmq_recv(doorman->events, &event, sizeof event, ZMQ_DONTWAIT) == sizeof event) {
        int fd = event.fd;
        zmq_recv(doorman->events, &event, 0, ZMQ_DONTWAIT); /* the address, which is ours */
        forget(doorman, fd);
        if (event.kind == ZMQ_EVENT_ACCEPTED)
            *(int *)gp_map_get(&doorman->strangers, &fd, sizeof fd, sizeof fd) = fd;
    }
}

/* The oldest strangers go, so that idle ones cannot keep an agent out. They go only once all events
 * are read, so that no descriptor is one that was closed long ago. */
static void count_heads(struct gp_doorman *doorman)
{
    read_events(doorman);
    for (size_t count; (count = gp_map_count(&doorman->strangers));) {
        bool crowded = count + doorman->member_count > doorman->max_connections;
        if (!crowded && count <= MAX_STRANGERS)
            return;
        doorman->was_crowded |= crowded;
        turn_out(doorman, *(int *)gp_map_first(&doorman->strangers),
                 crowded ? CONNECTIONS : STRANGERS);
    }
}

/* 0 for a Unix socket, which only its owner can reach. */
static uint64_t bytes_from(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received;
}

static void weigh_strangers(struct gp_doorman *doorman)
{
    uint64_t total = 0;
    for (int *stranger = gp_map_first(&doorman->strangers), *next; stranger; stranger = next) {
        uint64_t bytes = bytes_from(*stranger);
        next = gp_map_next(stranger);
        if (bytes > HANDSHAKE_BYTES && (total += bytes) > MAX_STRANGERS_BYTES)
            turn_out(doorman, *stranger, STRANGERS_BYTES);
    }
}

static void weigh_members(struct gp_doorman *doorman)
{
    for (size_t left = GP_MIN(doorman->members.count, WEIGHED_MEMBERS); left; left--) {
        int fd = (int)(doorman->next_weighed++ % doorman->members.count);
        uint64_t heard = doorman->members.items[fd];
        if (heard && bytes_from(fd) > heard + MAX_MEMBER_BYTES)
            turn_out(doorman, fd, MEMBER_BYTES);
    }
}

int gp_doorman_patrol(struct gp_doorman *doorman)
{
    count_heads(doorman);
    int64_t now_ns = gp_clock_now();
    if (now_ns - doorman->weighed_ns >= WEIGHING_MS * GP_MS) {
        doorman->weighed_ns = now_ns;
        weigh_strangers(doorman);
        weigh_members(doorman);
    }
    return gp_map_count(&doorman->strangers) ? WEIGHING_MS : INT_MAX;
}

void gp_doorman_vouch(struct gp_doorman *doorman, int fd)
{
    count_heads(doorman); /* its arrival, or its end, may still be in the queue */
    if (!forget(doorman, fd))
        return;
    while (doorman->members.count <= (size_t)fd)
        GP_PUSH(doorman->members) = 0;
    doorman->members.items[fd] = bytes_from(fd) + 1;
    doorman->member_count++;
}
