#include "aggregator/team/team.h"

enum {
    ITEMS_AT_ONCE = 256 /* for each process; their results are held together */
};

const struct gp_team gp_team_of_one = {.size = 1};

#ifdef _OPENMP
void omp_set_num_threads(int count); /* not every compiler that checks this file has <omp.h> */
#endif

void gp_team_use_threads(int count)
{
#ifdef _OPENMP
    omp_set_num_threads(count);
#else
    (void)count;
#endif
}

/* Lets go of the parcel. */
static void post(const struct gp_team *team, size_t to, struct gp_parcel *parcel)
{
    team->send(to, &parcel->bytes);
    free(parcel->bytes.items);
}

static void pack_for(const struct gp_team *team, size_t to, gp_carrier *carry, void *context)
{
    struct gp_parcel parcel = {0};
    carry(context, GP_MAX(to, team->own), &parcel);
    post(team, to, &parcel);
}

static void unpack_from(const struct gp_team *team, size_t from, gp_carrier *carry, void *context)
{
    struct gp_parcel parcel = {.arrived = true};
    team->receive(from, &parcel.bytes);
    carry(context, GP_MAX(from, team->own), &parcel);
    free(parcel.bytes.items);
}

void gp_team_gather(const struct gp_team *team, gp_carrier *carry, void *context)
{
    if (!gp_team_leads(team))
        pack_for(team, 0, carry, context);
    for (size_t member = 1; gp_team_leads(team) && member < team->size; member++)
        unpack_from(team, member, carry, context);
}

void gp_team_scatter(const struct gp_team *team, gp_carrier *carry, void *context)
{
    if (!gp_team_leads(team))
        unpack_from(team, 0, carry, context);
    for (size_t member = 1; gp_team_leads(team) && member < team->size; member++)
        pack_for(team, member, carry, context);
}

void gp_team_announce(const struct gp_team *team, void *data, size_t size)
{
    struct gp_parcel parcel = {0};
    if (team->size == 1)
        return;
    gp_parcel_carry(&parcel, data, size);
    team->broadcast(&parcel.bytes);
    parcel.arrived = true;
    gp_parcel_carry(&parcel, data, size);
    free(parcel.bytes.items);
}

struct outcome {
    bool ok;
    struct gp_error err;
};

static void carry_outcome(void *context, size_t member, struct gp_parcel *parcel)
{
    (void)member;
    struct outcome *first = context, other = *first;
    GP_CARRY(parcel, other);
    *first = first->ok ? other : *first;
}

bool gp_team_agree(const struct gp_team *team, bool ok, struct gp_error *err)
{
    struct outcome first = {ok, ok ? (struct gp_error){0} : *err};
    gp_team_gather(team, carry_outcome, &first);
    gp_team_announce(team, &first, sizeof first);
    if (!first.ok)
        *err = first.err;
    return first.ok;
}

/* Some of a chore's items. */
struct round {
    const struct gp_chore *chore;
    size_t first, count;
    struct gp_parcel *results;
};

static void carry_results(void *context, size_t member, struct gp_parcel *parcel)
{
    const struct round *round = context;
    for (size_t i = 0; i < round->count; i++)
        if (round->chore->owner(round->chore->context, round->first + i) == member)
            GP_CARRY_ARRAY(parcel, round->results[i].bytes);
}

static void do_round(const struct gp_team *team, struct round *round)
{
    const struct gp_chore *chore = round->chore;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < round->count; i++)
        if (chore->owner(chore->context, round->first + i) == team->own)
            chore->work(chore->context, round->first + i, &round->results[i]);
    gp_team_gather(team, carry_results, round);
    for (size_t i = 0; i < round->count; i++) {
        struct gp_parcel *result = &round->results[i];
        if (chore->for_all && team->size > 1)
            team->broadcast(&result->bytes);
        result->arrived = true;
        if (chore->for_all || gp_team_leads(team))
            chore->take(chore->context, round->first + i, result);
        free(result->bytes.items);
    }
}

void gp_team_do(const struct gp_team *team, const struct gp_chore *chore)
{
    for (struct round round = {.chore = chore}; round.first < chore->count;
         round.first += round.count) {
        round.count = GP_MIN(ITEMS_AT_ONCE * team->size, chore->count - round.first);
        round.results = gp_alloc(round.count, sizeof *round.results);
        do_round(team, &round);
        free(round.results);
    }
}
