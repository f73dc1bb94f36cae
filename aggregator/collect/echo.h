/* Answers clock probes, on a thread of its own, so that a slow disk cannot delay an answer. */
#ifndef GP_COLLECT_ECHO_H
#define GP_COLLECT_ECHO_H

#include <pthread.h>
#include <stdatomic.h>

#include "proto/key.h"
#include "proto/wire.h"

/* The caller sets the first two and zeroes the rest. */
struct gp_echo {
    const struct gp_key *key;
    uint64_t reference;

    int socket;
    pthread_t thread;
    atomic_bool running;
};

/* If the address is not free for datagrams, does nothing, and agents probe over ZeroMQ. */
void gp_echo_start(struct gp_echo *echo, const struct gp_address *address);
void gp_echo_stop(struct gp_echo *echo);

/* Turns a probe that came at `received_ns` into its answer. False if it is not genuine. */
bool gp_echo_answer(const struct gp_echo *echo, struct gp_probe *probe, int64_t received_ns);

#endif
