/* The run's clock is the first aggregator's and, from a handover on, the next one's plus a
 * constant. All sources take the same constant, so its error moves them together. */
#include "aggregator/timeline/handover.h"

#include "aggregator/timeline/relays.h"

/* What to add to an offset from this reference to have one from the run's clock; or NULL. */
static int64_t *shift_of(const struct gp_map *shifts, const struct gp_probes *probes)
{
    return gp_map_find(shifts, &probes->reference, sizeof probes->reference);
}

static void set_shift(struct gp_map *shifts, uint64_t reference, int64_t shift_ns)
{
    if (llabs(shift_ns) < GP_SANE_LIMIT)
        *(int64_t *)gp_map_get(shifts, &reference, sizeof reference, sizeof shift_ns) = shift_ns;
}

static int64_t offset_at(const struct gp_probes *probes, int64_t at_ns)
{
    const gp_offsets *lows = &probes->lows;
    struct gp_clock_fit fit = gp_clock_fit(lows, &probes->highs, at_ns,
                                           GP_MAX(at_ns, lows->items[lows->count - 1].at_ns));
    int64_t offset_ns = gp_clock_fit_offset(&fit, at_ns);
    free(fit.knots.items);
    return gp_sane(offset_ns);
}

/* A source that has probed one aggregator and then the next relates the two. */
static void relate(struct gp_map *shifts, const struct gp_source *source)
{
    for (size_t i = 1; i < source->probes.count; i++) {
        const struct gp_probes *after = &source->probes.items[i], *before = after - 1;
        const int64_t *earlier = shift_of(shifts, before), *later = shift_of(shifts, after);
        if (!earlier == !later)
            continue;
        int64_t at_ns = after->lows.items[0].at_ns;
        int64_t step_ns = offset_at(before, at_ns) - offset_at(after, at_ns);
        if (earlier)
            set_shift(shifts, after->reference, *earlier + step_ns);
        else
            set_shift(shifts, before->reference, *later - step_ns);
    }
}

static void add_shifted(gp_offsets *all, const gp_offsets *some, int64_t shift_ns)
{
    GP_EACH (one, *some)
        GP_PUSH(*all) = (struct gp_offset){one->at_ns, gp_sane(one->offset_ns + shift_ns)};
}

static void refit(struct gp_source *source, const struct gp_map *shifts, const gp_relays *relays)
{
    gp_offsets lows = {0}, highs = {0};
    GP_EACH (probes, source->probes) {
        const int64_t *shift_ns = shift_of(shifts, probes);
        bool direct = shift_ns && !*shift_ns;
        if ((direct || !gp_relays_convert(relays, probes, &lows, &highs)) && shift_ns) {
            add_shifted(&lows, &probes->lows, *shift_ns);
            add_shifted(&highs, &probes->highs, *shift_ns);
        }
    }
    if (lows.count)
        gp_source_fit_clock(source, &lows, &highs);
    free(lows.items);
    free(highs.items);
}

void gp_handover_join_clocks(struct gp_run *run, uint64_t reference)
{
    bool probed = false;
    GP_EACH (source, run->sources)
        probed |= source->clock.measured;
    GP_EACH (source, run->sources) /* the first aggregator may have died before anyone came */
        if (!probed && source->probes.count)
            reference = source->probes.items[0].reference;

    struct gp_map shifts = {0};
    set_shift(&shifts, reference, 0);
    for (size_t known = 0; known < gp_map_count(&shifts);) {
        known = gp_map_count(&shifts);
        GP_EACH (source, run->sources)
            relate(&shifts, source);
    }
    gp_relays relays = gp_relays_take(run);
    GP_EACH (relay, relays)
        refit(relay, &shifts, &(gp_relays){0});
    GP_EACH (source, run->sources)
        refit(source, &shifts, &relays);
    gp_relays_free(&relays);
    gp_map_clear(&shifts);
}
