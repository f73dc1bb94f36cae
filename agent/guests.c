#include "agent/guests.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "agent/ring.h"
#include "proto/clock.h"

/* How long a guest's final status waits for a clock sample from after its end. */
#define FINAL_SAMPLE_WAIT_NS (300 * GP_MS)

int gp_guests_listen(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = gp_ring_address(&address, name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, 4096) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static void admit(struct gp_guests *guests)
{
    for (int fd; (fd = accept4(guests->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        /* An abstract socket has no permissions, so other users are turned away here. */
        struct ucred peer;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.uid == geteuid())
            GP_PUSH(guests->all) = (struct gp_guest){.pid = peer.pid, .socket = fd};
        else
            close(fd);
    }
}

static void share_wall_samples(struct gp_guests *guests, bool force)
{
    struct gp_wall_sample samples[2];
    size_t count = gp_wall_watch(&guests->wall, force, samples);
    GP_EACH (guest, guests->all)
        for (size_t i = 0; guest->feed && i < count; i++)
            gp_feed_add_wall_sample(guest->feed, &samples[i]);
}

void gp_guests_add_clock_sample(struct gp_guests *guests, const struct gp_clock_sample *sample)
{
    guests->latest_clock = *sample;
    GP_EACH (guest, guests->all)
        if (guest->feed)
            gp_feed_add_clock_sample(guest->feed, sample);
}

static void welcome(struct gp_guests *guests, struct gp_guest *guest, int ring, int ring_error)
{
    struct gp_error err;
    uint64_t source = guest->ledger ? guest->ledger->source : gp_key_random_id();
    struct gp_outbox *outbox = gp_outbox_new(source, guests->spool);
    if (!(ring >= 0 ? gp_feed_open(ring, guest->pid, guests->job, outbox, &guest->feed, &err)
                    : gp_fail(&err, "cannot make its shared memory: %s",
                              strerror(ring_error ? ring_error : EMFILE)))) {
        gp_strings_add(guests->notices, "process %d is not traced: %s", guest->pid, err.text);
        gp_outbox_free(outbox);
        return;
    }
    if (!guest->ledger && guests->vault)
        guest->ledger = gp_vault_deposit(guests->vault, ring, source, guest->pid);
    if (guest->ledger)
        gp_feed_keep_ledger(guest->feed, guest->ledger);
    guest->outbox = outbox;
    gp_sender_add(guests->sender, outbox);
    gp_sampler_watch(guests->sampler, guest->pid);
    share_wall_samples(guests, true);
    if (guests->latest_clock.reference)
        gp_feed_add_clock_sample(guest->feed, &guests->latest_clock);
}

static void adopt(void *state, int ring, struct gp_ledger *ledger)
{
    struct gp_guests *guests = state;
    ledger->handovers++;
    GP_PUSH(guests->all) = (struct gp_guest){.pid = ledger->pid, .socket = -1, .ledger = ledger};
    welcome(guests, &guests->all.items[guests->all.count - 1], ring, 0);
}

void gp_guests_inherit(struct gp_guests *guests)
{
    gp_vault_inherit(guests->vault, adopt, guests);
}

/* A tracer says one thing, its greeting, and later closes. */
static void listen_to(struct gp_guests *guests, struct gp_guest *guest)
{
    union gp_ring_greeting control = {0};
    int ring_error = 0, ring = -1;
    struct msghdr message = {.msg_iov = &(struct iovec){&ring_error, sizeof ring_error},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(guest->socket, &message, MSG_CMSG_CLOEXEC);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        close(guest->socket);
        guest->socket = -1;
        return;
    }
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof ring))
        memcpy(&ring, CMSG_DATA(&control.header), sizeof ring);
    if (!guest->outbox)
        welcome(guests, guest, ring, ring_error);
    if (ring >= 0)
        close(ring);
}

/* A program that closes every descriptor goes on writing to its ring. */
static bool has_ended(const struct gp_guest *guest, bool program_ended)
{
    return guest->socket < 0 &&
           (program_ended || gp_feed_is_closed(guest->feed) || kill(guest->pid, 0) != 0);
}

static void drain(struct gp_guests *guests, struct gp_guest *guest, bool program_ended)
{
    if (!guest->ended_ns && has_ended(guest, program_ended)) {
        guest->ended_ns = gp_clock_now();
        gp_sampler_forget(guests->sampler, guest->pid);
        guests->sample_wanted = true;
        share_wall_samples(guests, true);
    }
    bool finished = guest->ended_ns && (guests->latest_clock.low_at_ns > guest->ended_ns ||
                                        gp_clock_now() - guest->ended_ns > FINAL_SAMPLE_WAIT_NS);
    if (!guest->ended_ns || finished)
        gp_feed_follow(guest->feed, &guests->schedule,
                       guest->ended_ns ? guest->ended_ns : gp_clock_now());
    if (finished)
        gp_feed_finish(guest->feed);
    else
        gp_feed_drain(guest->feed);

    if (!guest->ended_ns)
        gp_feed_pass_on_gpus(guest->feed, guests->sampler, guest->pid);
    if (gp_feed_take_suspicion(guest->feed))
        gp_sender_suspect_stall(guests->sender);
    gp_strings notices = gp_feed_take_notices(guest->feed);
    GP_EACH (notice, notices)
        if (gp_rank_from_environment().rank <= 0) /* the report has every rank's */
            gp_strings_add(guests->notices, "%s", *notice);
    gp_strings_free(&notices);
    if (finished) {
        gp_feed_free(guest->feed);
        guest->feed = NULL;
    }
}

static void see_off(struct gp_guests *guests, struct gp_guest *guest)
{
    if (guest->socket >= 0)
        close(guest->socket);
    gp_feed_free(guest->feed);
    gp_vault_release(guests->vault, guest->ledger);
    if (guest->outbox) {
        gp_sender_remove(guests->sender, guest->outbox);
        gp_outbox_free(guest->outbox);
    }
    *guest = guests->all.items[--guests->all.count];
}

static void hand_out_samples(struct gp_guests *guests)
{
    gp_samples samples = gp_sampler_take(guests->sampler);
    GP_EACH (sample, samples) {
        GP_EACH (guest, guests->all)
            if (guest->feed && guest->pid == sample->pid)
                gp_feed_add_sample(guest->feed, sample);
        free(sample->value);
    }
    free(samples.items);
}

void gp_guests_serve(struct gp_guests *guests, bool program_ended)
{
    admit(guests);
    hand_out_samples(guests);
    share_wall_samples(guests, false);
    for (size_t i = guests->all.count; i-- > 0;) {
        struct gp_guest *guest = &guests->all.items[i];
        if (guest->socket >= 0)
            listen_to(guests, guest);
        if (guest->feed)
            drain(guests, guest, program_ended);
        if (guest->socket < 0 && !guest->feed &&
            !(guest->outbox && gp_outbox_waiting_bytes(guest->outbox)))
            see_off(guests, guest);
    }
}

size_t gp_guests_count_running(const struct gp_guests *guests)
{
    size_t count = 0;
    GP_EACH (guest, guests->all)
        count += guest->socket >= 0;
    return count;
}

size_t gp_guests_count_open(const struct gp_guests *guests)
{
    size_t count = 0;
    GP_EACH (guest, guests->all)
        count += guest->feed || guest->socket >= 0;
    return count;
}

void gp_guests_free(struct gp_guests *guests)
{
    while (guests->all.count)
        see_off(guests, &guests->all.items[0]);
    free(guests->all.items);
    guests->all.items = NULL;
    guests->all.capacity = 0;
}
