#include "aggregator/timeline/enqueued.h"

enum {
    BUCKETS_FOR_EACH = 4
};

/* A bucket lists its latest first. */
static void link_in(struct gp_enqueued *all, uint32_t at)
{
    struct gp_enqueued_link *link = &all->links.items[at - 1];
    size_t bucket = gp_enqueued_bucket(all, link->correlation);
    link->next = all->buckets[bucket];
    all->buckets[bucket] = at;
    all->marks[bucket] |= 1 << (link->correlation & 7);
}

static void grow(struct gp_enqueued *all)
{
    uint32_t *old = all->buckets;
    size_t old_count = all->bucket_count;
    GP_ARRAY(uint32_t) chain = {0};
    all->bucket_count = GP_MAX(2 * old_count, 16);
    all->buckets = gp_alloc(all->bucket_count, sizeof *all->buckets);
    free(all->marks);
    all->marks = gp_alloc(all->bucket_count, sizeof *all->marks);
    for (size_t i = 0; i < old_count; i++) {
        for (uint32_t at = old[i]; at; at = all->links.items[at - 1].next)
            GP_PUSH(chain) = at;
        while (chain.count)
            link_in(all, chain.items[--chain.count]);
    }
    free(chain.items);
    free(old);
}

void gp_enqueued_add(struct gp_enqueued *all, const struct gp_call *call)
{
    if (++all->count * BUCKETS_FOR_EACH > all->bucket_count)
        grow(all);
    uint32_t at = all->first_free;
    if (at) {
        all->first_free = all->links.items[at - 1].next;
    } else {
        GP_PUSH(all->calls) = *call;
        GP_PUSH(all->links) = (struct gp_enqueued_link){0};
        at = (uint32_t)all->links.count;
    }
    all->calls.items[at - 1] = *call;
    all->links.items[at - 1].correlation = call->correlation;
    link_in(all, at);
}

void gp_enqueued_take(struct gp_enqueued *all, int64_t correlation, gp_calls *out)
{
    size_t first = out->count, bucket = gp_enqueued_bucket(all, correlation);
    all->marks[bucket] = 0;
    for (uint32_t *from = &all->buckets[bucket], at; (at = *from);) {
        struct gp_enqueued_link *link = &all->links.items[at - 1];
        if (link->correlation != correlation) {
            all->marks[bucket] |= 1 << (link->correlation & 7);
            from = &link->next;
            continue;
        }
        GP_PUSH(*out) = all->calls.items[at - 1];
        *from = link->next;
        *link = (struct gp_enqueued_link){0};
        *(all->first_free ? &all->links.items[all->last_free - 1].next : &all->first_free) = at;
        all->last_free = at;
        if (at + 1 < all->calls.count)
            gp_prefetch(&all->calls.items[at], 2 * sizeof *all->calls.items);
        all->count--;
    }
    for (size_t last = out->count; first + 1 < last; first++) {
        struct gp_call latest = out->items[first];
        out->items[first] = out->items[--last];
        out->items[last] = latest;
    }
}

void gp_enqueued_free(struct gp_enqueued *all)
{
    free(all->calls.items);
    free(all->links.items);
    free(all->buckets);
    free(all->marks);
}
