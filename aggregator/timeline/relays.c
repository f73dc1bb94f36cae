#include "aggregator/timeline/relays.h"

gp_relays gp_relays_take(struct gp_run *run)
{
    gp_relays relays = {0};
    size_t kept = 0;
    GP_EACH (source, run->sources)
        if (source->relayed_clock && !source->identified)
            GP_PUSH(relays) = *source;
        else
            run->sources.items[kept++] = *source;
    run->sources.count = kept;
    return relays;
}

void gp_relays_free(gp_relays *relays)
{
    GP_EACH (relay, *relays)
        gp_source_free(relay);
    free(relays->items);
}

/* Before its first sample and after its last status, its clock may have drifted any way. */
static double error_at(const struct gp_source *relay, int64_t at_ns)
{
    double outside_ns =
        GP_MAX((double)relay->start_ns - (double)at_ns, (double)at_ns - (double)relay->last_ns);
    return (double)relay->clock.error_ns + GP_CLOCK_MAX_DRIFT * GP_MAX(0, outside_ns);
}

typedef GP_ARRAY(const struct gp_source *) candidates;

/* An aggregator that was started again has a source for each life. `side` is -1 for a low. */
static struct gp_offset convert(const candidates *all, struct gp_offset bound, int side)
{
    int64_t at_ns = bound.at_ns - bound.offset_ns;
    const struct gp_source *best = all->items[0];
    GP_EACH (relay, *all)
        best = error_at(*relay, at_ns) < error_at(best, at_ns) ? *relay : best;
    int64_t error_ns = (int64_t)GP_MIN(error_at(best, at_ns) + 1, (double)GP_SANE_LIMIT);
    bound.offset_ns = gp_sane(bound.offset_ns + gp_sane(gp_clock_fit_offset(&best->clock, at_ns)) +
                              side * error_ns);
    return bound;
}

bool gp_relays_convert(const gp_relays *relays, const struct gp_probes *probes, gp_offsets *lows,
                       gp_offsets *highs)
{
    candidates all = {0};
    GP_EACH (relay, *relays)
        if (relay->relayed_clock == probes->reference && relay->clock.measured)
            GP_PUSH(all) = relay;
    for (size_t i = 0; all.count && i < probes->lows.count; i++) {
        GP_PUSH(*lows) = convert(&all, probes->lows.items[i], -1);
        GP_PUSH(*highs) = convert(&all, probes->highs.items[i], 1);
    }
    free(all.items);
    return all.count;
}
