#include "proto/intervals.h"

void gp_intervals_append(gp_intervals *set, struct gp_interval next)
{
    struct gp_interval *last = set->count ? &set->items[set->count - 1] : NULL;
    if (next.end_ns <= next.start_ns)
        return;
    if (last && next.start_ns <= last->end_ns)
        last->end_ns = GP_MAX(last->end_ns, next.end_ns);
    else
        GP_PUSH(*set) = next;
}

static int compare_starts(const void *a, const void *b)
{
    return GP_COMPARE(((const struct gp_interval *)a)->start_ns,
                      ((const struct gp_interval *)b)->start_ns);
}

void gp_intervals_unite(gp_intervals *set)
{
    GP_SORT(*set, compare_starts);
    size_t count = set->count;
    set->count = 0;
    for (size_t i = 0; i < count; i++)
        gp_intervals_append(set, set->items[i]);
}

void gp_intervals_subtract(gp_intervals *set, const gp_intervals *holes)
{
    gp_intervals left = {0};
    GP_EACH (whole, *set) {
        int64_t from_ns = whole->start_ns;
        for (size_t i = gp_intervals_seek(holes, from_ns);
             i < holes->count && holes->items[i].start_ns < whole->end_ns; i++) {
            gp_intervals_append(&left, (struct gp_interval){from_ns, holes->items[i].start_ns});
            from_ns = holes->items[i].end_ns;
        }
        gp_intervals_append(&left, (struct gp_interval){from_ns, whole->end_ns});
    }
    free(set->items);
    *set = left;
}

const struct gp_interval *gp_intervals_clip(const gp_intervals *set, int64_t now_ns,
                                            int64_t *until_ns)
{
    size_t next = gp_intervals_seek(set, now_ns);
    if (next == set->count)
        return NULL;
    const struct gp_interval *found = &set->items[next];
    bool inside = found->start_ns <= now_ns;
    *until_ns = GP_MIN(*until_ns, inside ? found->end_ns : found->start_ns);
    return inside ? found : NULL;
}

bool gp_intervals_hold(const gp_intervals *set, int64_t start_ns, int64_t end_ns)
{
    const struct gp_interval *found = gp_intervals_find(set, start_ns);
    return found && end_ns <= found->end_ns;
}

int64_t gp_intervals_measure(const gp_intervals *set, int64_t start_ns, int64_t end_ns)
{
    int64_t total_ns = 0;
    for (size_t i = gp_intervals_seek(set, start_ns);
         start_ns < end_ns && i < set->count && set->items[i].start_ns < end_ns; i++)
        total_ns += GP_MIN(end_ns, set->items[i].end_ns) - GP_MAX(start_ns, set->items[i].start_ns);
    return total_ns;
}

struct gp_witness gp_witness_new(const gp_intervals *traced)
{
    struct gp_witness witness = {traced, gp_alloc(traced->count, sizeof *witness.seen)};
    for (size_t i = 0; i < traced->count; i++)
        witness.seen[i] =
            (struct gp_interval){traced->items[i].start_ns == INT64_MIN ? INT64_MIN : INT64_MAX,
                                 traced->items[i].end_ns == INT64_MAX ? INT64_MAX : INT64_MIN};
    return witness;
}

static struct gp_interval *seen_around(const struct gp_witness *witness, int64_t at_ns)
{
    const struct gp_interval *found =
        witness->traced ? gp_intervals_find(witness->traced, at_ns) : NULL;
    return found ? &witness->seen[found - witness->traced->items] : NULL;
}

void gp_witness_note(struct gp_witness *witness, int64_t at_ns)
{
    struct gp_interval *seen = seen_around(witness, at_ns);
    if (seen)
        gp_interval_widen(seen, (struct gp_interval){at_ns, at_ns});
}

bool gp_witness_vouches(const struct gp_witness *witness, int64_t at_ns)
{
    const struct gp_interval *seen = seen_around(witness, at_ns);
    return seen && seen->start_ns <= at_ns && at_ns <= seen->end_ns;
}

void gp_witness_free(struct gp_witness *witness)
{
    free(witness->seen);
}
