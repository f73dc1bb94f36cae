/* Empties outboxes into the aggregator, and sends again what is not acknowledged. Never waits. */
#ifndef GP_AGENT_SENDER_H
#define GP_AGENT_SENDER_H

#include "agent/outbox.h"
#include "proto/connection.h"

/* The drainer reads these; only the functions below write them. */
struct gp_sender {
    void *context;
    void *socket; /* NULL while there is nowhere to send */
    struct gp_contact contact;
    struct gp_address address;
    bool reached;            /* the aggregator has answered at `address` */
    bool dismissed, last;    /* it has seen us leave; and we were the last to */
    bool refused;            /* it could not write the latest frames */
    uint64_t instance;       /* changes when it has been started again */
    uint32_t crowd;          /* how many agents are at work with it */
    int64_t progress_ns;     /* when it last took something */
    int64_t origin_ns;       /* the run's start, on its clock; 0 until it says */
    struct gp_error failure; /* the latest; empty if there was none */
    gp_strings notices;      /* from the aggregator; the drainer takes them */

    uint64_t agent;
    uint32_t expected_agents;
    GP_ARRAY(struct gp_outbox *) outboxes; /* borrowed */
    size_t tries, unanswered, turn;
    int64_t waiting_since_ns, spoke_ns;
    bool said_goodbye, stalled;
};

/* `context` is ZeroMQ's, and must outlive the sender. */
void gp_sender_init(struct gp_sender *sender, void *context, uint64_t agent,
                    uint32_t expected_agents);
void gp_sender_close(struct gp_sender *sender);

/* Takes over the contact, in place of any earlier one. */
void gp_sender_connect(struct gp_sender *sender, struct gp_contact contact);

void gp_sender_add(struct gp_sender *sender, struct gp_outbox *outbox);
void gp_sender_remove(struct gp_sender *sender, const struct gp_outbox *outbox);

/* The next request says so. */
void gp_sender_suspect_stall(struct gp_sender *sender);
/* The aggregator owes an answer, and has for longer than one takes. */
bool gp_sender_is_ignored(const struct gp_sender *sender);

/* Reads replies and sends what it may. Once `leaving`, and with no outbox left, says goodbye. */
void gp_sender_pump(struct gp_sender *sender, bool leaving);

#endif
