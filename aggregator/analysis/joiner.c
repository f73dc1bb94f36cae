#include "aggregator/analysis/joiner.h"

enum {
    TIME_BITS = 30,
    DIGIT_BITS = 10,
    AHEAD = 16,
    ARRIVALS_FOR_THREADS = 2000,
    DIGITS = 1 << DIGIT_BITS,
};

struct gp_joiner gp_joiner_new(struct gp_ledger *ledger, const struct gp_run *run)
{
    return (struct gp_joiner){gp_collectives_new(ledger, run), .exchanges.ledger = ledger};
}

static void list(struct gp_joiner *joiner, const struct gp_reducer *reducers, size_t count)
{
    int64_t first_ns = INT64_MAX;
    size_t *firsts = gp_alloc(count, sizeof *firsts), total = 0;
    for (size_t r = 0; r < count; total += reducers[r++].arrivals.count) {
        firsts[r] = total;
        if (reducers[r].arrivals.count)
            first_ns = GP_MIN(first_ns, reducers[r].arrivals.items->start_ns);
    }
    GP_RESERVE(joiner->candidates, total);
    GP_RESERVE(joiner->entries, total);
    joiner->entries.count = total;
#pragma omp parallel for schedule(dynamic, 16) if (total > ARRIVALS_FOR_THREADS)
    for (size_t r = 0; r < count; r++) {
        size_t place = firsts[r];
        GP_EACH (arrival, reducers[r].arrivals) {
            struct gp_candidate *candidate = &joiner->candidates.items[place];
            candidate->arrival = *arrival;
            candidate->operations = reducers[r].operations.items + arrival->first_operation;
            gp_contents_find(&candidate->contents, arrival, candidate->operations);
            joiner->entries.items[place] = (struct gp_joiner_entry){
                (uint32_t)GP_MAX(0, arrival->start_ns - first_ns), (uint32_t)place};
            place++;
        }
    }
    free(firsts);
}

/* A radix sort, so that ties stay in order of rank. */
static void sort(struct gp_joiner *joiner)
{
    GP_RESERVE(joiner->spare, joiner->entries.count);
    joiner->spare.count = joiner->entries.count;
    for (int shift = 0; shift < TIME_BITS && joiner->entries.count > 1; shift += DIGIT_BITS) {
        uint32_t places[DIGITS + 1] = {0};
        GP_EACH (entry, joiner->entries)
            places[1 + (entry->after_ns >> shift) % DIGITS]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        GP_EACH (entry, joiner->entries)
            joiner->spare.items[places[(entry->after_ns >> shift) % DIGITS]++] = *entry;
        __auto_type sorted = joiner->spare;
        joiner->spare = joiner->entries;
        joiner->entries = sorted;
    }
}

void gp_joiner_join(struct gp_joiner *joiner, const struct gp_reducer *reducers, size_t count)
{
    list(joiner, reducers, count);
    sort(joiner);
    const struct gp_joiner_entry *past = joiner->entries.items + joiner->entries.count;
    GP_EACH (entry, joiner->entries) {
        const struct gp_candidate *all = joiner->candidates.items, *one = &all[entry->candidate];
        if (past - entry > AHEAD) {
            gp_prefetch(&all[entry[AHEAD].candidate], sizeof *all);
            const struct gp_candidate *soon = &all[entry[AHEAD / 2].candidate];
            __builtin_prefetch(&soon->arrival.worker->attendances);
        }
        if (one->contents.collectives)
            gp_collectives_add(&joiner->collectives, &one->arrival, &one->contents);
        else
            gp_exchanges_add(&joiner->exchanges, &one->arrival, one->operations);
    }
}

void gp_joiner_finish(struct gp_joiner *joiner)
{
    gp_collectives_finish(&joiner->collectives);
    gp_exchanges_finish(&joiner->exchanges);
    free(joiner->candidates.items);
    free(joiner->entries.items);
    free(joiner->spare.items);
}
