#include "agent/drainer.h"

#include <inttypes.h>
#include <zmq.h>

#include "agent/guests.h"
#include "proto/folder.h"
#include "proto/prober.h"
#include "proto/text.h"

enum {
    TICK_MS = 20,
    HURRIED_TICK_MS = 2, /* while the user is waiting for us */
    MAX_CAUSES_TOLD = 8,
};

/* How long an aggregator that was once reached may take nothing before we leave it the spool. */
#define GIVE_UP_NS (10 * GP_SECOND)
#define SEARCH_AGAIN_NS (200 * GP_MS)

struct drainer {
    const struct gp_drainer_settings *settings;
    void *context;
    struct gp_search search;
    struct gp_spool spool;
    struct gp_sender sender;
    struct gp_guests guests;
    struct gp_prober *prober;
    uint64_t probed; /* the instance of the aggregator that the prober is for */
    struct gp_origin origin;
    int64_t searched_ns;
    gp_strings notices, told_of_spool, told_of_sender;
    bool program_ended, excused, saved;
    int64_t finished_ns; /* since when nothing has been left to do but deliver */
};

static void tell(const struct drainer *drainer, enum gp_drainer_news news, const char *text)
{
    char *message = gp_format("%c%s", news, text);
    send(drainer->settings->wrapper, message, strlen(message), MSG_NOSIGNAL | MSG_DONTWAIT);
    free(message);
}

static void tell_notices(const struct drainer *drainer, gp_strings *notices)
{
    GP_EACH (notice, *notices)
        tell(drainer, GP_NEWS_NOTICE, *notice);
    gp_strings_free(notices);
}

static void look_for_aggregator(struct drainer *drainer)
{
    struct gp_search *search = &drainer->search;
    drainer->settings->search(drainer->settings->search_state, search);
    tell_notices(drainer, &search->notices);
    if (search->over && search->run)
        tell(drainer, GP_NEWS_RUN, search->run);
    if (search->contact.addresses.count)
        gp_sender_connect(&drainer->sender, search->contact);
}

static void look_again(struct drainer *drainer)
{
    const struct gp_drainer_settings *settings = drainer->settings;
    if (!drainer->search.run || !gp_sender_is_ignored(&drainer->sender) ||
        gp_clock_now() - drainer->searched_ns < SEARCH_AGAIN_NS)
        return;
    drainer->searched_ns = gp_clock_now();
    struct gp_search search = {0};
    settings->search_again(settings->search_state, drainer->search.run, &search);
    tell_notices(drainer, &search.notices);
    if (search.contact.addresses.count)
        gp_sender_connect(&drainer->sender, search.contact);
}

static void tend_clocks(struct drainer *drainer)
{
    const struct gp_sender *sender = &drainer->sender;
    if (drainer->probed != sender->instance) {
        gp_prober_stop(drainer->prober);
        drainer->prober = NULL;
        drainer->probed = sender->instance;
        gp_origin_hold(&drainer->origin);
    }
    if (!drainer->prober && sender->reached)
        drainer->prober = gp_prober_start(drainer->context, &sender->address, &sender->contact.key);
    if (!drainer->prober)
        return;
    gp_prober_pace(drainer->prober, sender->crowd);
    if (drainer->guests.sample_wanted)
        gp_prober_hurry(drainer->prober);
    drainer->guests.sample_wanted = false;
    for (struct gp_clock_sample sample; gp_prober_take(drainer->prober, &sample);) {
        gp_guests_add_clock_sample(&drainer->guests, &sample);
        gp_origin_follow(&drainer->origin, sender->origin_ns, &sample);
    }
    if (drainer->origin.known)
        drainer->guests.schedule.origin_ns = drainer->origin.at_ns;
}

/* Once for each cause, such as "No space left on device", however many files it strikes. */
static void report_failure(struct drainer *drainer, const struct gp_error *failure,
                           gp_strings *told)
{
    const char *colon = strrchr(failure->text, ':'), *cause = colon ? colon : failure->text;
    bool known = !*cause || told->count >= MAX_CAUSES_TOLD;
    GP_EACH (earlier, *told)
        known |= strcmp(*earlier, cause) == 0;
    if (known)
        return;
    gp_strings_add(told, "%s", cause);
    gp_strings_add(&drainer->notices, "%s", failure->text);
}

/* Saves what is undelivered, and lets the wrapper go. */
static void excuse(struct drainer *drainer)
{
    size_t bytes = 0;
    bool saved = true;
    GP_EACH (outbox, drainer->sender.outboxes) {
        bytes += gp_outbox_waiting_bytes(*outbox);
        saved &= gp_outbox_spill(*outbox);
    }
    const char *what = drainer->sender.instance ? "has not acknowledged" : "was not reached with";
    if (!saved)
        gp_strings_add(&drainer->notices,
                       "the aggregator %s %s of records, and they may be lost: %s", what,
                       gp_text_size((double)bytes).text, drainer->spool.failure.text);
    else if (bytes)
        gp_strings_add(&drainer->notices,
                       "the aggregator %s %s of records. They are kept in %s%s; "
                       "`gpuprof import` adds such folders to a run",
                       what, gp_text_size((double)bytes).text, drainer->spool.folder,
                       drainer->sender.instance && !drainer->sender.refused ? " until it does"
                                                                            : "");
    tell_notices(drainer, &drainer->notices);
    tell(drainer, GP_NEWS_DONE, "");
    drainer->excused = true;
    drainer->saved = saved;
}

static bool may_leave(struct drainer *drainer)
{
    const struct gp_sender *sender = &drainer->sender;
    int64_t now = gp_clock_now();
    if (sender->dismissed)
        return true;
    if (!drainer->program_ended || gp_guests_count_open(&drainer->guests)) {
        drainer->finished_ns = 0;
        return false;
    }
    if (!drainer->finished_ns)
        drainer->finished_ns = now;
    bool hopeless = drainer->search.over && !sender->contact.addresses.count;
    if (!drainer->excused && (hopeless || now - drainer->finished_ns > GP_DRAINER_PATIENCE_NS))
        excuse(drainer);
    if (!drainer->excused)
        return false;
    /* An aggregator that cannot write would still wait for us, unless we said goodbye. */
    int64_t idle_ns = now - GP_MAX(sender->progress_ns, drainer->finished_ns);
    if (sender->refused && drainer->guests.all.count &&
        (drainer->saved || idle_ns > GIVE_UP_NS - GP_SECOND))
        gp_guests_free(&drainer->guests);
    return !sender->instance || idle_ns > GIVE_UP_NS;
}

static void sleep_until_needed(struct drainer *drainer)
{
    zmq_pollitem_t items[2];
    int count = 0;
    if (!drainer->program_ended)
        items[count++] = (zmq_pollitem_t){.fd = drainer->settings->wrapper, .events = ZMQ_POLLIN};
    if (drainer->sender.socket)
        items[count++] = (zmq_pollitem_t){.socket = drainer->sender.socket, .events = ZMQ_POLLIN};
    bool hurried = drainer->program_ended && !drainer->excused &&
                   gp_guests_count_running(&drainer->guests) == 0;
    zmq_poll(items, count, hurried ? HURRIED_TICK_MS : TICK_MS);
    if (!drainer->program_ended && items[0].revents)
        drainer->program_ended = true;
}

static void work(struct drainer *drainer)
{
    for (;;) {
        if (!drainer->search.over)
            look_for_aggregator(drainer);
        else
            look_again(drainer);
        tend_clocks(drainer);
        gp_guests_serve(&drainer->guests, drainer->program_ended);
        gp_sender_pump(&drainer->sender, drainer->program_ended && !drainer->guests.all.count);
        report_failure(drainer, &drainer->spool.failure, &drainer->told_of_spool);
        report_failure(drainer, &drainer->sender.failure, &drainer->told_of_sender);
        tell_notices(drainer, &drainer->notices);
        tell_notices(drainer, &drainer->sender.notices);
        if (may_leave(drainer))
            return;
        sleep_until_needed(drainer);
    }
}

char *gp_drainer_name_spool(const struct gp_drainer_settings *settings, uint32_t handovers)
{
    return gp_format("%s/gpuprof-spool-%016" PRIx64, settings->spool_parent,
                     settings->agent + handovers);
}

static void inherit(struct drainer *drainer)
{
    char *spool = gp_drainer_name_spool(drainer->settings, drainer->settings->handovers - 1);
    if (gp_folder_has(spool, GP_FOLDER_MANIFEST))
        gp_strings_add(&drainer->notices,
                       "it has left records in %s; `gpuprof import` adds such folders to a run",
                       spool);
    free(spool);
    gp_guests_inherit(&drainer->guests);
}

void gp_drainer_run(const struct gp_drainer_settings *settings)
{
    struct drainer drainer = {.settings = settings, .context = zmq_ctx_new()};
    gp_sender_init(&drainer.sender, drainer.context, settings->agent, settings->expected_agents);
    drainer.spool.limit_bytes = settings->spool_limit_bytes;
    drainer.spool.folder = gp_drainer_name_spool(settings, settings->handovers);
    struct gp_sampler_settings sampling = settings->sampling;
    sampling.without_nvml = settings->handovers > 1; /* it may be what killed the others */
    drainer.guests = (struct gp_guests){
        .listener = settings->listener,
        .job = &settings->job,
        .sender = &drainer.sender,
        .spool = &drainer.spool,
        .vault = &settings->vault,
        .sampler = gp_sampler_start(&sampling),
        .notices = &drainer.notices,
        .schedule = settings->job.schedule,
    };

    if (settings->handovers)
        inherit(&drainer);
    work(&drainer);
    GP_EACH (outbox, drainer.sender.outboxes)
        gp_outbox_spill(*outbox);
    if (drainer.sender.last)
        tell(&drainer, GP_NEWS_LAST, "");
    tell(&drainer, GP_NEWS_DONE, "");

    gp_prober_stop(drainer.prober);
    gp_guests_free(&drainer.guests);
    gp_sender_close(&drainer.sender);
    zmq_ctx_term(drainer.context);
    free(drainer.spool.folder);
    free(drainer.search.run);
    gp_strings_free(&drainer.told_of_spool);
    gp_strings_free(&drainer.told_of_sender);
}
