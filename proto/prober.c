#include "proto/prober.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/time.h>
#include <unistd.h>
#include <zmq.h>

#include "proto/clock.h"
#include "proto/hash.h"

/* The first trips of a burst wake both ends up; the later ones are fast. */
enum {
    BURST = 16,
    TIMEOUT_MS = 100,
    BURSTS_BETWEEN_DATAGRAM_TRIES = 40,
};

/* Bursts begin close together, so that a short job has enough of them. */
#define FIRST_PERIOD_NS (20 * GP_MS)
#define FINAL_PERIOD_NS (250 * GP_MS)

/* A burst takes the aggregator about a tenth of this, and bursts that meet slow each other. */
#define PERIOD_FOR_EACH_NS GP_MS
#define LONGEST_PERIOD_NS (2 * GP_SECOND)

#define SLOW_TRIP_NS (25 * GP_US)

struct gp_prober {
    void *context;
    struct gp_address address;
    struct gp_key key;
    _Atomic int64_t least_period_ns;
    pthread_t thread;
    int wake;
    int samples[2]; /* a pipe */
    atomic_bool stopping;

    /* The thread's own. */
    int datagrams;
    void *stream;
    uint64_t nonce;
};

/* A way to the aggregator and back. */
struct route {
    bool (*send)(struct gp_prober *, const struct gp_probe *);
    bool (*receive)(struct gp_prober *, struct gp_probe *); /* false once TIMEOUT_MS has passed */
};

static bool send_datagram(struct gp_prober *prober, const struct gp_probe *probe)
{
    return sendto(prober->datagrams, probe, sizeof *probe, MSG_DONTWAIT,
                  (struct sockaddr *)&prober->address.datagram, prober->address.datagram_size) > 0;
}

static bool receive_datagram(struct gp_prober *prober, struct gp_probe *probe)
{
    return recv(prober->datagrams, probe, sizeof *probe, 0) >= 0;
}

static bool send_on_stream(struct gp_prober *prober, const struct gp_probe *probe)
{
    if (!prober->stream)
        prober->stream = gp_connection_open(prober->context, &prober->address, &prober->key);
    Gp__Request request = GP__REQUEST__INIT;
    request.probe = gp_wire_bytes(probe, sizeof *probe);
    return prober->stream && gp_wire_send(prober->stream, &request.base);
}

static bool receive_on_stream(struct gp_prober *prober, struct gp_probe *probe)
{
    if (zmq_poll(&(zmq_pollitem_t){.socket = prober->stream, .events = ZMQ_POLLIN}, 1,
                 TIMEOUT_MS) <= 0)
        return false;
    Gp__Reply *reply = gp_wire_receive(prober->stream, &gp__reply__descriptor, NULL);
    if (reply && reply->probe.len == sizeof *probe)
        memcpy(probe, reply->probe.data, sizeof *probe);
    gp_message_free(reply);
    return true;
}

static const struct route by_datagram = {send_datagram, receive_datagram};
static const struct route by_stream = {send_on_stream, receive_on_stream};

/* A probe cannot arrive before it leaves, so each direction bounds the offset from one side. */
static bool round_trip(struct gp_prober *prober, const struct route *route,
                       struct gp_clock_sample *sample)
{
    struct gp_probe probe = {.nonce = ++prober->nonce};
    gp_key_sign(&prober->key, &probe);
    int64_t sent_ns = gp_clock_now();
    if (!route->send(prober, &probe))
        return false;
    while (route->receive(prober, &probe)) {
        int64_t back_ns = gp_clock_now();
        if (probe.nonce == prober->nonce && probe.reference &&
            gp_key_verify(&prober->key, &probe)) {
            *sample = (struct gp_clock_sample){sent_ns, sent_ns - probe.received_ns, back_ns,
                                               back_ns - probe.answered_ns, probe.reference};
            return true;
        }
        if (back_ns - sent_ns > TIMEOUT_MS * GP_MS)
            break;
    }
    return false;
}

/* Waking a thread on another processor can take 20 us in a virtual machine, and on a busy one the
 * scheduler leaves both ends where they are. The next processor may be the aggregator's. */
static void try_next_processor(void)
{
    cpu_set_t allowed, next;
    int cpu = sched_getcpu();
    if (cpu < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    CPU_ZERO(&next);
    CPU_SET(cpu, &next);
    sched_setaffinity(0, sizeof next, &next);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static bool burst(struct gp_prober *prober, const struct route *route)
{
    struct gp_clock_sample best, next;
    if (!round_trip(prober, route, &best))
        return false;
    for (int i = 1; i < BURST && !prober->stopping && round_trip(prober, route, &next); i++) {
        if (next.low_ns > best.low_ns) {
            best.low_ns = next.low_ns;
            best.low_at_ns = next.low_at_ns;
        }
        if (next.high_ns < best.high_ns) {
            best.high_ns = next.high_ns;
            best.high_at_ns = next.high_at_ns;
        }
    }
    if (prober->address.local && best.high_ns - best.low_ns > SLOW_TRIP_NS)
        try_next_processor();
    return write(prober->samples[1], &best, sizeof best) > 0;
}

static void *probe_regularly(void *argument)
{
    struct gp_prober *prober = argument;
    int64_t started_ns = gp_clock_now();
    for (int until_datagrams = 0; !prober->stopping;) {
        if (until_datagrams > 0 || !burst(prober, &by_datagram)) {
            /* If this way works, it is UDP that is blocked and not the aggregator that is busy. */
            if (until_datagrams > 0)
                until_datagrams--;
            if (!prober->stopping && burst(prober, &by_stream) && until_datagrams == 0)
                until_datagrams = burst(prober, &by_datagram) ? 0 : BURSTS_BETWEEN_DATAGRAM_TRIES;
        }
        int64_t period_ns =
            GP_MIN(FIRST_PERIOD_NS + (gp_clock_now() - started_ns) / 16, FINAL_PERIOD_NS);
        /* Agents start together, so each waits for a share of the period that is its own. */
        double share = 0.5 + (double)(gp_hash_add(0, prober->nonce) % 1024) / 1024;
        period_ns = GP_MAX(period_ns, (int64_t)(share * (double)prober->least_period_ns));
        eventfd_t ignored;
        poll(&(struct pollfd){.fd = prober->wake, .events = POLLIN}, 1, (int)(period_ns / GP_MS));
        eventfd_read(prober->wake, &ignored);
    }
    if (prober->stream)
        zmq_close(prober->stream);
    return NULL;
}

static int open_datagrams(const struct gp_address *address)
{
    /* Not connected: a host with several addresses may answer from another one. */
    sa_family_t family = address->datagram.ss_family;
    int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = TIMEOUT_MS * 1000L},
               sizeof(struct timeval));
    /* A Unix socket needs a name to be answered; this has the kernel choose one. */
    if (address->local && bind(fd, &(struct sockaddr){.sa_family = family}, sizeof family) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static void release(struct gp_prober *prober)
{
    const int fds[] = {prober->wake, prober->datagrams, prober->samples[0], prober->samples[1]};
    for (size_t i = 0; i < GP_COUNT(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(prober);
}

struct gp_prober *gp_prober_start(void *context, const struct gp_address *address,
                                  const struct gp_key *key)
{
    struct gp_prober *prober = gp_alloc(1, sizeof *prober);
    *prober = (struct gp_prober){
        .context = context,
        .address = *address,
        .key = *key,
        .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .samples = {-1, -1},
        .datagrams = open_datagrams(address),
        .nonce = gp_key_random_id(),
    };
    if (prober->wake >= 0 && pipe2(prober->samples, O_CLOEXEC | O_NONBLOCK) == 0 &&
        pthread_create(&prober->thread, NULL, probe_regularly, prober) == 0)
        return prober;
    release(prober);
    return NULL;
}

void gp_prober_stop(struct gp_prober *prober)
{
    if (!prober)
        return;
    prober->stopping = true;
    gp_prober_hurry(prober);
    pthread_join(prober->thread, NULL);
    release(prober);
}

void gp_prober_pace(struct gp_prober *prober, uint32_t crowd)
{
    prober->least_period_ns = GP_MIN(crowd * PERIOD_FOR_EACH_NS, LONGEST_PERIOD_NS);
}

void gp_prober_hurry(struct gp_prober *prober)
{
    eventfd_write(prober->wake, 1);
}

bool gp_prober_take(struct gp_prober *prober, struct gp_clock_sample *sample)
{
    return read(prober->samples[0], sample, sizeof *sample) == sizeof *sample;
}
