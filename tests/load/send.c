#include "tests/load/send.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <zmq.h>

#include "agent/sender.h"
#include "proto/prober.h"

#define TURN_NS (20 * GP_MS) /* as an agent's */
#define PATIENCE_NS (20 * GP_SECOND)

enum {
    FILES_FOR_A_RANK = 9
};

struct agent {
    struct recording *recording;
    struct gp_sender sender;
    struct gp_outbox *outbox; /* NULL once all is acknowledged */
    struct gp_prober *prober;
    gp_bytes samples;
    size_t next;
};

static void tend_prober(struct agent *agent)
{
    struct gp_sender *sender = &agent->sender;
    if (!agent->prober && sender->reached)
        agent->prober = gp_prober_start(sender->context, &sender->address, &sender->contact.key);
    if (agent->prober)
        gp_prober_pace(agent->prober, sender->crowd);
}

static void take_samples(struct agent *agent, int64_t origin_ns)
{
    for (struct gp_clock_sample one; agent->prober && gp_prober_take(agent->prober, &one);)
        gp_clock_sample_pack(
            &one, job_clock(agent->recording->rank, one.low_at_ns - origin_ns) - one.low_at_ns,
            &agent->samples);
}

static void add_due(struct agent *agent, struct delivery *delivery)
{
    const struct recording *recording = agent->recording;
    int64_t now_ns = gp_clock_now() - delivery->origin_ns;
    for (; agent->next < recording->slots.count; agent->next++) {
        struct slot *slot = &recording->slots.items[agent->next];
        if (slot->due_ns > now_ns)
            break;
        if (!slot->frame.count) {
            take_samples(agent, delivery->origin_ns);
            recording_seal_status(recording, slot, &agent->samples);
            if (recording_is_still(recording, now_ns))
                gp_sender_suspect_stall(&agent->sender);
        }
        if (!gp_outbox_add(agent->outbox, &slot->frame, true))
            break;
    }
    uint64_t oldest = gp_outbox_first_held(agent->outbox);
    if (oldest < recording->slots.count) {
        delivery->longest_ns =
            GP_MAX(delivery->longest_ns, now_ns - recording->slots.items[oldest].due_ns);
        return;
    }
    gp_sender_remove(&agent->sender, agent->outbox);
    gp_outbox_free(agent->outbox);
    agent->outbox = NULL;
}

/* False once it has left. */
static bool tend(struct agent *agent, struct delivery *delivery)
{
    tend_prober(agent);
    if (agent->outbox)
        add_due(agent, delivery);
    gp_sender_pump(&agent->sender, !agent->outbox);
    GP_EACH (notice, agent->sender.notices)
        gp_say("%s", *notice);
    gp_strings_free(&agent->sender.notices);
    return !agent->sender.dismissed;
}

static int64_t play(const struct job *job, struct agent *agents, struct delivery *delivery)
{
    int64_t left = job->ranks;
    *delivery = (struct delivery){.origin_ns = gp_clock_now()};
    for (int64_t now_ns;
         left && (now_ns = gp_clock_now()) < delivery->origin_ns + job->end_ns + PATIENCE_NS;) {
        left = 0;
        for (int64_t rank = 0; rank < job->ranks; rank++)
            left += tend(&agents[rank], delivery);
        gp_clock_sleep(GP_MAX(0, now_ns + TURN_NS - gp_clock_now()));
    }
    return left;
}

static bool raise_limit(int64_t ranks, struct gp_error *err)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    return (files.rlim_max > (rlim_t)ranks * FILES_FOR_A_RANK &&
            setrlimit(RLIMIT_NOFILE, &files) == 0) ||
           gp_fail(err, "raise ulimit -Hn above %" PRId64, ranks * FILES_FOR_A_RANK);
}

bool send_recordings(const struct job *job, struct recording *all, const gp_strings *aggregators,
                     const struct gp_key *key, struct delivery *out, struct gp_error *err)
{
    if (!raise_limit(job->ranks, err))
        return false;
    void *context = zmq_ctx_new();
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, 3 * (int)job->ranks);
    struct gp_spool none = {.folder = "/dev/null/spool", .limit_bytes = SIZE_MAX};
    struct agent *agents = gp_alloc((size_t)job->ranks, sizeof *agents);
    for (int64_t rank = 0; rank < job->ranks; rank++) {
        struct agent *agent = &agents[rank];
        struct gp_contact contact = {.key = *key};
        gp_strings_add(&contact.addresses, "%s",
                       aggregators->items[(size_t)rank * aggregators->count / (size_t)job->ranks]);
        *agent = (struct agent){&all[rank], .outbox = gp_outbox_new(gp_key_random_id(), &none)};
        gp_sender_init(&agent->sender, context, gp_key_random_id(), (uint32_t)job->ranks);
        gp_sender_add(&agent->sender, agent->outbox);
        gp_sender_connect(&agent->sender, contact);
    }
    int64_t left = play(job, agents, out);
    for (struct agent *agent = agents; agent < agents + job->ranks; agent++) {
        gp_prober_stop(agent->prober);
        gp_sender_close(&agent->sender);
        if (agent->outbox)
            gp_outbox_free(agent->outbox);
        free(agent->samples.items);
    }
    free(agents);
    zmq_ctx_term(context);
    return !left || gp_fail(err, "%" PRId64 " ranks could not deliver all their records", left);
}
