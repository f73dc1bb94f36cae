#include "aggregator/import/stash.h"

#include <string.h>

#include "proto/batch.h"
#include "proto/hash.h"

static void widen(int64_t *first_ns, int64_t *last_ns, int64_t start_ns, int64_t end_ns)
{
    if (start_ns == GP_TRACE_NO_TIME)
        return;
    *first_ns = GP_MIN(*first_ns, start_ns);
    *last_ns = GP_MAX(*last_ns, end_ns);
}

static void seal(struct gp_part *part, enum gp_frame_kind kind, const void *records, size_t count)
{
    gp_batch_write(&part->frames, (struct gp_frame){kind, .records = (uint32_t)count}, records);
}

static void stash_work(const struct gp_pile *pile, struct gp_trace_file *file, struct gp_part *part)
{
    struct gp_work *batch = gp_alloc(GP_FRAME_MAX_RECORDS, sizeof *batch);
    size_t count = 0;
    GP_EACH (work, pile->work) {
        batch[count++] = (struct gp_work){
            work->start_ns, work->end_ns,       gp_trace_file_shape(file, &work->shape),
            work->bytes,    ++part->work_count, work->launch_ns,
            work->thread};
        widen(&part->first_work_ns, &part->last_work_ns, work->start_ns, work->end_ns);
        widen(&part->first_ns, &part->last_ns, work->start_ns, work->end_ns);
        widen(&part->first_ns, &part->last_ns, work->launch_ns, work->launch_ns);
        part->fingerprint += gp_hash_add((uint64_t)work->start_ns, (uint64_t)work->end_ns);
        if (count == GP_FRAME_MAX_RECORDS || (size_t)part->work_count == pile->work.count) {
            seal(part, GP_FRAME_WORK, batch, count);
            count = 0;
        }
    }
    free(batch);
}

/* The outer first. Of two with the same times, that is the one that PyTorch numbered first. */
static int compare_ranges(const void *left, const void *right)
{
    const struct gp_pile_range *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return GP_COMPARE(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? GP_COMPARE(b->end_ns, a->end_ns)
                                  : GP_COMPARE(a->external_id, b->external_id);
}

/* How many of its thread's ranges hold it. `threads` has the ends of those that are open. */
static int64_t depth_of(struct gp_map *threads, const struct gp_pile_range *range)
{
    gp_numbers *open = gp_map_get(threads, &range->thread, sizeof range->thread, sizeof *open);
    while (open->count && open->items[open->count - 1] < GP_MAX(range->end_ns, range->start_ns + 1))
        open->count--;
    GP_PUSH(*open) = range->end_ns;
    return (int64_t)open->count - 1;
}

static void stash_ranges(struct gp_pile *pile, uint32_t domain, struct gp_part *part)
{
    struct gp_range *batch = gp_alloc(GP_FRAME_MAX_RECORDS, sizeof *batch);
    struct gp_map threads = {0};
    size_t count = 0;
    GP_SORT(pile->ranges, compare_ranges);
    GP_EACH (range, pile->ranges) {
        batch[count++] = (struct gp_range){range->start_ns, range->end_ns,
                                           GP_RANGE_NESTED, range->name,
                                           range->number,   range->is_operator ? domain : 0,
                                           range->thread,   depth_of(&threads, range)};
        widen(&part->first_ns, &part->last_ns, range->start_ns, range->end_ns);
        if (count == GP_FRAME_MAX_RECORDS || range + 1 == pile->ranges.items + pile->ranges.count) {
            seal(part, GP_FRAME_RANGES, batch, count);
            count = 0;
        }
    }
    for (gp_numbers *open = gp_map_first(&threads); open; open = gp_map_next(open))
        free(open->items);
    gp_map_clear(&threads);
    free(batch);
}

void gp_stash_pile(struct gp_pile *pile, struct gp_trace_file *file, bool told_apart,
                   struct gp_part *part)
{
    size_t domain_bytes = told_apart ? strlen(GP_RANGE_OPERATORS) : 0;
    part->first_ns = part->first_work_ns = INT64_MAX;
    part->last_ns = part->last_work_ns = INT64_MIN;
    stash_work(pile, file, part);
    for (size_t first = 0; first < pile->memory.count; first += GP_FRAME_MAX_RECORDS)
        seal(part, GP_FRAME_MEMORY, pile->memory.items + first,
             GP_MIN(pile->memory.count - first, GP_FRAME_MAX_RECORDS));
    stash_ranges(pile, gp_trace_file_name(file, GP_RANGE_OPERATORS, domain_bytes), part);
    if (part->first_ns > part->last_ns)
        part->first_ns = part->last_ns = 0;
    if (part->first_work_ns > part->last_work_ns) {
        part->first_work_ns = part->first_ns;
        part->last_work_ns = part->last_ns;
        part->fingerprint = gp_hash_add((uint64_t)part->first_ns, (uint64_t)part->last_ns);
    }
}
