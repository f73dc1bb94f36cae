/* Turns of phrase that reports, studies, rooflines and the live view share. */
#ifndef GP_FINDINGS_WORDING_H
#define GP_FINDINGS_WORDING_H

#include "proto/text.h"

enum {
    GP_WORDING_NAME_COLUMNS = 48
};

/* The ending of a noun that follows this count. */
static inline const char *gp_wording_plural(double count)
{
    return count == 1 ? "" : "s";
}

/* Adds a name in quotes to the last sentence, cut short if it is long. */
static inline void gp_wording_quote(gp_strings *out, const char *name)
{
    size_t size = gp_text_fit(name, GP_WORDING_NAME_COLUMNS);
    gp_strings_extend(out, "\"%.*s%s\"", (int)size, name, name[size] ? "..." : "");
}

#endif
