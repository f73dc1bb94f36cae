/* Plays the workers' tracks again, with something changed. docs/whatif.md gives the model. */
#ifndef GP_REPLAY_REPLAY_H
#define GP_REPLAY_REPLAY_H

#include "aggregator/analysis/meeting.h"
#include "aggregator/analysis/replay/track.h"

struct gp_profile;

/* All zeroes changes nothing. A saving is the share that goes, and is negative for a cost. */
struct gp_scenario {
    bool without_stragglers;
    bool evenly; /* all are ready for a collective at its members' mean time */
    double transfer_saving;
    double savings[GP_SPENDINGS];

    /* What is taken off each transfer of a kind first. May be NULL. */
    double (*latency_saved_ns)(const void *context, const struct gp_meeting_kind *kind);
    const void *context;
};

struct gp_replay_worker {
    const struct gp_node *nodes;
    size_t count;
    size_t first_value; /* its nodes' place among all */
    bool is_peer, is_late;
    bool is_stage; /* it is late, and on time by being as fast as the rest */
    double measured_ns;
    int64_t spent_ns[GP_SPENDINGS]; /* of that */
    double excess[GP_SPENDINGS];    /* the share of each that a stage takes beyond the rest */
};

struct gp_replay_turn {
    int64_t at_ns;
    int32_t worker, node;
};

struct gp_replay {
    GP_ARRAY(struct gp_replay_worker) workers;
    GP_ARRAY(struct gp_replay_turn) turns; /* all nodes, in order of time */
    const struct gp_ledger *ledger;
    size_t lead_in;     /* 1 if the first span only brings the replay up to speed; else 0 */
    size_t spans;       /* that every peer's track has whole after that, and that are measured */
    double measured_ns; /* their sum, as a mean over the peers */
    bool has_punctual;  /* some peer is not late, as none is in a rotation */
};

static inline bool gp_replay_measures(const struct gp_replay *replay, size_t span)
{
    return span >= replay->lead_in && span - replay->lead_in < replay->spans;
}

/* Whether it sends or receives in every step, as a pipeline's stage does. */
bool gp_replay_is_staged(const struct gp_ledger *ledger, const struct gp_track *track);

/* The profile must have its peers and its blame, and outlive the replay. */
void gp_replay_prepare(struct gp_replay *replay, const struct gp_profile *profile);
void gp_replay_free(struct gp_replay *replay);

/* The time that the scenario takes, over the time that was measured; NaN if none was. */
double gp_replay_run(const struct gp_replay *replay, const struct gp_scenario *scenario);

#endif
