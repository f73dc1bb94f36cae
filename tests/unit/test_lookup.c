#include "tests/unit/unit.h"

#include <stdlib.h>

#include "agent/tracer/lookup.h"

enum {
    KEYS = 5000
};

TEST(agrees_with_an_array)
{
    static struct gp_lookup table = {.value_bytes = sizeof(int64_t)};
    static int64_t expected[KEYS];
    for (int64_t turn = 1; turn < 300000; turn++) {
        int64_t key = draw(KEYS), *value = gp_lookup_find(&table, (uint64_t)key);
        assert_int_equal(value ? *value : 0, expected[key]);
        expected[key] = draw(2) ? turn : 0;
        if (expected[key])
            *(int64_t *)gp_lookup_get(&table, (uint64_t)key) = turn;
        else if (value)
            gp_lookup_remove(&table, value);
    }
}

TEST(stops_growing_and_keeps_what_it_has)
{
    static struct gp_lookup table = {.value_bytes = sizeof(uint64_t)};
    uint64_t added = 0;
    for (uint64_t *value; (value = gp_lookup_get(&table, added)); added++)
        *value = added;
    assert_in_range(added, 100000, GP_LOOKUP_MAX_BYTES / 16);
    for (uint64_t key = 0; key < added; key++)
        assert_int_equal(*(uint64_t *)gp_lookup_get(&table, key), key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_an_array),
                                       cmocka_unit_test(stops_growing_and_keeps_what_it_has)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
