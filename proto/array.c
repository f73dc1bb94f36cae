#include "proto/array.h"

#include <stdio.h>
#include <string.h>

enum {
    SMALL_BYTES = 1024,
    LARGEST_INSERTED = 256,
    MOVES_FOR_EACH = 4,
};

static void *or_exit(void *memory)
{
    if (!memory) {
        fputs("gpuprof: out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

void *gp_alloc(size_t count, size_t size)
{
    /* calloc() does not use the thread's cache of small blocks, and compilers turn malloc() and
     * memset() into it. */
    if (!count || count > SMALL_BYTES || size > SMALL_BYTES || count * size > SMALL_BYTES)
        return or_exit(calloc(count ? count : 1, size));
    void *small = or_exit(malloc(count * size));
    explicit_bzero(small, count * size);
    return small;
}

void *gp_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    *capacity = GP_MAX(needed, *capacity * 2 + 2);
    return or_exit(reallocarray(items, *capacity, size));
}

/* Records come in order but for a few, as those of another stream, so insertion is tried first. */
void gp_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    char *first = items, held[LARGEST_INSERTED];
    size_t moves = 0;
    for (size_t i = 1; i < count; i++) {
        char *item = first + i * size, *place = item;
        for (; place > first && compare(place - size, item) > 0; place -= size)
            if (++moves > MOVES_FOR_EACH * (i + 64) || size > sizeof held) {
                qsort(items, count, size, compare);
                return;
            }
        if (place == item)
            continue;
        memcpy(held, item, size);
        memmove(place + size, place, (size_t)(item - place));
        memcpy(place, held, size);
    }
}

char *gp_vformat(const char *format, va_list args)
{
    char *text;
    return or_exit(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *gp_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = gp_vformat(format, args);
    va_end(args);
    return text;
}

static void extend(char **text, const char *format, va_list args)
{
    char *more = gp_vformat(format, args), *whole = gp_format("%s%s", *text ? *text : "", more);
    free(*text);
    free(more);
    *text = whole;
}

void gp_extend(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    extend(text, format, args);
    va_end(args);
}

void gp_bytes_append(gp_bytes *bytes, const void *data, size_t size)
{
    if (!size)
        return;
    GP_RESERVE(*bytes, bytes->count + size);
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
}

void gp_strings_add(gp_strings *strings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = gp_vformat(format, args);
    va_end(args);
    GP_PUSH(*strings) = text;
}

void gp_strings_extend(gp_strings *strings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    extend(&strings->items[strings->count - 1], format, args);
    va_end(args);
}

gp_strings gp_strings_split(const char *text, const char *separators)
{
    gp_strings parts = {0};
    while (text && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        gp_strings_add(&parts, "%.*s", (int)length, text);
        text += length;
    }
    return parts;
}

void gp_strings_free(gp_strings *strings)
{
    GP_EACH (text, *strings)
        free(*text);
    free(strings->items);
    *strings = (gp_strings){0};
}

static int compare_numbers(const void *a, const void *b)
{
    return GP_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

void gp_numbers_sort(gp_numbers *numbers)
{
    GP_SORT(*numbers, compare_numbers);
}

double gp_numbers_median(gp_numbers *numbers)
{
    if (!numbers->count)
        return 0;
    gp_numbers_sort(numbers);
    size_t low = (numbers->count - 1) / 2, high = numbers->count / 2;
    return ((double)numbers->items[low] + (double)numbers->items[high]) / 2;
}

int64_t gp_numbers_median_of_others(const gp_numbers *sorted, int64_t own)
{
    size_t low = (sorted->count - 2) / 2, high = (sorted->count - 1) / 2;
    int64_t low_value = sorted->items[low + (sorted->items[low] >= own)];
    return low_value + (sorted->items[high + (sorted->items[high] >= own)] - low_value) / 2;
}
