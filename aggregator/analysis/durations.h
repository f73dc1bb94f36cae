/* A histogram of durations, whose percentiles are right to within 0.8%. Any threads may add to it.
 * All zeroes is an empty one. */
#ifndef GP_ANALYSIS_DURATIONS_H
#define GP_ANALYSIS_DURATIONS_H

#include "aggregator/team/parcel.h"

/* Octave 0 has a bin for each duration that has so many bits; octave n has bins 2^(n-1) wide. */
enum {
    GP_DURATION_BIN_BITS = 6
};

struct gp_durations {
    _Atomic(_Atomic int64_t *) octaves[64];
};

/* One thread's counts in a few neighbouring bins, which spare it most writes to the histogram. All
 * zeroes is empty. */
struct gp_duration_tally {
    uint16_t first_bin, counts[15];
};

/* For a bin that the tally has no room for. */
void gp_durations_add_far(struct gp_durations *durations, struct gp_duration_tally *tally,
                          size_t bin);

static inline void gp_durations_add(struct gp_durations *durations, struct gp_duration_tally *tally,
                                    int64_t ns)
{
    int shift =
        63 - GP_DURATION_BIN_BITS - __builtin_clzll((uint64_t)ns | 1 << GP_DURATION_BIN_BITS);
    size_t bin = ((size_t)shift << GP_DURATION_BIN_BITS) + (size_t)(ns >> shift);
    size_t place = bin - tally->first_bin;
    if (place < GP_COUNT(tally->counts) && tally->counts[place] < UINT16_MAX)
        tally->counts[place]++;
    else
        gp_durations_add_far(durations, tally, bin);
}

void gp_durations_flush(struct gp_durations *durations, struct gp_duration_tally *tally);
void gp_durations_carry(struct gp_parcel *parcel, struct gp_durations *durations); /* adds */
void gp_durations_free(struct gp_durations *durations);

/* The duration that has this place, from 1, when all are in order. */
int64_t gp_durations_find(const struct gp_durations *durations, int64_t place);

#endif
