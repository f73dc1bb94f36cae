#include "aggregator/collect/echo.h"

#include <unistd.h>

#include "proto/clock.h"

bool gp_echo_answer(const struct gp_echo *echo, struct gp_probe *probe, int64_t received_ns)
{
    if (probe->reference || !gp_key_verify(echo->key, probe)) /* an answer is never answered */
        return false;
    probe->reference = echo->reference;
    probe->received_ns = received_ns;
    probe->answered_ns = gp_clock_now();
    gp_key_sign(echo->key, probe);
    return true;
}

static void *answer_all(void *argument)
{
    struct gp_echo *echo = argument;
    while (echo->running) {
        struct gp_probe probe;
        struct sockaddr_storage from;
        socklen_t from_size = sizeof from;
        ssize_t size = recvfrom(echo->socket, &probe, sizeof probe, MSG_TRUNC,
                                (struct sockaddr *)&from, &from_size);
        if (size == sizeof probe && gp_echo_answer(echo, &probe, gp_clock_now()))
            sendto(echo->socket, &probe, sizeof probe, MSG_DONTWAIT, (struct sockaddr *)&from,
                   from_size);
    }
    return NULL;
}

void gp_echo_start(struct gp_echo *echo, const struct gp_address *address)
{
    echo->socket = socket(address->datagram.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (echo->socket < 0)
        return;
    /* Not every kernel lets shutdown() wake a reader of an unconnected socket. */
    setsockopt(echo->socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 500000},
               sizeof(struct timeval));
    echo->running = true;
    if (bind(echo->socket, (const struct sockaddr *)&address->datagram, address->datagram_size) !=
            0 ||
        pthread_create(&echo->thread, NULL, answer_all, echo) != 0) {
        echo->running = false;
        close(echo->socket);
    }
}

void gp_echo_stop(struct gp_echo *echo)
{
    if (!echo->running)
        return;
    echo->running = false;
    shutdown(echo->socket, SHUT_RDWR);
    pthread_join(echo->thread, NULL);
    close(echo->socket);
}
