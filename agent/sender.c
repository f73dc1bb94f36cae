#include "agent/sender.h"

#include <zmq.h>

#include "proto/clock.h"
#include "proto/text.h"

#define HEARTBEAT_NS GP_SECOND
#define FIRST_TIMEOUT_NS (400 * GP_MS) /* for each address; it doubles with each round of them */
#define TIMEOUT_NS (5 * GP_SECOND)
#define ANSWER_NS (200 * GP_MS)

void gp_sender_init(struct gp_sender *sender, void *context, uint64_t agent,
                    uint32_t expected_agents)
{
    *sender =
        (struct gp_sender){.context = context, .agent = agent, .expected_agents = expected_agents};
}

static void disconnect(struct gp_sender *sender)
{
    if (sender->socket)
        zmq_close(sender->socket);
    sender->socket = NULL;
}

void gp_sender_close(struct gp_sender *sender)
{
    disconnect(sender);
    gp_strings_free(&sender->contact.addresses);
    gp_strings_free(&sender->notices);
    free(sender->outboxes.items);
}

static void rewind_all(struct gp_sender *sender)
{
    GP_EACH (outbox, sender->outboxes)
        gp_outbox_rewind(*outbox);
    sender->unanswered = 0;
}

/* A new socket, so that nothing stale is queued and memory stays bounded. */
static void reconnect(struct gp_sender *sender)
{
    const gp_strings *addresses = &sender->contact.addresses;
    disconnect(sender);
    if (sender->reached || gp_wire_resolve(addresses->items[sender->tries++ % addresses->count],
                                           &sender->address, &sender->failure))
        sender->socket =
            gp_connection_open(sender->context, &sender->address, &sender->contact.key);
    rewind_all(sender);
    sender->spoke_ns = 0;
    sender->said_goodbye = false;
    sender->waiting_since_ns = gp_clock_now();
}

void gp_sender_connect(struct gp_sender *sender, struct gp_contact contact)
{
    gp_strings_free(&sender->contact.addresses);
    sender->contact = contact;
    sender->reached = false;
    sender->tries = 0;
    reconnect(sender);
}

void gp_sender_add(struct gp_sender *sender, struct gp_outbox *outbox)
{
    GP_PUSH(sender->outboxes) = outbox;
}

void gp_sender_remove(struct gp_sender *sender, const struct gp_outbox *outbox)
{
    for (size_t i = 0; i < sender->outboxes.count; i++)
        if (sender->outboxes.items[i] == outbox)
            sender->outboxes.items[i] = sender->outboxes.items[--sender->outboxes.count];
}

void gp_sender_suspect_stall(struct gp_sender *sender)
{
    sender->stalled = true;
}

static size_t in_flight_bytes(const struct gp_sender *sender)
{
    size_t bytes = 0;
    GP_EACH (outbox, sender->outboxes)
        bytes += gp_outbox_in_flight_bytes(*outbox);
    return bytes;
}

static void take_reply(struct gp_sender *sender, const Gp__Reply *reply)
{
    if (sender->instance && reply->instance != sender->instance)
        rewind_all(sender); /* what was in flight died with the one before */
    sender->instance = reply->instance;
    if (reply->source)
        sender->refused = reply->refusal.len;
    bool advanced = false;
    GP_EACH (outbox, sender->outboxes)
        if (gp_outbox_source(*outbox) == reply->source)
            advanced = gp_outbox_acknowledge(*outbox, reply->next_sequence);
    if (advanced || !sender->reached)
        sender->progress_ns = gp_clock_now();
    /* An answered heartbeat must not hide a batch that was lost. */
    if (advanced || !sender->reached || !in_flight_bytes(sender))
        sender->waiting_since_ns = gp_clock_now();
    if (reply->refusal.len)
        gp_fail(&sender->failure, "the aggregator %.*s", (int)reply->refusal.len,
                reply->refusal.data);
    for (size_t i = 0; i < reply->n_notices; i++)
        GP_PUSH(sender->notices) =
            gp_text_clean_bytes(reply->notices[i].data, reply->notices[i].len);
    sender->reached = true;
    sender->crowd = reply->crowd;
    sender->origin_ns = reply->origin_ns;
    sender->dismissed |= reply->farewell;
    sender->last |= reply->last;
    sender->unanswered -= sender->unanswered > 0;
}

static void send_request(struct gp_sender *sender, Gp__Request request)
{
    request.agent = sender->agent;
    request.expected_agents = sender->expected_agents;
    request.stalled = sender->stalled;
    sender->stalled = false;
    gp_wire_send(sender->socket, &request.base); /* a failure shows as a timeout */
    sender->spoke_ns = gp_clock_now();
    sender->unanswered++;
}

static void send_frames(struct gp_sender *sender)
{
    gp_bytes frames = {0};
    size_t in_flight = in_flight_bytes(sender), count = sender->outboxes.count;
    sender->turn++; /* so that a busy source cannot starve the others */
    for (size_t i = 0; i < count && in_flight < GP_WIRE_WINDOW_BYTES; i++) {
        struct gp_outbox *outbox = sender->outboxes.items[(sender->turn + i) % count];
        gp_outbox_take(outbox, GP_WIRE_WINDOW_BYTES - in_flight, in_flight == 0, &frames);
        if (!frames.count)
            continue;
        Gp__Request request = GP__REQUEST__INIT;
        request.source = gp_outbox_source(outbox);
        request.first_held = gp_outbox_first_held(outbox);
        request.frames = gp_wire_bytes(frames.items, frames.count);
        send_request(sender, request);
        in_flight += frames.count;
    }
    free(frames.items);
}

/* With no other address to try, starting again would only add to a crowd's handshakes. */
static int64_t timeout_ns(const struct gp_sender *sender)
{
    if (sender->socket && sender->contact.addresses.count == 1)
        return TIMEOUT_NS;
    size_t rounds = (sender->tries - 1) / sender->contact.addresses.count;
    return sender->reached || rounds > 3 ? TIMEOUT_NS : FIRST_TIMEOUT_NS << rounds;
}

bool gp_sender_is_ignored(const struct gp_sender *sender)
{
    return sender->unanswered && gp_clock_now() - sender->waiting_since_ns > ANSWER_NS;
}

void gp_sender_pump(struct gp_sender *sender, bool leaving)
{
    if (!sender->contact.addresses.count || sender->dismissed)
        return;
    for (Gp__Reply *reply; sender->socket && (reply = gp_wire_receive(
                                                  sender->socket, &gp__reply__descriptor, NULL));) {
        take_reply(sender, reply);
        gp_message_free(reply);
    }
    if (sender->socket && !sender->unanswered && !in_flight_bytes(sender))
        sender->waiting_since_ns = gp_clock_now();
    if (gp_clock_now() - sender->waiting_since_ns > timeout_ns(sender))
        reconnect(sender);
    if (sender->said_goodbye && gp_clock_now() - sender->spoke_ns > HEARTBEAT_NS)
        sender->said_goodbye = false; /* it may have died with an aggregator */
    if (!sender->socket || sender->said_goodbye)
        return;

    if (sender->reached)
        send_frames(sender);
    Gp__Request request = GP__REQUEST__INIT;
    request.leaving = sender->said_goodbye = leaving && !sender->outboxes.count;
    if (request.leaving || gp_clock_now() - sender->spoke_ns > HEARTBEAT_NS)
        send_request(sender, request);
}
