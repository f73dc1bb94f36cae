/* Operations that wait for the kernel or call with their correlation. Every kernel asks and few
 * have any, so neighbouring correlations have neighbouring buckets, which are then in the cache. */
#ifndef GP_TIMELINE_ENQUEUED_H
#define GP_TIMELINE_ENQUEUED_H

#include "proto/array.h"
#include "proto/record.h"

typedef GP_ARRAY(struct gp_call) gp_calls;

struct gp_enqueued_link {
    int64_t correlation; /* 0 if the place is free */
    uint32_t next;       /* 1 more than an index; 0 for none */
};

/* All zeroes is empty. */
struct gp_enqueued {
    gp_calls calls;
    GP_ARRAY(struct gp_enqueued_link) links; /* of each of those */
    uint32_t *buckets;
    uint32_t first_free, last_free; /* places are reused in order, and so read in order */
    uint8_t *marks; /* for each bucket, a bit for each remainder of its correlations by 8 */
    size_t bucket_count, count;
};

/* Its correlation is not 0. */
void gp_enqueued_add(struct gp_enqueued *all, const struct gp_call *call);

/* If it may have any: moves those with this correlation to the end of `out`, in the order in which
 * they were added. */
void gp_enqueued_take(struct gp_enqueued *all, int64_t correlation, gp_calls *out);
void gp_enqueued_free(struct gp_enqueued *all);

static inline size_t gp_enqueued_bucket(const struct gp_enqueued *all, int64_t correlation)
{
    uint64_t scatter = ((uint64_t)correlation >> 9) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return (((uint64_t)correlation >> 3) + scatter) & (all->bucket_count - 1);
}

/* Seldom true if it has none. */
static inline bool gp_enqueued_may_have(const struct gp_enqueued *all, int64_t correlation)
{
    return all->count && all->marks[gp_enqueued_bucket(all, correlation)] >> (correlation & 7) & 1;
}

#endif
