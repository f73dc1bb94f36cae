#include "aggregator/analysis/joiner.h"

enum {
    TIME_BITS = 30,
    DIGIT_BITS = 10,
    AHEAD = 16,
    DIGITS = 1 << DIGIT_BITS,
};

struct gp_joiner gp_joiner_new(struct gp_ledger *ledger)
{
    return (struct gp_joiner){.collectives.ledger = ledger, .exchanges.ledger = ledger};
}

static void list(struct gp_joiner *joiner, const struct gp_reducer *reducers, size_t count)
{
    int64_t first_ns = INT64_MAX;
    for (const struct gp_reducer *reducer = reducers; reducer < reducers + count; reducer++)
        if (reducer->arrivals.count)
            first_ns = GP_MIN(first_ns, reducer->arrivals.items->start_ns);
    joiner->entries.count = 0;
    for (uint32_t r = 0; r < count; r++)
        for (uint32_t a = 0; a < reducers[r].arrivals.count; a++) {
            int64_t after_ns = GP_MAX(0, reducers[r].arrivals.items[a].start_ns - first_ns);
            GP_PUSH(joiner->entries) = (struct gp_joiner_entry){(uint32_t)after_ns, r, a};
        }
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

/* Each arrival is of another rank than the one before, so none of it is in the cache. */
static void prefetch(const struct gp_reducer *reducers, const struct gp_joiner_entry *entry)
{
    const struct gp_reducer *far = &reducers[entry[AHEAD].reducer],
                            *near = &reducers[entry[AHEAD / 2].reducer];
    const struct gp_arrival *arrival = &near->arrivals.items[entry[AHEAD / 2].arrival];
    const struct gp_call *operation = &near->operations.items[arrival->first_operation];
    const void *wanted[] = {&far->arrivals.items[entry[AHEAD].arrival],
                            &far->arrivals.items[entry[AHEAD].arrival].first_operation,
                            &far->source->memberships,
                            &operation->op,
                            &operation->protocol,
                            &operation->flags,
                            arrival->worker,
                            &arrival->worker->meetings,
                            &arrival->worker->attendances,
                            near->source->memberships.items + 1};
    for (size_t i = 0; i < GP_COUNT(wanted); i++)
        __builtin_prefetch(wanted[i]);
}

void gp_joiner_join(struct gp_joiner *joiner, const struct gp_reducer *reducers, size_t count)
{
    list(joiner, reducers, count);
    sort(joiner);
    GP_EACH (entry, joiner->entries) {
        if (entry + AHEAD < joiner->entries.items + joiner->entries.count)
            prefetch(reducers, entry);
        const struct gp_reducer *reducer = &reducers[entry->reducer];
        const struct gp_arrival *arrival = &reducer->arrivals.items[entry->arrival];
        const struct gp_call *operations = reducer->operations.items + arrival->first_operation;
        if (!gp_collectives_add(&joiner->collectives, arrival, operations))
            gp_exchanges_add(&joiner->exchanges, arrival, operations);
    }
}

void gp_joiner_finish(struct gp_joiner *joiner)
{
    gp_collectives_finish(&joiner->collectives);
    gp_exchanges_finish(&joiner->exchanges);
    free(joiner->entries.items);
    free(joiner->spare.items);
}
