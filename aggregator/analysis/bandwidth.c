/* The collectives table: how fast each kind of meeting moved its bytes. */
#include <math.h>
#include <string.h>

#include "aggregator/analysis/analyses.h"
#include "proto/terms.h"

static const struct gp_column columns[] = {
    {"communicator", GP_UNIT_TEXT},
    {"communicator_name", GP_UNIT_TEXT},
    {"op", GP_UNIT_TEXT},
    {"ranks", GP_UNIT_NUMBER},
    {"nodes", GP_UNIT_NUMBER},
    {"bytes", GP_UNIT_BYTES},
    {"count", GP_UNIT_NUMBER},
    {"operations", GP_UNIT_NUMBER},
    {"type", GP_UNIT_TEXT},
    {"algorithm", GP_UNIT_TEXT},
    {"protocol", GP_UNIT_TEXT},
    {"transfer_ns", GP_UNIT_NS},
    {"total_transfer_ns", GP_UNIT_NS},
    {"mean_wait_ns", GP_UNIT_NS},
    {"algbw_gb_per_s", GP_UNIT_GB_PER_S},
    {"busbw_gb_per_s", GP_UNIT_GB_PER_S},
    {"lower_bound", GP_UNIT_FLAG},
    {0},
};

double gp_bandwidth_bus_factor(const struct gp_meeting_kind *kind)
{
    double others = (double)(kind->ranks - 1) / (double)kind->ranks;
    const double factors[] = {[GP_BUS_NONE] = NAN,
                              [GP_BUS_ONE] = 1,
                              [GP_BUS_OTHERS] = others,
                              [GP_BUS_OTHERS_TWICE] = 2 * others};
    return factors[gp_ops[kind->op].bus];
}

static void add_row(struct gp_table *t, struct gp_meeting_totals *totals)
{
    const struct gp_meeting_kind *kind = &totals->kind;
    int64_t count = (int64_t)totals->transfers_ns.count;
    double transfer_ns = gp_numbers_median(&totals->transfers_ns);
    bool measurable = kind->bytes && transfer_ns > 0 && !totals->lopsided;
    double algbw = measurable ? (double)kind->bytes / transfer_ns : NAN;
    gp_table_add_row(t);
    gp_table_set_text(t, "communicator", kind->communicator->label);
    gp_table_set_text(t, "communicator_name", kind->communicator->name);
    gp_table_set_text(t, "op", gp_ops[kind->op].name);
    gp_table_set_integer(t, "ranks", kind->ranks);
    if (kind->communicator->nodes &&
        (kind->ranks == kind->communicator->size || kind->communicator->nodes == 1))
        gp_table_set_integer(t, "nodes", kind->communicator->nodes);
    if (!kind->unsized)
        gp_table_set_integer(t, "bytes", kind->bytes);
    gp_table_set_integer(t, "count", count);
    gp_table_set_integer(t, "operations", kind->operations);
    gp_table_set_text(t, "type", totals->method.type);
    gp_table_set_text(t, "algorithm", totals->method.algorithm);
    gp_table_set_text(t, "protocol", totals->method.protocol);
    gp_table_set_integer(t, "transfer_ns", llround(transfer_ns));
    gp_table_set_integer(t, "total_transfer_ns", totals->transfer_ns);
    gp_table_set_integer(t, "mean_wait_ns", totals->wait_ns / GP_MAX(count, 1));
    gp_table_set_real(t, "algbw_gb_per_s", algbw);
    gp_table_set_real(t, "busbw_gb_per_s", algbw * gp_bandwidth_bus_factor(kind));
    gp_table_set_integer(t, "lower_bound", totals->has_requests);
    if (totals->has_requests) {
        gp_table_mark_at_least(t, "algbw_gb_per_s");
        gp_table_mark_at_least(t, "busbw_gb_per_s");
    }
}

/* The most time first. */
static int compare_totals(const void *left, const void *right)
{
    const struct gp_meeting_totals *a = *(void *const *)left, *b = *(void *const *)right;
    const int order[] = {
        GP_COMPARE(b->transfer_ns, a->transfer_ns),
        strcmp(a->kind.communicator->label, b->kind.communicator->label),
        GP_COMPARE(a->kind.op, b->kind.op),
        GP_COMPARE(b->kind.bytes, a->kind.bytes),
    };
    for (size_t i = 0; i < GP_COUNT(order); i++)
        if (order[i])
            return order[i];
    return GP_COMPARE(a->kind.ranks, b->kind.ranks);
}

struct gp_table gp_bandwidth_tabulate(const struct gp_profile *profile)
{
    GP_ARRAY(void *) rows = {0};
    for (void *totals = gp_map_first(&profile->ledger.totals); totals; totals = gp_map_next(totals))
        GP_PUSH(rows) = totals;
    GP_SORT(rows, compare_totals);
    struct gp_table t = gp_table_new(columns);
    GP_EACH (totals, rows)
        add_row(&t, *totals);
    free(rows.items);
    return t;
}
