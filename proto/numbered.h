/* The number that ends a range's text, as in "step 7". Header-only, for the tracer's sake. */
#ifndef GP_PROTO_NUMBERED_H
#define GP_PROTO_NUMBERED_H

#include <ctype.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GP_NUMBERED_MAX_DIGITS = 15
};

/* Takes a number off the end of a text, if it can be put back as it was. Returns it as
 * gp_range stores it. */
static inline int64_t gp_numbered_take(const char *text, size_t *length)
{
    size_t first = *length;
    while (first && *length - first < GP_NUMBERED_MAX_DIGITS &&
           isdigit((unsigned char)text[first - 1]))
        first--;
    while (first + 1 < *length && text[first] == '0')
        first++;
    if (first == *length)
        return 0;
    int64_t number = 0;
    for (size_t i = first; i < *length; i++)
        number = 10 * number + (text[i] - '0');
    *length = first;
    return number + 1;
}

#endif
