/* A histogram of durations, whose percentiles are right to within 0.8%. Any threads may add to it.
 * All zeroes is an empty one. */
#ifndef GP_ANALYSIS_DURATIONS_H
#define GP_ANALYSIS_DURATIONS_H

#include "aggregator/team/parcel.h"

struct gp_durations {
    _Atomic(_Atomic int64_t *) octaves[64];
};

/* One thread's counts in a few neighbouring bins, which spare it most writes to the histogram. All
 * zeroes is empty. */
struct gp_duration_tally {
    uint16_t first_bin, counts[15];
};

void gp_durations_add(struct gp_durations *durations, struct gp_duration_tally *tally, int64_t ns);
void gp_durations_flush(struct gp_durations *durations, struct gp_duration_tally *tally);
void gp_durations_carry(struct gp_parcel *parcel, struct gp_durations *durations); /* adds */
void gp_durations_free(struct gp_durations *durations);

/* The duration that has this place, from 1, when all are in order. */
int64_t gp_durations_find(const struct gp_durations *durations, int64_t place);

#endif
