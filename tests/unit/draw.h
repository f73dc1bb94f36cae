/* Seeded chance, for property tests and fuzzers. One thread uses it. */
#ifndef GP_TESTS_DRAW_H
#define GP_TESTS_DRAW_H

#include <stdlib.h>

#include "proto/hash.h"

static struct {
    uint64_t seed, draws;
} chance;

static inline void draw_from(uint64_t seed)
{
    chance.seed = seed;
    chance.draws = 0;
}

/* From 0 to below the limit; the same on every run that has the same GPUPROF_TEST_SEED. */
static inline int64_t draw(int64_t limit)
{
    if (!chance.seed) {
        const char *given = getenv("GPUPROF_TEST_SEED");
        draw_from(given ? strtoull(given, NULL, 10) : 1);
    }
    return (int64_t)(gp_hash_add(chance.seed, ++chance.draws) % (uint64_t)limit);
}

/* A power of two, or a neighbour of one, of either sign: where limits and overflows are. */
static inline int64_t edge(unsigned choice)
{
    uint64_t value = (UINT64_C(1) << choice % 64) + choice / 64 % 3 - 1;
    return (int64_t)(choice / 192 % 4 ? value : -value);
}

#endif
