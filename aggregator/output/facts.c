#include "aggregator/output/facts.h"

#include <inttypes.h>
#include <stdio.h>

#include "aggregator/timeline/keys.h"
#include "proto/hash.h"
#include "proto/terms.h"

char *gp_facts_name_source(const struct gp_run *run, const struct gp_source *source)
{
    int digits = snprintf(NULL, 0, "%" PRId64, run->world_size - 1);
    return gp_format("rank %0*" PRId64 " (%s%s)", digits, source->rank,
                     source->host ? source->host : "?", run->simulated ? ", simulated" : "");
}

const char *gp_facts_borrow_name(const struct gp_source *source, const struct gp_event *event)
{
    if (event->shape)
        return event->shape->name;
    const char *name = gp_source_borrow_name(source, event->call->name);
    return name ? name : "MPI";
}

const char *gp_facts_borrow_category(const struct gp_event *event)
{
    static const char *const activities[] = {
        [GP_COMPUTE] = "compute", [GP_COMMUNICATION] = "communication", [GP_MEMORY] = "memory"};
    if (event->shape)
        return activities[event->activity];
    return event->call->role == GP_ROLE_REQUEST ? "mpi_request" : "mpi_call";
}

/* A GPU is given no empty work, so 0 is a size that was not recorded. */
int64_t gp_facts_work_bytes(const struct gp_event *event)
{
    return event->bytes ? event->bytes : GP_BYTES_UNKNOWN;
}

int64_t gp_facts_operation_bytes(const struct gp_source *source, const struct gp_event *event,
                                 const struct gp_call *operation)
{
    const struct gp_membership *own = gp_source_borrow_membership(source, operation->communicator);
    bool unrecorded = event->shape && !operation->bytes && operation->op != GP_OP_BARRIER;
    bool only_share = own->communicator->unsized && operation->flags & GP_CALL_SHARE;
    return unrecorded || only_share ? GP_BYTES_UNKNOWN : operation->bytes;
}

bool gp_facts_key(const struct gp_source *source, const struct gp_call *operation, uint64_t *key)
{
    struct gp_match_key match;
    bool matchable = gp_match_key_of(source, operation, &match);
    const int64_t parts[] = {match.communicator->library,
                             match.op,
                             match.sequence,
                             match.sender,
                             match.receiver,
                             match.tag};
    *key = gp_hash_bytes(match.communicator->hash, parts, sizeof parts);
    return matchable;
}

struct gp_carried gp_facts_carried(const struct gp_source *source, const struct gp_event *event)
{
    const struct gp_call *first = event->operations;
    struct gp_carried all = {gp_source_borrow_membership(source, first->communicator)->communicator,
                             first->op, .type = gp_source_borrow_name(source, first->type)};
    int64_t sent_bytes = 0, received_bytes = 0;
    bool sized = true;
    for (const struct gp_call *one = first; one < first + event->operation_count; one++) {
        if (one->op != all.op && all.op != GP_OP_MIXED)
            all.op = gp_op_is_message(one->op) && gp_op_is_message(first->op) ? GP_OP_SENDRECV
                                                                              : GP_OP_MIXED;
        *(one->op == GP_OP_RECV ? &received_bytes : &sent_bytes) += one->bytes;
        /* An empty message beside others, as in an uneven all-to-all, is really empty. */
        sized &= !one->bytes || gp_facts_operation_bytes(source, event, one) != GP_BYTES_UNKNOWN;
        if (one->type != first->type)
            all.type = NULL;
    }
    all.bytes = GP_MAX(sent_bytes, received_bytes);
    if (!sized || !all.bytes)
        all.bytes = sized ? gp_facts_operation_bytes(source, event, first) : GP_BYTES_UNKNOWN;
    return all;
}
