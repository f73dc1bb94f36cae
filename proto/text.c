#include "proto/text.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

void gp_text_init(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
}

char *gp_text_clean_bytes(const void *data, size_t size)
{
    const char *text = data;
    char *clean = gp_alloc(size + 1, strlen("\\xNN"));
    char *out = clean;
    while (size) {
        wchar_t wide = 0;
        bool plain = *text >= ' ' && *text <= '~';
        size_t length = plain ? 1 : mbrtowc(&wide, text, size, &(mbstate_t){0});
        if (!plain && (length == 0 || length > size || !iswprint((wint_t)wide))) {
            length = 1;
            out += sprintf(out, "\\x%02x", (unsigned char)*text);
        } else {
            out = mempcpy(out, text, length);
        }
        text += length;
        size -= length;
    }
    char *fitted = realloc(clean, (size_t)(out - clean) + 1);
    return fitted ? fitted : clean;
}

char *gp_text_clean(const char *text)
{
    return gp_text_clean_bytes(text, strlen(text));
}

static size_t measure(const char *text, size_t limit, size_t *width)
{
    size_t at = 0, size = strlen(text);
    for (*width = 0; at < size;) {
        wchar_t wide = 0;
        size_t length = mbrtowc(&wide, text + at, size - at, &(mbstate_t){0});
        size_t columns = (size_t)abs(wcwidth(wide));
        if (length > size - at || *width + columns > limit)
            break;
        *width += columns;
        at += length;
    }
    return at;
}

size_t gp_text_width(const char *text)
{
    size_t width;
    measure(text, SIZE_MAX, &width);
    return width;
}

size_t gp_text_fit(const char *text, size_t columns)
{
    size_t width;
    return measure(text, columns, &width);
}

size_t gp_text_break(const char *text, size_t columns)
{
    size_t length = gp_text_fit(text, columns);
    const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
    return space && space > text ? (size_t)(space - text) : GP_MAX(length, 1);
}

char *gp_text_ranks(gp_numbers *ranks)
{
    enum {
        ENOUGH = 48
    };
    char list[ENOUGH + 64] = "";
    int used = 0;
    size_t next = 0;
    gp_numbers_sort(ranks);
    while (next < ranks->count && used < ENOUGH) {
        int64_t first = ranks->items[next], last = first;
        while (next < ranks->count && ranks->items[next] <= last + 1)
            last = ranks->items[next++];
        used += sprintf(list + used, "%s%" PRId64, used ? ", " : "", first);
        if (last > first)
            used += sprintf(list + used, "-%" PRId64, last);
    }
    if (next < ranks->count)
        return gp_format("ranks %s and %zu more", list, ranks->count - next);
    return gp_format("rank%s %s", strpbrk(list, ",-") ? "s" : "", list);
}

static struct gp_quantity scale(double value, const char *const *units, size_t unit_count)
{
    size_t unit = 0;
    for (; unit + 1 < unit_count && fabs(value) >= 999.5; unit++)
        value /= 1000;
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    struct gp_quantity quantity = {"0"};
    if (value != 0)
        snprintf(quantity.text, sizeof quantity.text, "%.*f %s", decimals, value, units[unit]);
    return quantity;
}

struct gp_quantity gp_text_duration(double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return scale(ns, units, GP_COUNT(units));
}

struct gp_quantity gp_text_size(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    return scale(bytes, units, GP_COUNT(units));
}

struct gp_quantity gp_text_real(double value)
{
    struct gp_quantity quantity = {"0"};
    if (!isfinite(value))
        return (struct gp_quantity){"n/a"};
    if (value != 0) {
        int decimals = 2 - (int)floor(log10(fabs(value) * 1.0005));
        snprintf(quantity.text, sizeof quantity.text, "%.*f", GP_MAX(0, GP_MIN(decimals, 6)),
                 value);
    }
    return quantity;
}
