/* Each rank's peak of device memory, and how much it allocates in steady state. */
#include "aggregator/analysis/analyses.h"

struct visit {
    const struct gp_profile *profile;
    const struct gp_source *source;
    gp_intervals steady;    /* borrowed: the covered steps after warm-up */
    struct gp_map holdings; /* by device */
};

/* Notes that it had so many bytes for this time. */
static void hold(const struct visit *visit, struct gp_holding *holding, int64_t bytes,
                 int64_t from_ns, int64_t until_ns)
{
    struct gp_interval extent = visit->profile->survey.extent;
    const gp_intervals *covered = gp_cover_borrow(visit->profile->cover, visit->source);
    holding->peak_bytes = GP_MAX(holding->peak_bytes, bytes);
    holding->lowest_bytes = GP_MIN(holding->lowest_bytes, bytes);
    until_ns = GP_MIN(GP_MAX(until_ns, from_ns + 1), extent.end_ns);
    from_ns = GP_MAX(from_ns, extent.start_ns);
    if (from_ns < until_ns && gp_intervals_measure(covered, from_ns, until_ns))
        holding->covered_peak_bytes = GP_MAX(holding->covered_peak_bytes, bytes);
}

static void count_steady(const struct visit *visit, struct gp_holding *holding,
                         const struct gp_level *level)
{
    const struct gp_interval *step = gp_intervals_find(&visit->steady, level->at_ns);
    int64_t bytes = level->driver_change_bytes;
    if (!step || !bytes)
        return;
    int64_t *total = bytes > 0 ? &holding->steady_allocated_bytes : &holding->steady_freed_bytes;
    *total = GP_MIN(*total + llabs(bytes), GP_SANE_LIMIT);
    if (bytes < 0)
        return;
    holding->steady_allocations++;
    holding->allocating_steps += holding->last_step != step - visit->steady.items;
    holding->last_step = step - visit->steady.items;
}

static void add_level(void *context, const struct gp_level *level)
{
    struct visit *visit = context;
    struct gp_holding *holding =
        gp_map_get(&visit->holdings, &level->device, sizeof level->device, sizeof *holding);
    if (!holding->source)
        *holding =
            (struct gp_holding){visit->source,
                                {.at_ns = INT64_MIN, .bytes = level->bytes - level->change_bytes},
                                .covered_peak_bytes = INT64_MIN,
                                .peak_reserved_bytes = -1,
                                .steps = (int64_t)visit->steady.count,
                                .last_step = -1};
    hold(visit, holding, holding->last.bytes, holding->last.at_ns, level->at_ns);
    holding->peak_reserved_bytes = GP_MAX(holding->peak_reserved_bytes, level->reserved_bytes);
    holding->allocations += level->change_bytes > 0;
    holding->frees += level->change_bytes < 0;
    holding->last = *level;
    count_steady(visit, holding, level);
}

static gp_intervals borrow_steady_steps(const struct gp_cover *cover,
                                        const struct gp_source *source)
{
    size_t first = GP_MAX(cover->first_step, cover->steps.warm_up),
           past = cover->first_step + cover->step_count;
    if (first >= past)
        return (gp_intervals){0};
    return (gp_intervals){gp_cover_borrow_steps(cover, source)->items + first,
                          .count = past - first};
}

static void read_memory(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    const struct gp_profile *profile = context;
    struct visit visit = {profile, source, .steady = borrow_steady_steps(profile->cover, source)};
    struct gp_omissions omissions = {0};
    gp_levels_visit(source, add_level, &visit, &omissions);
    size_t count = gp_map_count(&visit.holdings);
    GP_CARRY(result, omissions);
    GP_CARRY(result, count);
    for (struct gp_holding *h = gp_map_first(&visit.holdings); h; h = gp_map_next(h)) {
        hold(&visit, h, h->last.bytes, h->last.at_ns, INT64_MAX);
        GP_CARRY(result, *h);
    }
    gp_map_clear(&visit.holdings);
}

static void add_source(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    struct gp_profile *profile = context;
    size_t count = 0;
    gp_parcel_carry_sums(result, &profile->omissions, sizeof profile->omissions);
    for (GP_CARRY(result, count); count; count--) {
        struct gp_holding *holding = &GP_PUSH(profile->survey.holdings);
        GP_CARRY(result, *holding);
        holding->source = source;
    }
}

void gp_survey_take_memory(struct gp_profile *profile)
{
    gp_run_share_out(profile->run, read_memory, add_source, profile, false);
}

/* Where levels are relative, the lowest was at least 0. */
static void set_peaks(struct gp_table *t, const struct gp_holding *holding)
{
    bool relative = holding->last.certainty == GP_LEVEL_RELATIVE;
    int64_t base_bytes = relative ? -holding->lowest_bytes : 0;
    gp_table_set_integer(t, "peak_bytes", base_bytes + holding->peak_bytes);
    if (holding->covered_peak_bytes != INT64_MIN)
        gp_table_set_integer(t, "covered_peak_bytes", base_bytes + holding->covered_peak_bytes);
    gp_table_set_integer(t, "lower_bound", relative);
    if (relative) {
        gp_table_mark_at_least(t, "peak_bytes");
        gp_table_mark_at_least(t, "covered_peak_bytes");
    }
}

struct gp_table gp_memory_tabulate(const struct gp_profile *profile)
{
    static const struct gp_column columns[] = {
        {"rank", GP_UNIT_NUMBER},
        {"gpu_index", GP_UNIT_NUMBER},
        {"basis", GP_UNIT_TEXT},
        {"peak_bytes", GP_UNIT_BYTES},
        {"covered_peak_bytes", GP_UNIT_BYTES},
        {"lower_bound", GP_UNIT_FLAG},
        {"peak_reserved_bytes", GP_UNIT_BYTES},
        {"allocations", GP_UNIT_NUMBER},
        {"frees", GP_UNIT_NUMBER},
        {"driver_allocations_per_step", GP_UNIT_RATIO},
        {"driver_bytes_per_step", GP_UNIT_BYTES},
        {0},
    };
    struct gp_table t = gp_table_new(columns);
    GP_EACH (holding, profile->survey.holdings) {
        bool tensors = holding->last.kind == GP_MEMORY_TENSOR;
        gp_table_add_row(&t);
        gp_table_set_integer(&t, "rank", holding->source->rank);
        gp_table_set_integer(&t, "gpu_index", holding->last.device);
        gp_table_set_text(&t, "basis", tensors ? "tensors" : "driver");
        if (holding->last.certainty != GP_LEVEL_UNKNOWN)
            set_peaks(&t, holding);
        if (holding->peak_reserved_bytes >= 0)
            gp_table_set_integer(&t, "peak_reserved_bytes", holding->peak_reserved_bytes);
        gp_table_set_integer(&t, "allocations", holding->allocations);
        gp_table_set_integer(&t, "frees", holding->frees);
        if (!holding->steps || (tensors && holding->peak_reserved_bytes < 0))
            continue;
        gp_table_set_real(&t, "driver_allocations_per_step",
                          (double)holding->steady_allocations / (double)holding->steps);
        gp_table_set_integer(&t, "driver_bytes_per_step",
                             holding->steady_allocated_bytes / holding->steps);
    }
    return t;
}
