#include "aggregator/import/groups.h"

#include <inttypes.h>

#include "proto/terms.h"

/* The hash of the group that is supposed where a trace names none. All others are odd. */
#define SUPPOSED_WORLD UINT64_C(0x1000000000)

/* So many of its collectives must have run at once on all ranks for that to be believed. */
#define CONVINCING_SHARE 0.8

struct member {
    int64_t rank;
    gp_operation_list collectives, messages;
};

struct group {
    uint64_t hash;
    int64_t size;
    GP_ARRAY(struct member) members; /* those that are in the traces, by world rank */
};

/* Both ends of the messages from one member to another. */
struct channel {
    gp_operation_list sends, receives;
};

static void enrol(struct gp_map *groups, struct gp_trace_operation *operation, int64_t world_size)
{
    struct gp_call *call = &operation->call;
    uint64_t hash = operation->group ? operation->group : SUPPOSED_WORLD;
    struct group *group = gp_map_get(groups, &hash, sizeof hash, sizeof *group);
    size_t count = group->members.count;
    group->hash = operation->communicator = hash;
    group->size = operation->group_size = operation->group ? operation->group_size : world_size;
    if (!count || group->members.items[count - 1].rank != operation->part->rank)
        GP_PUSH(group->members) = (struct member){.rank = operation->part->rank};
    struct member *member = &group->members.items[group->members.count - 1];
    operation->group_rank = GP_MIN(member - group->members.items, group->size - 1);
    if (call->op == GP_OP_ALLTOALL || call->op == GP_OP_GATHER || call->op == GP_OP_SCATTER ||
        call->flags & GP_CALL_UNSIZED)
        call->flags |= GP_CALL_UNEVEN;
    call->flags |= GP_CALL_UNORDERED;
    GP_PUSH(*(gp_op_is_message(call->op) ? &member->messages : &member->collectives)) = operation;
}

/* One with no partner gets a number that none of the lead's has. Members that have the same one
 * to spare agree on it, so it is counted once when it is left out. */
static void number(const gp_operation_list *own, const int64_t *partners, size_t lead_count)
{
    int64_t before = -1, spare = 0;
    for (size_t i = 0; i < own->count; i++) {
        struct gp_call *call = &own->items[i]->call;
        int64_t partner = partners ? partners[i] : (int64_t)i;
        spare = partner < 0 ? spare + 1 : 0;
        before = partner < 0 ? before : partner;
        call->position = call->sequence = spare * ((int64_t)lead_count + 1) + before + (spare > 0);
        call->flags &= ~GP_CALL_UNORDERED;
    }
}

static void list_meetings(const struct group *group, size_t lead_count, gp_trace_meetings *all)
{
    gp_operation_list *meetings = gp_alloc(lead_count, sizeof *meetings);
    GP_EACH (member, group->members)
        GP_EACH (each, member->collectives)
            if ((size_t)(*each)->call.sequence < lead_count &&
                gp_ops[(*each)->call.op].waits_for_all)
                GP_PUSH(meetings[(*each)->call.sequence]) = *each;
    for (size_t i = 0; i < lead_count; i++)
        if (meetings[i].count > 1)
            GP_PUSH(*all) = meetings[i];
        else
            free(meetings[i].items);
    free(meetings);
}

/* The member with the most leads. False if the group is only supposed, and its members disagree. */
static bool match_collectives(const struct group *group, gp_trace_meetings *meetings)
{
    const gp_operation_list *lead = &group->members.items->collectives;
    GP_EACH (member, group->members)
        lead = member->collectives.count > lead->count ? &member->collectives : lead;
    struct gp_pairing *pairings = gp_alloc(group->members.count, sizeof *pairings);
    bool believed = true;
    for (size_t i = 0; i < group->members.count; i++) {
        const gp_operation_list *own = &group->members.items[i].collectives;
        if (own == lead)
            continue;
        pairings[i] = gp_pairing_find(own, lead);
        believed &= group->hash != SUPPOSED_WORLD ||
                    (double)pairings[i].plausible >= CONVINCING_SHARE * (double)own->count;
    }
    for (size_t i = 0; i < group->members.count; i++) {
        if (believed)
            number(&group->members.items[i].collectives, pairings[i].partners, lead->count);
        free(pairings[i].partners);
    }
    free(pairings);
    if (believed)
        list_meetings(group, lead->count, meetings);
    return believed;
}

static int compare_members(const void *rank, const void *member)
{
    return GP_COMPARE(*(const int64_t *)rank, ((const struct member *)member)->rank);
}

/* The peer's rank in the group, or -1. */
static int64_t find_peer(const struct group *group, const struct gp_trace_operation *message)
{
    if (message->call.peer < 0)
        return group->size == 2 && group->members.count == 2 ? !message->group_rank : -1;
    const struct member *peer = bsearch(&message->call.peer, group->members.items,
                                        group->members.count, sizeof *peer, compare_members);
    return peer ? peer - group->members.items : -1;
}

static void match_messages(const struct group *group)
{
    struct gp_map channels = {0};
    GP_EACH (member, group->members)
        GP_EACH (each, member->messages) {
            int64_t own = (*each)->group_rank, peer = (*each)->call.peer = find_peer(group, *each);
            bool sending = (*each)->call.op == GP_OP_SEND;
            const int64_t key[] = {sending ? own : peer, sending ? peer : own};
            if (peer < 0)
                continue;
            struct channel *channel = gp_map_get(&channels, key, sizeof key, sizeof *channel);
            GP_PUSH(*(sending ? &channel->sends : &channel->receives)) = *each;
        }
    for (struct channel *one = gp_map_first(&channels); one; one = gp_map_next(one)) {
        struct gp_pairing pairing = gp_pairing_find(&one->receives, &one->sends);
        number(&one->sends, NULL, one->sends.count);
        number(&one->receives, pairing.partners, one->sends.count);
        free(pairing.partners);
        free(one->sends.items);
        free(one->receives.items);
    }
    gp_map_clear(&channels);
}

static void match_group(struct gp_trace_job *job, const struct group *group,
                        gp_trace_meetings *meetings, size_t *crowded)
{
    if (group->members.count > (size_t)group->size) {
        ++*crowded;
        return;
    }
    match_messages(group);
    if (!match_collectives(group, meetings))
        gp_strings_add(&job->remarks,
                       "The traces name no process group for some collectives, and these do not "
                       "line up as those of one group would, so they are not matched");
    else if (group->hash == SUPPOSED_WORLD && group->members.count > 2)
        gp_strings_add(&job->remarks,
                       "The traces name no process group for some collectives. They line up on all "
                       "ranks, and are taken to span all %" PRId64,
                       group->size);
}

/* A lone trace that tells nothing of its job may have had any number of peers. */
static bool may_suppose_world(const struct gp_trace_job *job)
{
    GP_EACH (file, job->files)
        if (file->smallest_group && file->smallest_group < job->world_size)
            return false;
    return job->world_size > 1;
}

gp_trace_meetings gp_groups_match(struct gp_trace_job *job)
{
    struct gp_map groups = {0};
    gp_trace_meetings meetings = {0};
    size_t crowded = 0;
    bool supposing = may_suppose_world(job);
    GP_EACH (part, job->parts)
        GP_EACH (operation, (*part)->operations) {
            operation->part = *part;
            if (operation->group || supposing)
                enrol(&groups, operation, job->world_size);
        }
    for (struct group *group = gp_map_first(&groups); group; group = gp_map_next(group)) {
        match_group(job, group, &meetings, &crowded);
        GP_EACH (member, group->members) {
            free(member->collectives.items);
            free(member->messages.items);
        }
        free(group->members.items);
    }
    if (crowded)
        gp_strings_add(&job->remarks, "The traces do not tell apart some process groups of one "
                                      "size, so their collectives are not matched");
    gp_map_clear(&groups);
    return meetings;
}
