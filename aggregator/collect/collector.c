#include "aggregator/collect/collector.h"

#include <unistd.h>

#include "aggregator/collect/echo.h"
#include "aggregator/collect/herald.h"
#include "aggregator/collect/listener.h"
#include "aggregator/collect/roster.h"
#include "aggregator/collect/store.h"
#include "aggregator/collect/succession.h"
#include "proto/clock.h"
#include "proto/file.h"
#include "proto/folder.h"
#include "proto/lobby.h"
#include "proto/reference.h"

enum {
    TICK_MS = 200,
    REQUESTS_PER_TURN = 64, /* then the gate has its turn */
};

#define RESTART_WAIT_NS (600 * GP_SECOND) /* as long as torchrun waits for its nodes */

struct collector {
    const struct gp_collector_settings *settings;
    struct gp_key key;
    struct gp_listener listener;
    struct gp_echo echo;
    struct gp_store *store;
    struct gp_roster roster;
    struct gp_herald herald;
    uint64_t instance;
    int hold;
    pid_t restarter;  /* who may start new agents when these have failed; or 0 */
    int64_t heard_ns; /* from any agent */
    bool resumed;     /* the run is that of an aggregator that was killed */
    bool owns_folder, finished, told_full;
    struct gp_error write_failure;
};

static bool claim_folder(struct collector *collector, struct gp_error *err)
{
    const char *folder = collector->settings->folder;
    collector->resumed = gp_succession_is_open(folder, collector->settings->claimed);
    if (collector->resumed) /* whoever has the store is the one successor */
        return !gp_folder_has(folder, GP_FOLDER_MANIFEST) ||
               gp_store_open(folder, &collector->store, err);
    collector->owns_folder = collector->settings->claimed;
    if (!collector->owns_folder && gp_folder_is_empty(folder) &&
        !(gp_file_make_folder(folder, err) &&
          gp_folder_claim(folder, GP_FOLDER_ANY_JOB, &collector->owns_folder, err)))
        return false;
    if (gp_folder_has(folder, GP_FOLDER_MANIFEST))
        collector->owns_folder = false;
    return collector->owns_folder ||
           gp_fail(err, "%s is not empty, and a run is never overwritten; name a new folder",
                   folder);
}

/* The folder gets a copy of the user's key too, for agents that find us through it. */
static bool prepare_key(struct collector *collector, struct gp_error *err)
{
    const char *given = collector->settings->key_file;
    char *own = gp_format("%s/" GP_FOLDER_KEY, collector->settings->folder), *text = NULL;
    const char *path = given ? given : own;
    bool ok =
        (access(path, F_OK) == 0 || gp_key_create(path, err)) &&
        gp_key_load(path, &collector->key, err) &&
        (!given || (gp_file_read(given, &text, err) && gp_file_publish(own, text, 0600, err)));
    free(text);
    free(own);
    return ok;
}

static bool publish_contact(const struct collector *collector, struct gp_error *err)
{
    gp_bytes text = {0};
    GP_EACH (address, collector->listener.published) {
        gp_bytes_append(&text, *address, strlen(*address));
        gp_bytes_append(&text, "\n", 1);
    }
    gp_bytes_append(&text, "", 1);
    char *path = gp_format("%s/" GP_FOLDER_CONTACT, collector->settings->folder);
    bool ok = gp_file_publish(path, (char *)text.items, 0600, err);
    free(path);
    free(text.items);
    return ok;
}

static bool listen_at(struct collector *collector, const char *address, struct gp_error *err)
{
    if (gp_listener_open(&collector->listener, address, &collector->key, err))
        return true;
    gp_listener_close(&collector->listener);
    collector->listener = (struct gp_listener){0};
    return false;
}

static bool listen_for_agents(struct collector *collector, struct gp_error *err)
{
    const struct gp_collector_settings *settings = collector->settings;
    int port = collector->resumed ? gp_succession_clear(settings->folder) : 0;
    if (settings->address)
        return listen_at(collector, settings->address, err);
    if (settings->local) /* the temporary folder may be full or read-only */
        return listen_at(collector, NULL, err) || listen_at(collector, "127.0.0.1:0", err);
    /* Agents that were given an address know no other. */
    char *as_before = gp_format("0.0.0.0:%d", port);
    bool ok =
        listen_at(collector, as_before, err) || (port && listen_at(collector, "0.0.0.0:0", err));
    free(as_before);
    return ok;
}

static void announce(const struct collector *collector)
{
    const struct gp_collector_settings *settings = collector->settings;
    if (settings->notice)
        gp_say("%s", settings->notice);
    if (collector->resumed)
        gp_say("carrying on with %s, whose aggregator had died", settings->folder);
    if (collector->listener.published.count)
        gp_say("waiting for: gpuprof-agent --aggregator %s --key %s%s PROGRAM",
               collector->listener.published.items[0],
               settings->key_file ? settings->key_file : settings->folder,
               settings->key_file ? "" : "/" GP_FOLDER_KEY);
}

static bool start(struct collector *collector, struct gp_error *err)
{
    const struct gp_collector_settings *settings = collector->settings;
    collector->echo = (struct gp_echo){.key = &collector->key, .reference = gp_reference_name()};
    collector->instance = gp_key_random_id();
    if (!claim_folder(collector, err) || !prepare_key(collector, err) ||
        !listen_for_agents(collector, err))
        return false;
    char *restarter = gp_lobby_read(settings->folder, GP_LOBBY_RESTARTER);
    collector->restarter = restarter ? (pid_t)strtol(restarter, NULL, 10) : 0;
    free(restarter);
    gp_echo_start(&collector->echo, &collector->listener.address);
    collector->hold = gp_folder_hold(settings->folder);
    /* In this order: to an agent, a manifest without a contact is a run that is over. */
    if (!publish_contact(collector, err) ||
        !(collector->store || (gp_folder_create(settings->folder, collector->echo.reference, err) &&
                               gp_store_open(settings->folder, &collector->store, err))))
        return false;
    collector->owns_folder = true;
    if (!settings->claimed)
        announce(collector);
    else if (settings->notice)
        gp_strings_add(&collector->herald.lines, "%s", settings->notice);
    return true;
}

/* Leaves the folder as it will stay. */
static void close_folder(struct collector *collector)
{
    const char *folder = collector->settings->folder;
    bool begun = collector->store;
    gp_store_free(collector->store);
    collector->store = NULL;
    if (!collector->owns_folder)
        return;
    collector->owns_folder = false;
    gp_lobby_close(folder);
    char *log = gp_folder_read(folder, GP_FOLDER_LOG);
    if (begun && log && !*log)
        gp_folder_remove(folder, GP_FOLDER_LOG);
    free(log);
    if (!begun && !collector->settings->claimed) /* so that the user can try again */
        gp_folder_remove(folder, GP_FOLDER_CLAIM);
}

static void take_frames(struct collector *collector, const Gp__Request *request, Gp__Reply *reply)
{
    struct gp_error *failure = &collector->write_failure;
    bool first_failure = !failure->text[0];
    gp_store_skip_to(collector->store, request->source, request->first_held);
    if (!gp_store_append(collector->store, request->source, request->frames.data,
                         request->frames.len, failure)) {
        reply->refusal = gp_wire_text(failure->text);
        if (first_failure)
            gp_say("%s", failure->text);
    }
    reply->source = request->source;
    reply->next_sequence = gp_store_next_sequence(collector->store, request->source);
}

static bool awaits_restart(const struct collector *collector)
{
    return collector->restarter > 0 && gp_lobby_has(collector->settings->folder, GP_LOBBY_RESTART);
}

static bool is_over(const struct collector *collector, int64_t now_ns)
{
    return gp_roster_is_finished(&collector->roster, now_ns) &&
           !(awaits_restart(collector) && kill(collector->restarter, 0) == 0 &&
             now_ns - collector->heard_ns < RESTART_WAIT_NS);
}

static void hear(struct collector *collector, const Gp__Request *request, int64_t now_ns)
{
    struct gp_roster *roster = &collector->roster;
    if (!gp_roster_knows(roster, request->agent) && awaits_restart(collector)) {
        gp_lobby_remove(collector->settings->folder, GP_LOBBY_RESTART);
        gp_roster_restart(roster);
    }
    gp_roster_hear(roster, request->agent, request->expected_agents, request->leaving, now_ns);
    collector->heard_ns = now_ns;
}

/* Slurm signals all that a job has started, while the agents still have records to send. */
static bool is_stopped(const struct collector *collector)
{
    return *collector->settings->stop &&
           !(collector->settings->claimed && collector->roster.active);
}

/* Whichever agent calls next puts the news in the job's log. */
static void reply_with_news(struct collector *collector, const struct gp_peer *peer,
                            const Gp__Request *request, Gp__Reply reply)
{
    gp_strings *lines = &collector->herald.lines;
    GP_ARRAY(ProtobufCBinaryData) notices = {0};
    collector->herald.wanted |= request->stalled;
    for (size_t i = 0; request->agent && !request->leaving && i < lines->count; i++)
        GP_PUSH(notices) = gp_wire_text(lines->items[i]);
    reply.notices = notices.items;
    reply.n_notices = notices.count;
    gp_listener_reply(&collector->listener, peer, &reply);
    if (notices.count)
        gp_strings_free(lines);
    free(notices.items);
}

/* The agent keeps its frames, and leaves them in a spool. */
static void refuse(struct collector *collector, const Gp__Request *request, Gp__Reply *reply)
{
    static const char cause[] = "has as many processes as one run may have; see --max-processes";
    reply->source = request->source;
    reply->refusal = gp_wire_text(cause);
    if (!collector->told_full)
        gp_say("the aggregator %s", cause);
    collector->told_full = true;
}

static void serve(struct collector *collector, const struct gp_peer *peer,
                  const Gp__Request *request)
{
    int64_t now_ns = gp_clock_now();
    Gp__Reply reply = GP__REPLY__INIT;
    struct gp_probe probe;
    if (request->probe.len == sizeof probe) {
        memcpy(&probe, request->probe.data, sizeof probe);
        if (gp_echo_answer(&collector->echo, &probe, now_ns))
            reply.probe = gp_wire_bytes(&probe, sizeof probe);
    }
    size_t most = (size_t)collector->settings->max_processes;
    bool admitted = gp_roster_has_room(&collector->roster, request->agent, most);
    if (request->agent && admitted)
        hear(collector, request, now_ns);
    if (request->frames.len && admitted &&
        gp_store_has_room(collector->store, request->source, most))
        take_frames(collector, request, &reply);
    else if (request->frames.len)
        refuse(collector, request, &reply);
    reply.instance = collector->instance;
    reply.crowd = (uint32_t)GP_MAX(collector->roster.active, collector->roster.expected);
    reply.farewell = request->leaving;
    reply.origin_ns = collector->roster.first_heard_ns;
    reply.last = request->leaving && is_over(collector, now_ns);
    if (reply.last) {
        close_folder(collector); /* before the agent sends its user to read it */
        collector->finished = true;
    }
    reply_with_news(collector, peer, request, reply);
}

static void serve_until_finished(struct collector *collector)
{
    int64_t checked_ns = collector->roster.opened_ns = gp_clock_now();
    while (!collector->finished && !is_stopped(collector)) {
        gp_listener_wait(&collector->listener, TICK_MS);
        struct gp_peer peer;
        Gp__Request *request;
        for (int turn = 0; turn < REQUESTS_PER_TURN && !collector->finished &&
                           (request = gp_listener_receive(&collector->listener, &peer));
             turn++) {
            serve(collector, &peer, request);
            gp_message_free(request);
        }
        /* After a stall of our own, the agents' heartbeats are still in the queue. */
        int64_t now_ns = gp_clock_now(), since_ns = now_ns - checked_ns;
        if (since_ns < TICK_MS * GP_MS)
            continue;
        checked_ns = now_ns;
        gp_herald_tend(&collector->herald);
        gp_lobby_beat(collector->settings->folder);
        if (since_ns > GP_SECOND)
            gp_roster_forgive(&collector->roster, since_ns);
        gp_roster_expire(&collector->roster, now_ns);
        collector->finished |=
            is_over(collector, now_ns) ||
            (collector->settings->claimed && gp_roster_is_deserted(&collector->roster, now_ns));
    }
}

bool gp_collector_run(const struct gp_collector_settings *settings, struct gp_error *err)
{
    struct collector collector = {
        .settings = settings, .hold = -1, .herald.folder = settings->folder};
    bool ok = start(&collector, err);
    if (ok)
        serve_until_finished(&collector);
    close_folder(&collector);
    if (collector.hold >= 0)
        close(collector.hold);
    gp_herald_stop(&collector.herald);
    gp_echo_stop(&collector.echo);
    gp_listener_close(&collector.listener);
    if (ok && !settings->claimed)
        gp_say("%zu agents sent to %s", gp_map_count(&collector.roster.agents), settings->folder);
    gp_map_clear(&collector.roster.agents);
    return ok;
}
