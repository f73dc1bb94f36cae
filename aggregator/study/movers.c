#include "aggregator/study/movers.h"

#include <math.h>
#include <string.h>

#define LEAST_SHARE 0.001 /* of the baseline's step */

enum {
    MAX_ROWS = 20 /* for a configuration */
};

#define MOVER_COLUMNS                                                                              \
    {"baseline_count", GP_UNIT_RATIO}, {"count", GP_UNIT_RATIO}, {"baseline_ns", GP_UNIT_NS},      \
        {"time_ns", GP_UNIT_NS},                                                                   \
    {                                                                                              \
        "change_ns", GP_UNIT_NS                                                                    \
    }

static const struct gp_column kernel_columns[] = {
    {"configuration", GP_UNIT_TEXT}, {"name", GP_UNIT_TEXT}, MOVER_COLUMNS, {0}};

static const struct gp_column collective_columns[] = {
    {"configuration", GP_UNIT_TEXT}, {"op", GP_UNIT_TEXT}, {"ranks", GP_UNIT_NUMBER},
    {"bytes", GP_UNIT_BYTES},        MOVER_COLUMNS,        {0}};

struct mover {
    const char *name;
    double ranks, bytes;
    double count[2], time_ns[2]; /* the baseline's, then the other's */
};

/* What turns a run's total over all ranks into its share of a rank's step in its configuration. */
static double weight_of(const struct gp_configuration *of, const struct gp_entry *run)
{
    return 1 /
           (gp_entry_number(run, GP_TABLE_STEPS, "count") * run->workers * (double)of->runs.count);
}

/* A communication kernel's time is mostly that of its collectives, and waiting. */
static void add_kernels(struct gp_map *movers, const struct gp_entry *run, int side, double weight)
{
    const struct gp_table *t = &run->report.tables[GP_TABLE_KERNELS];
    for (size_t row = 0; row < t->row_count; row++) {
        const char *name = gp_table_borrow_cell(t, row, "name")->text;
        if (gp_table_borrow_cell(t, row, "communicates")->integer)
            continue;
        struct mover *mover = gp_map_get(movers, name, strlen(name), sizeof *mover);
        mover->name = name;
        mover->count[side] += weight * gp_table_number(t, row, "launches");
        mover->time_ns[side] += weight * gp_table_number(t, row, "time_ns");
    }
}

static void add_collectives(struct gp_map *movers, const struct gp_entry *run, int side,
                            double weight)
{
    const struct gp_table *t = &run->report.tables[GP_TABLE_COLLECTIVES];
    for (size_t row = 0; row < t->row_count; row++) {
        const char *op = gp_table_borrow_cell(t, row, "op")->text;
        double ranks = gp_table_number(t, row, "ranks"), bytes = gp_table_number(t, row, "bytes");
        char *key = gp_format("%s %.0f %.0f", op, ranks, bytes);
        struct mover *mover = gp_map_get(movers, key, strlen(key), sizeof *mover);
        free(key);
        mover->name = op;
        mover->ranks = ranks;
        mover->bytes = bytes;
        mover->count[side] += weight * ranks * gp_table_number(t, row, "count");
        mover->time_ns[side] += weight * ranks * gp_table_number(t, row, "total_transfer_ns");
    }
}

static double change_of(const struct mover *mover)
{
    return mover->time_ns[1] - mover->time_ns[0];
}

static int compare_movers(const void *left, const void *right)
{
    const struct mover *a = left, *b = right;
    int order = GP_COMPARE(fabs(change_of(b)), fabs(change_of(a)));
    return order ? order : strcmp(a->name, b->name);
}

/* Empties the map. */
static void add_rows(struct gp_table *t, struct gp_map *movers, const char *name, double least_ns)
{
    GP_ARRAY(struct mover) rows = {0};
    for (const struct mover *one = gp_map_first(movers); one; one = gp_map_next(one))
        if (fabs(change_of(one)) >= least_ns)
            GP_PUSH(rows) = *one;
    GP_SORT(rows, compare_movers);
    rows.count = GP_MIN(rows.count, MAX_ROWS);
    GP_EACH (row, rows) {
        gp_table_add_row(t);
        gp_table_set_text(t, "configuration", name);
        gp_table_set_text(t, t->columns == kernel_columns ? "name" : "op", row->name);
        if (t->columns == collective_columns) {
            gp_table_set_rounded(t, "ranks", row->ranks);
            gp_table_set_rounded(t, "bytes", row->bytes);
        }
        gp_table_set_real(t, "baseline_count", row->count[0]);
        gp_table_set_real(t, "count", row->count[1]);
        gp_table_set_rounded(t, "baseline_ns", row->time_ns[0]);
        gp_table_set_rounded(t, "time_ns", row->time_ns[1]);
        gp_table_set_rounded(t, "change_ns", change_of(row));
    }
    free(rows.items);
    gp_map_clear(movers);
}

void gp_movers_begin(struct gp_study *study)
{
    study->tables[GP_STUDY_KERNELS] = gp_table_new(kernel_columns);
    study->tables[GP_STUDY_COLLECTIVES] = gp_table_new(collective_columns);
}

void gp_movers_add(struct gp_study *study, const struct gp_configuration *baseline,
                   const struct gp_configuration *other, double scale)
{
    struct gp_map kernels = {0}, collectives = {0};
    for (int side = 0; side < 2; side++) {
        const struct gp_configuration *of = side ? other : baseline;
        GP_EACH (run, of->runs) {
            double weight = weight_of(of, *run) * (side ? scale : 1);
            add_kernels(&kernels, *run, side, weight);
            add_collectives(&collectives, *run, side, weight);
        }
    }
    double least_ns = LEAST_SHARE * baseline->step.mean;
    add_rows(&study->tables[GP_STUDY_KERNELS], &kernels, other->name, least_ns);
    add_rows(&study->tables[GP_STUDY_COLLECTIVES], &collectives, other->name, least_ns);
}

struct flow {
    const char *op;
    double count, bytes, time_ns;
    double bus_bytes, median_ns; /* of the sizes that have a bandwidth */
};

static void add_flows(struct gp_map *flows, const struct gp_entry *run, double weight)
{
    const struct gp_table *t = &run->report.tables[GP_TABLE_COLLECTIVES];
    for (size_t row = 0; row < t->row_count; row++) {
        const char *op = gp_table_borrow_cell(t, row, "op")->text;
        double ranks = gp_table_number(t, row, "ranks");
        double count = weight * ranks * gp_table_number(t, row, "count");
        double busbw = gp_table_number(t, row, "busbw_gb_per_s");
        if (ranks < 2 || isnan(busbw))
            continue;
        struct flow *flow = gp_map_get(flows, op, strlen(op), sizeof *flow);
        flow->op = op;
        flow->count += count;
        flow->bytes += count * gp_table_number(t, row, "bytes");
        flow->time_ns += weight * ranks * gp_table_number(t, row, "total_transfer_ns");
        flow->median_ns += count * gp_table_number(t, row, "transfer_ns");
        flow->bus_bytes += count * gp_table_number(t, row, "transfer_ns") * busbw;
    }
}

struct gp_traffic gp_movers_traffic(const struct gp_configuration *of)
{
    struct gp_map flows = {0};
    struct flow most = {0};
    GP_EACH (run, of->runs)
        add_flows(&flows, *run, weight_of(of, *run));
    for (const struct flow *flow = gp_map_first(&flows); flow; flow = gp_map_next(flow))
        most = flow->time_ns > most.time_ns ? *flow : most;
    gp_map_clear(&flows);
    if (!most.op)
        return (struct gp_traffic){NULL, NAN, NAN, NAN};
    return (struct gp_traffic){most.op, most.count, most.bytes / most.count,
                               most.bus_bytes / most.median_ns};
}
