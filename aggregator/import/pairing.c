#include "aggregator/import/pairing.h"

#include <math.h>

#include "proto/terms.h"

enum {
    MAX_LAG = 8,    /* operations that a trace may lack at its start or end, if its clock is off */
    FAR_CLOSER = 3, /* the factor by which ends must lie closer, for that to decide anything */
};

struct lists {
    struct gp_trace_operation *const *own, *const *other;
    size_t own_count, other_count;
};

static bool are_alike(const struct gp_trace_operation *left, const struct gp_trace_operation *right)
{
    const struct gp_call *a = &left->call, *b = &right->call;
    bool comparable = !((a->flags | b->flags) & (GP_CALL_UNEVEN | GP_CALL_UNSIZED)) &&
                      !((a->flags ^ b->flags) & GP_CALL_SHARE);
    return (a->op == b->op || gp_op_is_message(a->op)) && (!comparable || a->bytes == b->bytes);
}

static bool meet(const struct gp_trace_operation *own, const struct gp_trace_operation *other,
                 int64_t offset_ns)
{
    return own->start_ns - offset_ns <= other->end_ns + GP_PAIRING_TOLERANCE_NS &&
           other->start_ns <= own->end_ns - offset_ns + GP_PAIRING_TOLERANCE_NS;
}

static int64_t gap(const struct gp_trace_operation *own, const struct gp_trace_operation *other,
                   int64_t offset_ns)
{
    return own->end_ns - other->end_ns - offset_ns;
}

static struct gp_pairing new_pairing(const struct lists *lists)
{
    struct gp_pairing pairing = {gp_alloc(lists->own_count, sizeof(int64_t)), 0, INFINITY};
    for (size_t i = 0; i < lists->own_count; i++)
        pairing.partners[i] = -1;
    return pairing;
}

static void finish(struct gp_pairing *pairing, gp_numbers *gaps)
{
    if (gaps->count)
        pairing->gap_ns = gp_numbers_median(gaps);
    free(gaps->items);
}

static bool agree(const struct lists *lists, size_t own, size_t other, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!are_alike(lists->own[own + i], lists->other[other + i]))
            return false;
    return true;
}

/* The clock may be off by another amount in each cycle. */
static struct gp_pairing by_order(const struct lists *lists)
{
    struct gp_pairing pairing = new_pairing(lists);
    gp_numbers gaps = {0}, offsets = {0};
    for (size_t first = 0, past = 0; first < lists->own_count; first = past) {
        offsets.count = 0;
        for (; past < lists->own_count && lists->own[past]->part == lists->own[first]->part; past++)
            GP_PUSH(offsets) = gap(lists->own[past], lists->other[past], 0);
        int64_t offset_ns = (int64_t)gp_numbers_median(&offsets);
        for (size_t i = first; i < past; i++) {
            const struct gp_trace_operation *own = lists->own[i], *other = lists->other[i];
            pairing.partners[i] = (int64_t)i;
            pairing.plausible += !gp_ops[own->call.op].waits_for_all ||
                                 meet(own, other, offset_ns) || meet(own, other, 0);
            GP_PUSH(gaps) = llabs(gap(own, other, offset_ns));
        }
    }
    free(offsets.items);
    finish(&pairing, &gaps);
    return pairing;
}

/* The root of a broadcast may be done before the others begin. Between two pairs, order tells. */
static void fill(const struct lists *lists, struct gp_pairing *pairing, size_t own, size_t other,
                 size_t own_past, size_t other_past)
{
    if (own_past - own != other_past - other || !agree(lists, own, other, own_past - own))
        return;
    for (; own < own_past; own++, other++)
        if (!gp_ops[lists->own[own]->call.op].waits_for_all) {
            pairing->partners[own] = (int64_t)other;
            pairing->plausible++;
        }
}

static bool is_nearer(const struct gp_trace_operation *own, const struct gp_trace_operation *other,
                      int64_t offset_ns, int64_t than_ns)
{
    return are_alike(own, other) && llabs(gap(own, other, offset_ns)) < llabs(than_ns);
}

/* Two are a pair if they ran at once, and neither's successor ends nearer to the other. */
static struct gp_pairing by_time(const struct lists *lists, int64_t offset_ns)
{
    struct gp_pairing pairing = new_pairing(lists);
    gp_numbers gaps = {0};
    size_t own_loose = 0, other_loose = 0;
    for (size_t i = 0, j = 0; i < lists->own_count && j < lists->other_count;) {
        const struct gp_trace_operation *own = lists->own[i], *other = lists->other[j];
        int64_t gap_ns = gap(own, other, offset_ns);
        if (i + 1 < lists->own_count && is_nearer(lists->own[i + 1], other, offset_ns, gap_ns)) {
            i++;
        } else if (j + 1 < lists->other_count &&
                   is_nearer(own, lists->other[j + 1], offset_ns, gap_ns)) {
            j++;
        } else if (are_alike(own, other) && meet(own, other, offset_ns)) {
            fill(lists, &pairing, own_loose, other_loose, i, j);
            pairing.partners[i] = (int64_t)j;
            pairing.plausible++;
            GP_PUSH(gaps) = llabs(gap_ns);
            own_loose = ++i;
            other_loose = ++j;
        } else {
            ++*(gap_ns < 0 ? &i : &j);
        }
    }
    if (gaps.count)
        fill(lists, &pairing, own_loose, other_loose, lists->own_count, lists->other_count);
    finish(&pairing, &gaps);
    return pairing;
}

static void keep(struct gp_pairing *kept, struct gp_pairing other, bool prefer_other)
{
    free(prefer_other ? kept->partners : other.partners);
    if (prefer_other)
        *kept = other;
}

/* The median gap that would be left by the best offset for these pairs. */
static double scatter(const struct lists *lists, const struct gp_pairing *pairing)
{
    gp_numbers gaps = {0};
    for (size_t i = 0; i < lists->own_count; i++)
        if (pairing->partners[i] >= 0)
            GP_PUSH(gaps) = gap(lists->own[i], lists->other[pairing->partners[i]], 0);
    int64_t middle_ns = (int64_t)gp_numbers_median(&gaps);
    GP_EACH (gap_ns, gaps)
        *gap_ns = llabs(*gap_ns - middle_ns);
    double median_ns = gaps.count ? gp_numbers_median(&gaps) : INFINITY;
    free(gaps.items);
    return median_ns;
}

/* Ranks need not number their steps alike, but a pair in steps of one number counts twice. */
static size_t merit_of(const struct lists *lists, const struct gp_pairing *pairing)
{
    size_t merit = pairing->plausible;
    for (size_t i = 0; i < lists->own_count; i++)
        merit += pairing->partners[i] >= 0 && lists->own[i]->step &&
                 lists->own[i]->step == lists->other[pairing->partners[i]]->step;
    return merit;
}

static void try_offset(const struct lists *lists, struct gp_pairing *best, size_t own, size_t other)
{
    if (!are_alike(lists->own[own], lists->other[other]))
        return;
    struct gp_pairing tried = by_time(lists, gap(lists->own[own], lists->other[other], 0));
    tried.gap_ns = scatter(lists, &tried);
    size_t merit = merit_of(lists, &tried), best_merit = merit_of(lists, best);
    keep(best, tried, merit != best_merit ? merit > best_merit : tried.gap_ns < best->gap_ns);
}

/* Tries the offsets at which the first or the last few would be pairs. */
static struct gp_pairing by_search(const struct lists *lists)
{
    struct gp_pairing best = new_pairing(lists);
    size_t own_last = lists->own_count - 1, other_last = lists->other_count - 1;
    for (size_t lag = 0; lag <= MAX_LAG; lag++) {
        if (lag <= own_last) {
            try_offset(lists, &best, lag, 0);
            try_offset(lists, &best, own_last - lag, other_last);
        }
        if (lag && lag <= other_last) {
            try_offset(lists, &best, 0, lag);
            try_offset(lists, &best, own_last, other_last - lag);
        }
    }
    return best;
}

/* Keys leave nothing to guess. False if either list has none. */
static bool by_key(const struct lists *lists, struct gp_pairing *out)
{
    struct gp_map unpaired = {0}; /* the other's, by key */
    for (size_t j = 0; j < lists->other_count; j++)
        if (lists->other[j]->key)
            *(size_t *)gp_map_get(&unpaired, &lists->other[j]->key, sizeof(uint64_t), sizeof j) = j;
    bool keyed = false;
    for (size_t i = 0; i < lists->own_count; i++)
        keyed |= lists->own[i]->key && gp_map_count(&unpaired);
    if (keyed)
        *out = new_pairing(lists);
    for (size_t i = 0; keyed && i < lists->own_count; i++) {
        size_t *partner = gp_map_find(&unpaired, &lists->own[i]->key, sizeof(uint64_t));
        if (!partner)
            continue;
        out->partners[i] = (int64_t)*partner;
        out->plausible++;
        gp_map_remove(&unpaired, partner);
    }
    gp_map_clear(&unpaired);
    return keyed;
}

static bool is_causal(const struct lists *lists)
{
    for (size_t i = 0; i < lists->own_count; i++)
        if (gp_ops[lists->own[i]->call.op].waits_for_all &&
            !meet(lists->own[i], lists->other[i], 0))
            return false;
    return true;
}

/* A loop looks much the same a step later, so the clocks are believed wherever they explain about
 * as much as an offset would. */
struct gp_pairing gp_pairing_find(const gp_operation_list *own, const gp_operation_list *other)
{
    struct lists lists = {own->items, other->items, own->count, other->count};
    if (!own->count || !other->count)
        return new_pairing(&lists);
    struct gp_pairing found;
    if (by_key(&lists, &found))
        return found;
    bool agreed = own->count == other->count && agree(&lists, 0, 0, own->count);
    found = agreed ? by_order(&lists) : by_search(&lists);
    if (agreed && is_causal(&lists))
        return found;
    struct gp_pairing timed = by_time(&lists, 0);
    bool closer = agreed ? FAR_CLOSER * timed.gap_ns < found.gap_ns
                         : timed.gap_ns <= found.gap_ns + GP_PAIRING_TOLERANCE_NS;
    keep(&found, timed,
         2 * timed.plausible >= GP_MIN(own->count, other->count) &&
             (closer || (agreed ? timed.plausible > found.plausible
                                : merit_of(&lists, &timed) >= merit_of(&lists, &found))));
    return found;
}
