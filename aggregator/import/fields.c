#include "aggregator/import/fields.h"

#include <ctype.h>
#include <string.h>

/* Until the year 2039, with room for a few sums. */
#define LARGEST INT64_C(2200000000000000000)

enum {
    MAX_EXPONENT = 400,
};

void gp_fields_free(struct gp_fields *fields)
{
    for (size_t i = 0; i < GP_FIELD_COUNT; i++)
        free(fields->texts[i].items);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A decimal number times 10^scale, rounded. */
static bool parse(const char *text, long scale, int64_t *value)
{
    bool negative = *text == '-', fraction = false;
    uint64_t digits = 0;
    text += negative;
    if (!is_digit(*text))
        return false;
    for (; is_digit(*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
        } else if (digits < UINT64_MAX / 20) {
            digits = 10 * digits + (uint64_t)(*text - '0');
            scale -= fraction;
        } else {
            scale += !fraction;
        }
    }
    if (*text == 'e' || *text == 'E') {
        long exponent = strtol(text + 1, (char **)&text, 10);
        scale += GP_MAX(-MAX_EXPONENT, GP_MIN(exponent, MAX_EXPONENT));
    }
    for (; scale > 0 && digits <= LARGEST / 10; scale--)
        digits *= 10;
    for (; scale < 0; scale++)
        digits = (digits + (scale == -1 ? 5 : 0)) / 10;
    if (*text || scale || digits > LARGEST)
        return false;
    *value = negative ? -(int64_t)digits : (int64_t)digits;
    return true;
}

int64_t gp_fields_integer(const struct gp_fields *fields, enum gp_field field, int64_t otherwise)
{
    int64_t value;
    return parse(gp_fields_borrow(fields, field), 0, &value) ? value : otherwise;
}

bool gp_fields_time(const struct gp_fields *fields, enum gp_field field, int64_t *ns)
{
    return parse(gp_fields_borrow(fields, field), 3, ns);
}

bool gp_fields_next_number(const char **text, int64_t *number)
{
    *text += strcspn(*text, "0123456789");
    if (!**text)
        return false;
    *number = strtoll(*text, (char **)text, 10);
    return true;
}

int64_t gp_fields_find_rank(const char *text)
{
    for (const char *at = text; (at = strcasestr(at, "rank")); at++) {
        const char *number = at + strlen("rank");
        number += *number && strchr(" _-=", *number);
        int64_t rank = is_digit(*number) ? strtoll(number, NULL, 10) : GP_MAX_RANKS;
        if (rank < GP_MAX_RANKS && (at == text || !isalpha((unsigned char)at[-1])))
            return rank;
    }
    return -1;
}
