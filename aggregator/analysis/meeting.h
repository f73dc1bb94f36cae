/* A meeting is one execution of a collective, or of messages that depend on each other, with all
 * its members found. Settling it splits each member's time into wait and transfer. */
#ifndef GP_ANALYSIS_MEETING_H
#define GP_ANALYSIS_MEETING_H

#include "aggregator/analysis/reducer.h"
#include "aggregator/timeline/keys.h"

/* What the meetings of one row of the collectives table share. It has no padding. */
struct gp_meeting_kind {
    const struct gp_communicator *communicator;
    int64_t op, ranks, bytes;
    int64_t operations; /* more than 1 for a fused kernel */
    int64_t unsized;    /* 1 if its bytes are unknown */
};

/* Each is NULL if unknown, and "mixed" where operations differ. */
struct gp_method {
    const char *type, *algorithm, *protocol;
};

struct gp_meeting {
    struct gp_meeting_kind kind;
    struct gp_method method;
    const struct gp_arrival *members; /* kind.ranks of them */
    bool lopsided; /* a member moves so few of the bytes that its time gives no bandwidth */
};

#define GP_EACH_MEMBER(member, meeting)                                                            \
    for (const struct gp_arrival *member = (meeting)->members;                                     \
         member < (meeting)->members + (meeting)->kind.ranks; member++)

struct gp_meeting_totals {
    struct gp_meeting_kind kind;
    struct gp_method method;
    gp_numbers transfers_ns;
    int64_t transfer_ns; /* their sum */
    int64_t wait_ns;     /* the sum of the members' mean wait */
    bool has_requests, lopsided;
};

struct gp_cleared_stall {
    struct gp_match_key key;
    int64_t waited_ns, last_rank;
};

/* A meeting of the latest window, which waits for its members to say what they had computed. */
struct gp_open_meeting {
    struct gp_meeting_kind kind;
    size_t first_member, last_to_arrive; /* in the ledger's members */
};

struct gp_account {
    struct gp_witness witness;        /* when its meetings were whole */
    struct gp_meeting_totals *latest; /* the next is likely to be of the same kind */
};

/* Set `traced` and `host_waits_count`; zero the rest. */
struct gp_ledger {
    struct gp_map totals;  /* by kind */
    bool host_waits_count; /* MPI is all the communication there is, even beside GPU work */
    const gp_intervals *traced;
    GP_ARRAY(struct gp_account) accounts; /* by communicator */

    GP_ARRAY(struct gp_meeting_kind) replayed; /* the meetings that tracks refer to */
    gp_numbers arrivals_ns;                    /* scratch */
    GP_ARRAY(struct gp_open_meeting) open;
    GP_ARRAY(struct gp_arrival) members;

    GP_ARRAY(struct gp_cleared_stall) cleared;
    char *first_contradiction; /* in words */

    /* Left out, anywhere in the traced time. */
    int64_t incomplete, contradictory, unpaired_messages;
    int64_t acausal; /* kept, though a member ended before another began */
};

/* Whether the member's wait counts for its rank. */
static inline bool gp_ledger_counts(const struct gp_ledger *ledger, const struct gp_arrival *member)
{
    return member->in_breakdown || ledger->host_waits_count;
}

/* Meetings must come in the order of their last arrival, and count if that is covered. Each
 * member's worker gets an attendance. */
void gp_ledger_settle(struct gp_ledger *ledger, const struct gp_meeting *meeting);

/* Once the workers have filled those in: charges the meetings' waits to those who caused them. */
void gp_ledger_close_window(struct gp_ledger *ledger);

/* Once all are settled: whether a member that came then, and met no others, tells of a loss and
 * not of a window's edge. */
bool gp_ledger_is_loss(struct gp_ledger *ledger, const struct gp_communicator *communicator,
                       int64_t at_ns);

void gp_ledger_warn(const struct gp_ledger *ledger, gp_strings *warnings);
void gp_ledger_free(struct gp_ledger *ledger);

struct gp_method gp_method_of(const struct gp_source *source, const struct gp_call *operation);
void gp_method_merge(struct gp_method *into, struct gp_method other);

#endif
