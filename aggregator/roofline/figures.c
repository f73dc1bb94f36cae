#include "aggregator/roofline/figures.h"

#include <math.h>
#include <string.h>

#include "proto/array.h"

#define DIGITS "0123456789"

/* What groups digits in some locale: a space, an apostrophe, and their typographic kin. */
static const char *const spacers[] = {" ", "'", "\u00a0", "\u202f", "\u2019"};

static char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

char gp_figure_find_mark(const char *text)
{
    const char *first = strpbrk(text, ".,"), *last = first;
    if (!first || !strchr(DIGITS, *text))
        return 0;
    for (const char *next; (next = strpbrk(last + 1, ".,"));)
        last = next;
    if (last != first)
        return *last == *first ? other_mark(*last) : *last;
    bool could_group =
        strspn(last + 1, DIGITS) == 3 && !last[4] && last - text <= 3 && *text != '0';
    return could_group ? 0 : *last;
}

static size_t measure_separator(const char *at, char mark)
{
    for (size_t i = 0; i < GP_COUNT(spacers); i++)
        if (strncmp(at, spacers[i], strlen(spacers[i])) == 0)
            return strlen(spacers[i]);
    return mark && *at == other_mark(mark);
}

enum gp_figure_form gp_figure_parse(const char *text, char mark, double *value)
{
    char plain[64], *out = plain, *end;
    if (!*text || !strchr(DIGITS, *text) || strlen(text) >= sizeof plain)
        return GP_FIGURE_INVALID;
    if (!mark && strpbrk(text, ".,"))
        return GP_FIGURE_AMBIGUOUS;
    for (const char *at = text; *at;) {
        size_t separator = measure_separator(at, mark);
        if (separator)
            at += separator;
        else if (!strchr(DIGITS "eE+-", *at) && *at != mark)
            return GP_FIGURE_INVALID;
        else
            *out++ = *at++ == mark ? '.' : at[-1];
    }
    *out = '\0';
    *value = strtod(plain, &end);
    if (*end || !isfinite(*value))
        return GP_FIGURE_INVALID;
    return strpbrk(plain, "eE") ? GP_FIGURE_SCIENTIFIC : GP_FIGURE_PLAIN;
}

static double scale_part(const char *unit, size_t length)
{
    static const char *const bases[] = {"byte", "cycle", "inst", "sector", "hz", "second", "s", ""};
    static const char prefixes[] = "numKMGTP";
    static const double factors[] = {1e-9, 1e-6, 1e-3, 1e3, 1e6, 1e9, 1e12, 1e15};
    for (size_t i = 0; i < GP_COUNT(bases); i++) {
        size_t own = strlen(bases[i]);
        if (length < own || length > own + 1 ||
            strncasecmp(unit + length - own, bases[i], own) != 0)
            continue;
        if (length == own)
            return 1;
        if (strchr(prefixes, *unit))
            return factors[strchr(prefixes, *unit) - prefixes];
    }
    return NAN;
}

double gp_figure_scale(const char *unit)
{
    const char *slash = strchr(unit, '/');
    return slash
               ? scale_part(unit, (size_t)(slash - unit)) / scale_part(slash + 1, strlen(slash + 1))
               : scale_part(unit, strlen(unit));
}
