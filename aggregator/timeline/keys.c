#include "aggregator/timeline/keys.h"

#include "proto/terms.h"

bool gp_match_key_of(const struct gp_source *source, const struct gp_call *operation,
                     struct gp_match_key *key)
{
    const struct gp_membership *own = gp_source_borrow_membership(source, operation->communicator);
    *key = (struct gp_match_key){own->communicator, operation->op, operation->sequence, 0, 0, 0};
    if (own->communicator->ambiguous || operation->flags & GP_CALL_UNORDERED)
        return false;
    if (operation->flags & GP_CALL_REPLAYED)
        key->tag = operation->tag;
    if (!gp_op_is_message(operation->op))
        return true;
    bool sending = operation->op == GP_OP_SEND;
    key->op = GP_OP_SEND;
    key->sender = sending ? own->rank : operation->peer;
    key->receiver = sending ? operation->peer : own->rank;
    key->tag = operation->tag;
    return operation->peer >= 0 && operation->peer < own->size;
}
