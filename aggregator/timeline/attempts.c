#include "aggregator/timeline/attempts.h"

struct life {
    struct gp_source *source;
    int64_t start_ns, end_ns; /* on the reference clock */
    int64_t attempt;
};
typedef GP_ARRAY(struct life) lives;

/* The workers of one start of the job. */
struct round {
    struct gp_map ranks;
    int64_t restarts, most_restarts; /* summed over its workers, and the most of any */
};

static int compare_lives(const void *left, const void *right)
{
    return GP_COMPARE(((const struct life *)left)->start_ns,
                      ((const struct life *)right)->start_ns);
}

/* Only those that communicate: a parent lives through all attempts. */
static lives list_workers(const struct gp_run *run)
{
    lives all = {0};
    GP_EACH (source, run->sources) {
        if (source->rank < 0 || !source->memberships.count || !source->clock.measured)
            continue;
        int64_t offset_ns = gp_clock_fit_offset(&source->clock, source->start_ns);
        GP_PUSH(all) = (struct life){source, source->start_ns - offset_ns,
                                     source->last_ns - offset_ns, source->attempt};
    }
    GP_SORT(all, compare_lives);
    return all;
}

/* Where the workers that overlap in time with the one at `first`, or with each other, end. */
static size_t end_of_group(const lives *all, size_t first)
{
    size_t next = first + 1;
    for (int64_t end_ns = all->items[first].end_ns;
         next < all->count && all->items[next].start_ns < end_ns; next++)
        end_ns = GP_MAX(end_ns, all->items[next].end_ns);
    return next;
}

static bool repeats_a_rank(const struct round *round, const lives *all, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (gp_map_find(&round->ranks, &all->items[i].source->rank, sizeof(int64_t)))
            return true;
    return false;
}

/* Takes whole groups until one repeats a rank, and moves *next past them. False if a rank has two
 * counts within a group: the rounds then run into each other. */
static bool take_round(const lives *all, size_t *next, struct round *round)
{
    bool clear = true;
    for (size_t end;
         *next < all->count && !repeats_a_rank(round, all, *next, end = end_of_group(all, *next));)
        for (; *next < end; ++*next) {
            const struct gp_source *source = all->items[*next].source;
            int64_t *seen = gp_map_get(&round->ranks, &source->rank, sizeof(int64_t), sizeof *seen);
            clear &= !*seen || *seen == source->attempt + 1;
            *seen = source->attempt + 1;
            round->restarts += source->attempt;
            round->most_restarts = GP_MAX(round->most_restarts, source->attempt);
        }
    gp_map_clear(&round->ranks);
    return clear;
}

void gp_attempts_number(struct gp_run *run)
{
    lives all = list_workers(run);
    bool clear = true;
    int64_t attempt = 0, restarts = 0;
    for (size_t first = 0, next = 0; clear && first < all.count; first = next) {
        struct round round = {0};
        clear = take_round(&all, &next, &round);
        attempt = GP_MAX(attempt + (first && round.restarts != restarts), round.most_restarts);
        restarts = round.restarts;
        for (size_t i = first; i < next; i++)
            all.items[i].attempt = attempt;
    }
    GP_EACH (life, all)
        life->source->attempt = clear ? life->attempt : life->source->attempt;
    free(all.items);
}
