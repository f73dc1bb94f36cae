/* Allocation and growing arrays. These exit when memory runs out, so the tracer never uses them. */
#ifndef GP_PROTO_ARRAY_H
#define GP_PROTO_ARRAY_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "proto/error.h"

#define GP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define GP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define GP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* All zeroes is an empty array; free(array.items) releases one. */
#define GP_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define GP_RESERVE(array, needed)                                                                  \
    ((array).items = gp_reserve((array).items, &(array).capacity, needed, sizeof *(array).items))
/* Adds an item and is that item: GP_PUSH(array) = value. The value must not read the array. */
#define GP_PUSH(array) (*(GP_RESERVE(array, (array).count + 1), &(array).items[(array).count++]))
#define GP_EACH(item, array)                                                                       \
    for (__auto_type item = (array).items; (array).count && item != (array).items + (array).count; \
         item++)
#define GP_SORT(array, compare)                                                                    \
    gp_sort((array).items, (array).count, sizeof *(array).items, compare)

typedef GP_ARRAY(uint8_t) gp_bytes;
typedef GP_ARRAY(char *) gp_strings; /* owns its strings */
typedef GP_ARRAY(int64_t) gp_numbers;

#define GP_NONNULL __attribute__((returns_nonnull))

GP_NONNULL void *gp_alloc(size_t count, size_t size); /* zeroed */
GP_NONNULL void *gp_grow(void *items, size_t *capacity, size_t needed, size_t size);
GP_NONNULL static inline void *gp_reserve(void *items, size_t *capacity, size_t needed, size_t size)
{
    return items && needed <= *capacity ? items : gp_grow(items, capacity, needed, size);
}

static inline void gp_prefetch(const void *data, size_t size)
{
    for (size_t at = 0; at < size + 63; at += 64)
        __builtin_prefetch((const char *)data + GP_MIN(at, size - 1));
}

/* It is quick where few are out of place. */
void gp_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* The caller frees the result. */
GP_NONNULL GP_PRINTF(1) char *gp_format(const char *format, ...);
GP_NONNULL char *gp_vformat(const char *format, va_list args);

/* Adds to a text that the caller owns, or begins one in place of NULL. */
GP_PRINTF(2) void gp_extend(char **text, const char *format, ...);

void gp_bytes_append(gp_bytes *bytes, const void *data, size_t size);
GP_PRINTF(2) void gp_strings_add(gp_strings *strings, const char *format, ...);
GP_PRINTF(2) void gp_strings_extend(gp_strings *strings, const char *format, ...); /* the last */
gp_strings gp_strings_split(const char *text,
                            const char *separators); /* none empty; accepts NULL */
void gp_strings_free(gp_strings *strings);
void gp_numbers_sort(gp_numbers *numbers);
/* Sorts the numbers. The median of none is 0. */
double gp_numbers_median(gp_numbers *numbers);
/* The median of all but one, whose value is given, of at least two sorted numbers. */
int64_t gp_numbers_median_of_others(const gp_numbers *sorted, int64_t own);

#endif
