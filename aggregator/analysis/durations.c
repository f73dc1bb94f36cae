#include "aggregator/analysis/durations.h"

#include <stdatomic.h>

#include "proto/array.h"

enum {
    BINS = 1 << GP_DURATION_BIN_BITS
};

static _Atomic int64_t *bins_of(struct gp_durations *durations, size_t octave)
{
    _Atomic int64_t *bins = durations->octaves[octave];
    if (bins)
        return bins;
    _Atomic int64_t *fresh = gp_alloc(BINS, sizeof *fresh);
    if (atomic_compare_exchange_strong(&durations->octaves[octave], &bins, fresh))
        return fresh;
    free((void *)fresh);
    return bins;
}

static void add(struct gp_durations *durations, size_t bin, int64_t count)
{
    atomic_fetch_add_explicit(&bins_of(durations, bin / BINS)[bin % BINS], count,
                              memory_order_relaxed);
}

void gp_durations_add_far(struct gp_durations *durations, struct gp_duration_tally *tally,
                          size_t bin)
{
    const size_t near = GP_COUNT(tally->counts);
    add(durations, bin, 1);
    if (bin - tally->first_bin < near || !tally->first_bin) {
        gp_durations_flush(durations, tally);
        tally->first_bin = (uint16_t)(bin - GP_MIN(bin, near / 2));
    }
}

void gp_durations_flush(struct gp_durations *durations, struct gp_duration_tally *tally)
{
    for (size_t place = 0; place < GP_COUNT(tally->counts); place++)
        if (tally->counts[place])
            add(durations, tally->first_bin + place, tally->counts[place]);
    *tally = (struct gp_duration_tally){0};
}

void gp_durations_carry(struct gp_parcel *parcel, struct gp_durations *durations)
{
    for (size_t octave = 0; octave < GP_COUNT(durations->octaves); octave++) {
        bool used = durations->octaves[octave];
        GP_CARRY(parcel, used);
        if (used)
            gp_parcel_carry_sums(parcel, (void *)bins_of(durations, octave),
                                 BINS * sizeof(int64_t));
    }
}

void gp_durations_free(struct gp_durations *durations)
{
    for (size_t octave = 0; octave < GP_COUNT(durations->octaves); octave++)
        free((void *)durations->octaves[octave]);
}

int64_t gp_durations_find(const struct gp_durations *durations, int64_t place)
{
    for (size_t octave = 0; octave < GP_COUNT(durations->octaves); octave++) {
        const _Atomic int64_t *bins = durations->octaves[octave];
        for (int64_t bin = 0; bins && bin < BINS; bin++)
            if ((place -= bins[bin]) <= 0)
                return octave ? ((2 * (BINS + bin) + 1) << (octave - 1)) / 2 : bin;
    }
    return 0;
}
