#include "aggregator/collect/collector.h"

#include "aggregator/collect/echo.h"
#include "aggregator/collect/uplink.h"
#include "proto/folder.h"
#include "proto/lobby.h"
#include "proto/reference.h"

enum {
    TICK_MS = 200,
    REQUESTS_PER_TURN = 64, /* then the gate has its turn */
};

#define RESTART_WAIT_NS (600 * GP_SECOND) /* as long as torchrun waits for its nodes */
#define FAREWELL_WAIT_NS (500 * GP_MS)    /* for the first aggregator to say who is last */

struct collector {
    const struct gp_collector_settings *settings;
    struct gp_tenure tenure;
    struct gp_echo echo;
    struct gp_roster roster;
    struct gp_herald herald;
    uint64_t instance;
    pid_t restarter;  /* who may start new agents when these have failed; or 0 */
    int64_t heard_ns; /* from any agent */
    bool finished, told_full, told_crowded;
    struct gp_error write_failure;

    /* Only for a further aggregator. */
    struct gp_uplink uplink;
    struct gp_peer parting; /* its last agent, which waits for its farewell */
    int64_t parting_since_ns;
};

static void announce(const struct collector *collector)
{
    const struct gp_collector_settings *settings = collector->settings;
    const gp_strings *published = &collector->tenure.listener.published;
    if (settings->notice)
        gp_say("%s", settings->notice);
    if (collector->tenure.resumed)
        gp_say("carrying on with %s, whose aggregator had died", settings->folder);
    if (published->count)
        gp_say("waiting for: gpuprof-agent --aggregator %s --key %s%s PROGRAM", published->items[0],
               settings->key_file ? settings->key_file : settings->folder,
               settings->key_file ? "" : "/" GP_FOLDER_KEY);
}

static bool start(struct collector *collector, struct gp_error *err)
{
    const struct gp_collector_settings *settings = collector->settings;
    struct gp_tenure *tenure = &collector->tenure;
    collector->echo = (struct gp_echo){.key = &tenure->key, .reference = gp_reference_name()};
    collector->uplink = (struct gp_uplink){tenure, &collector->roster, &collector->herald,
                                           .clock_name = collector->echo.reference};
    collector->instance = gp_key_random_id();
    if (!gp_tenure_begin(tenure, err))
        return false;
    char *restarter = settings->share ? NULL : gp_lobby_read(settings->folder, GP_LOBBY_RESTARTER);
    collector->restarter = restarter ? (pid_t)strtol(restarter, NULL, 10) : 0;
    free(restarter);
    gp_echo_start(&collector->echo, &tenure->listener.address);
    if (!gp_tenure_publish(tenure, collector->echo.reference, err))
        return false;
    if (!settings->claimed)
        announce(collector);
    else if (settings->notice)
        gp_strings_add(&collector->herald.lines, "%s", settings->notice);
    return true;
}

static void take_frames(struct collector *collector, const Gp__Request *request, Gp__Reply *reply)
{
    struct gp_error *failure = &collector->write_failure;
    bool first_failure = !failure->text[0];
    gp_store_skip_to(collector->tenure.store, request->source, request->first_held);
    if (!gp_store_append(collector->tenure.store, request->source, request->frames.data,
                         request->frames.len, failure)) {
        reply->refusal = gp_wire_text(failure->text);
        if (first_failure)
            gp_say("%s", failure->text);
    }
    reply->source = request->source;
    reply->next_sequence = gp_store_next_sequence(collector->tenure.store, request->source);
}

static bool awaits_restart(const struct collector *collector)
{
    return collector->restarter > 0 && gp_lobby_has(collector->settings->folder, GP_LOBBY_RESTART);
}

static bool is_over(const struct collector *collector, int64_t now_ns)
{
    if (collector->settings->share)
        return !collector->roster.active && !collector->parting_since_ns &&
               (collector->uplink.last || collector->uplink.orphaned);
    return gp_roster_is_finished(&collector->roster, now_ns) &&
           !(awaits_restart(collector) && kill(collector->restarter, 0) == 0 &&
             now_ns - collector->heard_ns < RESTART_WAIT_NS);
}

static void hear(struct collector *collector, const Gp__Request *request, int64_t now_ns)
{
    struct gp_roster *roster = &collector->roster;
    if (gp_roster_is_news(roster, request) && awaits_restart(collector)) {
        gp_lobby_remove(collector->settings->folder, GP_LOBBY_RESTART);
        gp_roster_restart(roster);
    }
    gp_roster_hear(roster, request, now_ns);
    if (!request->from_aggregator || !request->leaving)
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
    gp_listener_reply(&collector->tenure.listener, peer, &reply);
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

static Gp__Reply begin_reply(const struct collector *collector)
{
    Gp__Reply reply = GP__REPLY__INIT;
    reply.instance = collector->instance;
    reply.crowd = (uint32_t)collector->roster.active;
    reply.origin_ns = collector->settings->share ? collector->uplink.origin.at_ns
                                                 : collector->roster.first_heard_ns;
    return reply;
}

static void say_farewell(struct collector *collector)
{
    Gp__Reply reply = begin_reply(collector);
    reply.farewell = true;
    reply.last = collector->uplink.last;
    gp_listener_reply(&collector->tenure.listener, &collector->parting, &reply);
    collector->parting_since_ns = 0;
}

static void tend_uplink(struct collector *collector)
{
    gp_uplink_tend(&collector->uplink);
    if (collector->parting_since_ns &&
        (collector->uplink.dismissed || collector->roster.active ||
         gp_clock_now() - collector->parting_since_ns > FAREWELL_WAIT_NS))
        say_farewell(collector);
    collector->finished = is_over(collector, 0);
}

/* Those that it turns away hear nothing, so the ones that got in tell the job's log. */
static void tell_if_crowded(struct collector *collector)
{
    size_t agents = collector->roster.expected;
    const struct gp_doorman *doorman = &collector->tenure.listener.doorman;
    if (collector->told_crowded || !doorman->was_crowded || !agents)
        return;
    collector->told_crowded = true;
    gp_strings_add(
        &collector->herald.lines,
        "the aggregator can hold only %zu connections, and is turning some away. For %zu "
        "agents, raise `ulimit -Hn` to %zu where it runs, or use more aggregators",
        doorman->max_connections, agents,
        agents * GP_WIRE_CONNECTIONS_OF_AN_AGENT + GP_WIRE_SPARE_DESCRIPTORS);
    gp_say("%s", collector->herald.lines.items[collector->herald.lines.count - 1]);
}

static void serve(struct collector *collector, const struct gp_peer *peer,
                  const Gp__Request *request)
{
    int64_t now_ns = gp_clock_now();
    size_t most = (size_t)collector->settings->max_processes;
    bool admitted = gp_roster_has_room(&collector->roster, request->agent, most);
    if (request->agent && admitted)
        hear(collector, request, now_ns);
    Gp__Reply reply = begin_reply(collector);
    struct gp_probe probe;
    if (request->probe.len == sizeof probe) {
        memcpy(&probe, request->probe.data, sizeof probe);
        if (gp_echo_answer(&collector->echo, &probe, now_ns))
            reply.probe = gp_wire_bytes(&probe, sizeof probe);
    }
    if (request->frames.len && admitted &&
        gp_store_has_room(collector->tenure.store, request->source, most))
        take_frames(collector, request, &reply);
    else if (request->frames.len)
        refuse(collector, request, &reply);
    if (request->leaving && collector->settings->share && !collector->roster.active) {
        if (collector->parting_since_ns)
            say_farewell(collector);
        collector->parting = *peer;
        collector->parting_since_ns = now_ns;
        return;
    }
    reply.farewell = request->leaving;
    reply.last = request->leaving && is_over(collector, now_ns);
    if (reply.last) {
        gp_tenure_close_folder(&collector->tenure); /* before the agent sends its user to read it */
        collector->finished = true;
    }
    reply_with_news(collector, peer, request, reply);
}

static void tick(struct collector *collector, int64_t now_ns, int64_t since_ns)
{
    const struct gp_collector_settings *settings = collector->settings;
    struct gp_roster *roster = &collector->roster;
    tell_if_crowded(collector);
    /* After a stall of our own, the agents' heartbeats are still in the queue. */
    if (since_ns > GP_SECOND)
        gp_roster_forgive(roster, since_ns);
    gp_roster_expire(roster, now_ns);
    if (settings->share)
        return;
    gp_herald_tend(&collector->herald);
    gp_lobby_beat(settings->folder);
    collector->finished |=
        is_over(collector, now_ns) || (settings->claimed && gp_roster_is_deserted(roster, now_ns));
}

static void serve_until_finished(struct collector *collector)
{
    struct gp_listener *listener = &collector->tenure.listener;
    int64_t checked_ns = collector->roster.opened_ns = gp_clock_now();
    while (!collector->finished && !is_stopped(collector)) {
        if (collector->settings->share)
            tend_uplink(collector);
        gp_listener_wait(listener, collector->uplink.socket, collector->finished ? 0 : TICK_MS);
        struct gp_peer peer;
        Gp__Request *request;
        for (int turn = 0; turn < REQUESTS_PER_TURN && !collector->finished &&
                           (request = gp_listener_receive(listener, &peer));
             turn++) {
            serve(collector, &peer, request);
            gp_message_free(request);
        }
        int64_t now_ns = gp_clock_now();
        if (now_ns - checked_ns >= TICK_MS * GP_MS) {
            tick(collector, now_ns, now_ns - checked_ns);
            checked_ns = now_ns;
        }
    }
    /* One that was told to stop may leave with its last agent. */
    while (collector->parting_since_ns) {
        tend_uplink(collector);
        gp_clock_sleep(GP_MS);
    }
}

bool gp_collector_run(const struct gp_collector_settings *settings, struct gp_error *err)
{
    struct collector collector = {
        .settings = settings, .tenure = {settings, .hold = -1}, .herald.folder = settings->folder};
    bool ok = start(&collector, err);
    if (ok)
        serve_until_finished(&collector);
    gp_tenure_close_folder(&collector.tenure);
    gp_herald_stop(&collector.herald);
    gp_echo_stop(&collector.echo);
    gp_uplink_close(&collector.uplink);
    gp_tenure_end(&collector.tenure);
    if (ok && !settings->claimed)
        gp_say("%zu agents sent to %s", collector.roster.arrived, settings->folder);
    gp_map_clear(&collector.roster.agents);
    return ok;
}
