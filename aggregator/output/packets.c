#include "aggregator/output/packets.h"

#include <string.h>

#include "aggregator/output/perfetto.pb-c.h"
#include "proto/frame.h"

enum {
    FORGET_INTERNED = 1,
    NEEDS_INTERNED = 2,
};

enum vocabulary {
    CATEGORIES,
    EVENT_NAMES,
    ARGUMENT_NAMES,
};

#define SET(message, field, value) ((message).has_##field = 1, (message).field = (value))

/* Traces that follow each other read as one, so each packet is written as a trace of its own. */
static void put(struct gp_packets *packets, Pf__Packet *packet)
{
    SET(*packet, sequence, 1);
    SET(*packet, sequence_flags, packets->begun ? NEEDS_INTERNED : FORGET_INTERNED);
    packets->begun = true;
    Pf__Trace trace = PF__TRACE__INIT;
    trace.n_packets = 1;
    trace.packets = &packet;
    packets->buffer.count = 0;
    gp_message_append(&packets->buffer, &trace.base);
    fwrite(packets->buffer.items, 1, packets->buffer.count, packets->out);
}

static uint64_t intern(struct gp_packets *packets, enum vocabulary vocabulary, const char *text)
{
    struct gp_map *words = &packets->words[vocabulary];
    uint64_t *id = gp_map_get(words, text, strlen(text), sizeof *id);
    if (*id)
        return *id;
    Pf__Word word = PF__WORD__INIT, *list = &word;
    SET(word, id, *id = gp_map_count(words));
    word.text = (char *)text;
    Pf__Interned interned = PF__INTERNED__INIT;
    interned.categories = interned.event_names = interned.argument_names = &list;
    interned.n_categories = vocabulary == CATEGORIES;
    interned.n_event_names = vocabulary == EVENT_NAMES;
    interned.n_argument_names = vocabulary == ARGUMENT_NAMES;
    Pf__Packet packet = PF__PACKET__INIT;
    packet.interned = &interned;
    put(packets, &packet);
    return *id;
}

static uint64_t put_track(struct gp_packets *packets, Pf__Track *track)
{
    SET(*track, uuid, ++packets->tracks);
    Pf__Packet packet = PF__PACKET__INIT;
    packet.track = track;
    put(packets, &packet);
    return track->uuid;
}

uint64_t gp_packets_process(struct gp_packets *packets, int32_t pid, const char *name)
{
    Pf__Process process = PF__PROCESS__INIT;
    SET(process, pid, pid);
    process.name = (char *)name;
    Pf__Track track = PF__TRACK__INIT;
    track.process = &process;
    return put_track(packets, &track);
}

uint64_t gp_packets_track(struct gp_packets *packets, uint64_t process, const char *name)
{
    Pf__Track track = PF__TRACK__INIT;
    SET(track, parent, process);
    track.name = (char *)name;
    return put_track(packets, &track);
}

uint64_t gp_packets_counter(struct gp_packets *packets, uint64_t process, const char *name)
{
    Pf__Counter counter = PF__COUNTER__INIT;
    Pf__Track track = PF__TRACK__INIT;
    SET(track, parent, process);
    track.name = (char *)name;
    track.counter = &counter;
    return put_track(packets, &track);
}

static void put_event(struct gp_packets *packets, Pf__Event *event, uint64_t track, uint64_t at_ns)
{
    SET(*event, track, track);
    Pf__Packet packet = PF__PACKET__INIT;
    SET(packet, timestamp, at_ns);
    packet.event = event;
    put(packets, &packet);
}

void gp_packets_value(struct gp_packets *packets, uint64_t counter, uint64_t at_ns, double value)
{
    Pf__Event event = PF__EVENT__INIT;
    SET(event, type, PF__EVENT__TYPE__COUNTER);
    SET(event, value, value);
    put_event(packets, &event, counter, at_ns);
}

void gp_slice_add_integer(struct gp_slice *slice, const char *name, int64_t value)
{
    slice->arguments[slice->argument_count++] = (struct gp_slice_argument){name, NULL, value};
}

void gp_slice_add_text(struct gp_slice *slice, const char *name, const char *text)
{
    if (text)
        slice->arguments[slice->argument_count++] = (struct gp_slice_argument){name, text, 0};
}

void gp_packets_slice(struct gp_packets *packets, const struct gp_slice *slice)
{
    Pf__Argument arguments[GP_SLICE_MAX_ARGUMENTS], *list[GP_SLICE_MAX_ARGUMENTS];
    for (size_t i = 0; i < slice->argument_count; i++) {
        const struct gp_slice_argument *given = &slice->arguments[i];
        pf__argument__init(list[i] = &arguments[i]);
        SET(arguments[i], name, intern(packets, ARGUMENT_NAMES, given->name));
        arguments[i].text = (char *)given->text;
        if (!given->text)
            SET(arguments[i], integer, given->integer);
    }
    uint64_t category = intern(packets, CATEGORIES, slice->category);
    Pf__Event begin = PF__EVENT__INIT, end = PF__EVENT__INIT;
    SET(begin, type, slice->is_instant ? PF__EVENT__TYPE__INSTANT : PF__EVENT__TYPE__BEGIN);
    SET(begin, name, intern(packets, EVENT_NAMES, slice->name));
    begin.n_categories = 1;
    begin.categories = &category;
    begin.n_arguments = slice->argument_count;
    begin.arguments = list;
    begin.n_flows = slice->flow_count;
    begin.flows = slice->flows;
    put_event(packets, &begin, slice->track, slice->start_ns);
    SET(end, type, PF__EVENT__TYPE__END);
    if (!slice->is_instant)
        put_event(packets, &end, slice->track, slice->end_ns);
}

void gp_packets_free(struct gp_packets *packets)
{
    for (size_t i = 0; i < GP_COUNT(packets->words); i++)
        gp_map_clear(&packets->words[i]);
    free(packets->buffer.items);
}
