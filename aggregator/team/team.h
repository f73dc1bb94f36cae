/* The processes that analyse one run together. Each owns some of its sources, and the first leads:
 * it joins what they find, and has the report. All must make the calls below in the same order.
 * A lone process is a team of one, so there is one way to analyse a run and one result. */
#ifndef GP_TEAM_TEAM_H
#define GP_TEAM_TEAM_H

#include "aggregator/team/parcel.h"

struct gp_team {
    size_t size, own;
    /* These wait, and end the process if they fail. A team of one needs none. */
    void (*send)(size_t to, const gp_bytes *bytes);
    void (*receive)(size_t from, gp_bytes *bytes);
    void (*broadcast)(gp_bytes *bytes); /* from the leader */
};

extern const struct gp_team gp_team_of_one;

static inline bool gp_team_leads(const struct gp_team *team)
{
    return team->own == 0;
}

/* For this process, in place of one for each processor. */
void gp_team_use_threads(int count);

/* Packs or unpacks what passes between the leader and this other process. */
typedef void gp_carrier(void *context, size_t member, struct gp_parcel *parcel);

/* From each of the others to the leader, in their order; and back. */
void gp_team_gather(const struct gp_team *team, gp_carrier *carry, void *context);
void gp_team_scatter(const struct gp_team *team, gp_carrier *carry, void *context);

/* Gives all the leader's copy. */
void gp_team_announce(const struct gp_team *team, void *data, size_t size);

/* Whether all have succeeded. If not, all get the error of the first that has not. */
GP_NODISCARD bool gp_team_agree(const struct gp_team *team, bool ok, struct gp_error *err);

/* Work on many items, each of which has an owner. */
struct gp_chore {
    size_t count;
    size_t (*owner)(void *context, size_t item);
    void (*work)(void *context, size_t item, struct gp_parcel *result); /* on the owner's threads */
    void (*take)(void *context, size_t item, struct gp_parcel *result); /* in the items' order */
    void *context;
    bool for_all; /* else only the leader takes the results */
};

void gp_team_do(const struct gp_team *team, const struct gp_chore *chore);

#endif
