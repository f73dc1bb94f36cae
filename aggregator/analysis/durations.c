#include "aggregator/analysis/durations.h"

#include <stdatomic.h>

#include "proto/array.h"

/* Octave 0 has a bin for each duration under BINS; octave n has bins that are 2^(n-1) wide. */
enum {
    BIN_BITS = 6,
    BINS = 1 << BIN_BITS,
};

void gp_durations_add(struct gp_durations *durations, int64_t ns)
{
    int octave = ns < BINS ? 0 : 64 - __builtin_clzll((uint64_t)ns) - BIN_BITS;
    _Atomic int64_t *bins = durations->octaves[octave];
    if (!bins) {
        _Atomic int64_t *fresh = gp_alloc(BINS, sizeof *fresh);
        if (atomic_compare_exchange_strong(&durations->octaves[octave], &bins, fresh))
            bins = fresh;
        else
            free((void *)fresh);
    }
    atomic_fetch_add_explicit(&bins[(octave ? ns >> (octave - 1) : ns) % BINS], 1,
                              memory_order_relaxed);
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
