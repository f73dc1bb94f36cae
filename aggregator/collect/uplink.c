#include "aggregator/collect/uplink.h"

#include <inttypes.h>
#include <zmq.h>

#include "proto/folder.h"
#include "proto/hash.h"
#include "proto/lobby.h"

#define REPORT_NS (200 * GP_MS)
#define STORE_NS GP_SECOND
#define FIRST_TIMEOUT_NS (400 * GP_MS) /* for each address */
#define TIMEOUT_NS (5 * GP_SECOND)
#define SILENCE_NS (60 * GP_SECOND)

void gp_uplink_close(struct gp_uplink *uplink)
{
    gp_prober_stop(uplink->prober);
    if (uplink->socket)
        zmq_close(uplink->socket);
    free(uplink->samples.items);
}

/* The contact is read anew, since the first may have been started again elsewhere. */
static void reconnect(struct gp_uplink *uplink, int64_t now_ns)
{
    const struct gp_tenure *tenure = uplink->tenure;
    char *contact = gp_lobby_read_contact(tenure->settings->folder, 0);
    gp_strings addresses = gp_strings_split(contact, "\n");
    struct gp_error ignored;
    if (uplink->socket)
        zmq_close(uplink->socket);
    uplink->socket = NULL;
    if (addresses.count && gp_wire_resolve(addresses.items[uplink->tries++ % addresses.count],
                                           &uplink->address, &ignored))
        uplink->socket =
            gp_connection_open(tenure->listener.context, &uplink->address, &tenure->key);
    uplink->connected_ns = now_ns;
    uplink->spoke_ns = 0;
    gp_strings_free(&addresses);
    free(contact);
}

static void take_reply(struct gp_uplink *uplink, const Gp__Reply *reply, int64_t now_ns)
{
    if (reply->instance != uplink->instance) {
        gp_prober_stop(uplink->prober);
        uplink->prober = gp_prober_start(uplink->tenure->listener.context, &uplink->address,
                                         &uplink->tenure->key);
        uplink->instance = reply->instance;
        gp_origin_hold(&uplink->origin);
    }
    uplink->heard_ns = now_ns;
    uplink->told_origin_ns = reply->origin_ns;
    uplink->dismissed = reply->farewell && uplink->said_idle;
    uplink->last |= reply->last;
    for (size_t i = 0; i < reply->n_notices; i++)
        gp_strings_add(&uplink->herald->lines, "%.*s", (int)reply->notices[i].len,
                       reply->notices[i].data);
}

static void store_samples(struct gp_uplink *uplink, int64_t now_ns)
{
    struct gp_store *store = uplink->tenure->store;
    if (!uplink->samples.count || !store)
        return;
    Gp__Status status = GP__STATUS__INIT;
    status.relayed_clock = uplink->clock_name;
    gp_message_append(&uplink->samples, &status.base);
    uplink->source = uplink->source ? uplink->source : gp_key_random_id();
    gp_bytes frame = {0};
    struct gp_error full; /* the agents hear of it, and readers widen the bound */
    gp_frame_write(&frame,
                   &(struct gp_frame){GP_FRAME_STATUS,
                                      .sequence = gp_store_next_sequence(store, uplink->source),
                                      .sealed_ns = now_ns},
                   &uplink->samples);
    (void)!gp_store_append(store, uplink->source, frame.items, frame.count, &full);
    free(frame.items);
    uplink->samples.count = 0;
    uplink->stored_ns = now_ns;
}

/* Nothing is written once it has said that it is idle, for the run may then close. */
static void tend_clock(struct gp_uplink *uplink, int64_t now_ns)
{
    bool idle = !uplink->roster->active;
    if (idle && uplink->said_idle && now_ns - uplink->stored_ns > STORE_NS) {
        uplink->samples.count = 0;
        uplink->stored_ns = now_ns;
    }
    for (struct gp_clock_sample one; uplink->prober && gp_prober_take(uplink->prober, &one);) {
        gp_origin_follow(&uplink->origin, uplink->told_origin_ns, &one);
        if (one.reference != uplink->clock_name)
            gp_clock_sample_pack(&one, 0, &uplink->samples);
    }
    if (idle ? !uplink->said_idle : now_ns - uplink->stored_ns > STORE_NS)
        store_samples(uplink, now_ns);
}

/* Its id is that of its share, so that a successor takes its place on the roster. */
static void report(struct gp_uplink *uplink, int64_t now_ns)
{
    Gp__Request request = GP__REQUEST__INIT;
    request.agent = gp_hash_add(0, (uint64_t)uplink->tenure->settings->share);
    request.from_aggregator = true;
    request.agents_served = (uint32_t)gp_map_count(&uplink->roster->agents);
    request.expected_agents = (uint32_t)uplink->roster->expected;
    request.leaving = uplink->said_idle = !uplink->roster->active;
    request.stalled = uplink->herald->wanted;
    uplink->herald->wanted = false;
    uplink->spoke_ns = now_ns;
    if (uplink->socket)
        gp_wire_send(uplink->socket, &request.base);
}

static void tell_if_unreached(struct gp_uplink *uplink, int64_t now_ns)
{
    if (uplink->instance || uplink->told_unreached || now_ns - uplink->heard_ns < TIMEOUT_NS)
        return;
    uplink->told_unreached = true;
    gp_strings *lines = &uplink->herald->lines;
    gp_strings_add(
        lines,
        "the aggregator of share %" PRId64
        " cannot reach the first, at the addresses in %s/" GP_FOLDER_CONTACT
        ". Until it does, its ranks' clocks are not aligned, and their hangs not announced",
        uplink->tenure->settings->share, uplink->tenure->settings->folder);
    gp_say("%s", lines->items[lines->count - 1]);
}

void gp_uplink_tend(struct gp_uplink *uplink)
{
    int64_t now_ns = gp_clock_now();
    for (Gp__Reply *reply; uplink->socket && (reply = gp_wire_receive(
                                                  uplink->socket, &gp__reply__descriptor, NULL));) {
        take_reply(uplink, reply, now_ns);
        gp_message_free(reply);
    }
    uplink->dismissed &= !uplink->roster->active;
    if (uplink->said_idle == !uplink->roster->active && now_ns - uplink->spoke_ns < REPORT_NS)
        return;
    uplink->heard_ns = uplink->heard_ns ? uplink->heard_ns : now_ns;
    bool reached = uplink->heard_ns > uplink->connected_ns && uplink->instance;
    int64_t patience_ns = reached || uplink->tries > 16 ? TIMEOUT_NS : FIRST_TIMEOUT_NS;
    if (!uplink->connected_ns ||
        now_ns - GP_MAX(uplink->heard_ns, uplink->connected_ns) > patience_ns)
        reconnect(uplink, now_ns);
    uplink->orphaned =
        !gp_lobby_pulse(uplink->tenure->settings->folder) || now_ns - uplink->heard_ns > SILENCE_NS;
    tell_if_unreached(uplink, now_ns);
    tend_clock(uplink, now_ns);
    report(uplink, now_ns);
}
