/* The windows in which a run was traced, and the collectives that it counted throughout. */
#include "aggregator/analysis/analyses.h"
#include "proto/terms.h"

struct gp_table gp_windows_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"start_ns", GP_UNIT_NS},       {"time_ns", GP_UNIT_NS},      {"steps", GP_UNIT_NUMBER},
        {"first_step", GP_UNIT_NUMBER}, {"mean_step_ns", GP_UNIT_NS}, {0},
    };
    const struct gp_steps *steps = &profile->cover->steps;
    struct gp_table t = gp_table_new(columns);
    size_t next = 0;
    GP_EACH (window, profile->run->windows) {
        int64_t count = 0, total_ns = 0;
        gp_table_add_row(&t);
        gp_table_set_integer(&t, "start_ns", window->start_ns - profile->run->start_ns);
        gp_table_set_integer(&t, "time_ns", window->end_ns - window->start_ns);
        for (; next < steps->count &&
               steps->by_source[steps->leader].steps.items[next].start_ns < window->end_ns;
             next++, count++)
            total_ns += steps->times_ns[next];
        if (steps->count)
            gp_table_set_integer(&t, "steps", count);
        if (count) {
            gp_table_set_integer(&t, "first_step", (int64_t)next - count + 1);
            gp_table_set_integer(&t, "mean_step_ns", total_ns / count);
        }
    }
    return t;
}

struct total {
    struct key {
        const struct gp_communicator *communicator;
        int64_t op;
    } key;
    int64_t count, bytes; /* the second is -1 if unknown */
};

/* Every member counts a collective, and the one that has got furthest tells. A message is counted
 * by its sender alone. */
static void add_tally(struct gp_map *totals, const struct gp_source *source,
                      const struct gp_tally *tally)
{
    const struct gp_membership *own = gp_source_borrow_membership(source, tally->communicator);
    if (!own || tally->op == GP_OP_RECV)
        return;
    struct key key = {own->communicator, tally->op};
    struct total *total = gp_map_get(totals, &key, sizeof key, sizeof *total);
    total->key = key;
    int64_t members = tally->shares ? own->size : 1;
    int64_t bytes = members && tally->bytes < GP_SANE_LIMIT / members ? tally->bytes * members : -1;
    if (tally->op == GP_OP_SEND)
        *total = (struct total){key, GP_MIN(GP_SANE_LIMIT, total->count + tally->count),
                                GP_MIN(GP_SANE_LIMIT, total->bytes + bytes)};
    else if (tally->count > total->count || (tally->count == total->count && bytes >= total->bytes))
        *total = (struct total){key, tally->count, bytes};
}

struct gp_table gp_tallies_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"communicator", GP_UNIT_TEXT}, {"op", GP_UNIT_TEXT},     {"ranks", GP_UNIT_NUMBER},
        {"count", GP_UNIT_NUMBER},      {"bytes", GP_UNIT_BYTES}, {0},
    };
    struct gp_map totals = {0};
    GP_EACH (source, profile->run->sources)
        for (const void *tally = gp_map_first(&source->tallies); tally; tally = gp_map_next(tally))
            add_tally(&totals, source, tally);
    struct gp_table t = gp_table_new(columns);
    for (const struct total *total = gp_map_first(&totals); total; total = gp_map_next(total)) {
        gp_table_add_row(&t);
        gp_table_set_text(&t, "communicator", total->key.communicator->label);
        gp_table_set_text(&t, "op", gp_ops[total->key.op].name);
        if (!total->key.communicator->unsized)
            gp_table_set_integer(&t, "ranks", total->key.communicator->size);
        gp_table_set_integer(&t, "count", total->count);
        if (total->bytes >= 0)
            gp_table_set_integer(&t, "bytes", total->bytes);
    }
    gp_map_clear(&totals);
    return t;
}
