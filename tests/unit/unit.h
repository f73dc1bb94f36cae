/* cmocka, with the headers that it needs before it. */
#ifndef GP_TESTS_UNIT_H
#define GP_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/hash.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* From 0 to below the limit; the same on every run. */
static inline int64_t draw(int64_t limit)
{
    static uint64_t draws;
    return (int64_t)(gp_hash_add(1, ++draws) % (uint64_t)limit);
}

#endif
