#include "aggregator/analysis/durations.h"

#include <stdatomic.h>

#include "proto/array.h"

/* Octave 0 has a bin for each duration under BINS; octave n has bins that are 2^(n-1) wide. */
enum {
    BIN_BITS = 6,
    BINS = 1 << BIN_BITS,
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

void gp_durations_add(struct gp_durations *durations, struct gp_duration_tally *tally, int64_t ns)
{
    const size_t near = GP_COUNT(tally->counts);
    size_t octave = ns < BINS ? 0 : (size_t)(64 - __builtin_clzll((uint64_t)ns) - BIN_BITS);
    size_t bin = octave * BINS + (size_t)(octave ? ns >> (octave - 1) : ns) % BINS;
    size_t place = bin - tally->first_bin;
    if (place < near && tally->counts[place] < UINT16_MAX) {
        tally->counts[place]++;
        return;
    }
    add(durations, bin, 1);
    if (place < near || !tally->first_bin) {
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
