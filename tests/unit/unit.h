/* cmocka, with the headers that it needs before it. */
#ifndef GP_TESTS_UNIT_H
#define GP_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/draw.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#endif
