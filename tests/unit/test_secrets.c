#include "tests/unit/unit.h"

#include "proto/secrets.h"

#define HALF "0123456789abcdef0123456789ABCDEF"

static void check(const char *text, const char *expected)
{
    char *shown = gp_secrets_hide(text);
    assert_string_equal(shown, expected ? expected : text);
    free(shown);
}

TEST(secrets_are_hidden)
{
    check("train x" HALF HALF ",y", "train x***,y");
    check("train --api-key abc --lr 3", "train --api-key *** --lr 3");
    check("env HF_TOKEN=abc train --password='a b' c", "env HF_TOKEN=*** train --password=*** c");
    check("train --token", NULL);
}

TEST(the_rest_is_kept)
{
    check("", NULL);
    check("train --commit " HALF " --max_tokens 5 --use-key --next", NULL);
    check("NCCL_IB_PKEY=3", NULL);
    check("grep key file", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(secrets_are_hidden),
                                       cmocka_unit_test(the_rest_is_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
