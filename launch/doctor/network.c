/* The way to the aggregator, tried with the agent's own sender and prober. */
#include <zmq.h>

#include "agent/sender.h"
#include "launch/doctor/checks.h"
#include "proto/clock.h"
#include "proto/prober.h"

#define REACH_NS (3 * GP_SECOND)
#define REACH_EACH_ADDRESS_NS (500 * GP_MS)
#define PROBE_NS GP_SECOND

static bool reach(struct gp_sender *sender)
{
    int64_t deadline_ns = gp_clock_now() + REACH_NS +
                          (int64_t)sender->contact.addresses.count * REACH_EACH_ADDRESS_NS;
    for (; !sender->reached && gp_clock_now() < deadline_ns; gp_clock_sleep(2 * GP_MS))
        gp_sender_pump(sender, false);
    return sender->reached;
}

/* How closely one burst places this host's clock, or -1. Without a ZeroMQ context, a prober has
 * only datagrams to try. */
static int64_t probe(void *context, const struct gp_sender *sender)
{
    struct gp_prober *prober = gp_prober_start(context, &sender->address, &sender->contact.key);
    struct gp_clock_sample sample;
    int64_t error_ns = -1;
    for (int64_t deadline_ns = gp_clock_now() + PROBE_NS;
         prober && error_ns < 0 && gp_clock_now() < deadline_ns; gp_clock_sleep(2 * GP_MS))
        if (gp_prober_take(prober, &sample))
            error_ns = GP_MAX(0, (sample.high_ns - sample.low_ns) / 2);
    gp_prober_stop(prober);
    return error_ns;
}

static void check_clock(gp_bytes *findings, const struct gp_sender *sender)
{
    int64_t error_ns = probe(NULL, sender);
    if (error_ns >= 0)
        gp_find_duration(findings, GP_TOPIC_CLOCKS, GP_FINE,
                         sender->address.local ? "probes place them to within"
                                               : "UDP probes place them to within",
                         error_ns);
    else if ((error_ns = probe(sender->context, sender)) >= 0)
        gp_find_duration(findings, GP_TOPIC_CLOCKS, GP_LIMITED,
                         "UDP to the aggregator's port is blocked; open it for closer clocks. "
                         "Probes over TCP place them to within",
                         error_ns);
    else
        gp_find(findings, GP_TOPIC_CLOCKS, GP_LIMITED,
                "no probe was answered in time, so waits would be only as good as the wall clock");
}

void gp_check_aggregator(gp_bytes *findings, struct gp_contact contact)
{
    struct gp_sender sender;
    void *context = zmq_ctx_new();
    gp_sender_init(&sender, context, 0, 0); /* agent 0 is answered, but not counted */
    gp_sender_connect(&sender, contact);
    if (reach(&sender)) {
        gp_find(findings, GP_TOPIC_AGGREGATOR, GP_FINE, "reached %s",
                sender.address.local ? "through a Unix socket" : "over TCP, and it took the key");
        check_clock(findings, &sender);
    } else if (sender.failure.text[0]) {
        gp_find(findings, GP_TOPIC_AGGREGATOR, GP_BROKEN, "%s", sender.failure.text);
    } else {
        gp_find(findings, GP_TOPIC_AGGREGATOR, GP_BROKEN,
                "no answer from %s%s. Check the key, and that a firewall lets TCP through; to use "
                "a fixed port, start `gpuprof collect --listen` and give --aggregator",
                contact.addresses.items[0],
                contact.addresses.count > 1 ? " or its host's other addresses" : "");
    }
    gp_sender_close(&sender);
    zmq_ctx_term(context);
}
