#include "aggregator/timeline/demangle.h"

#include <setjmp.h>
#include <string.h>

#include "proto/array.h"

/* From libsupc++. Unlike __cxa_demangle it allocates nothing, so it can be left half-way. */
int demangle_in_pieces(const char *name, void (*take)(const char *, size_t, void *),
                       void *context) __asm__("__gcclibcxx_demangle_callback");

struct spelling {
    gp_bytes text;
    size_t limit_bytes;
    jmp_buf too_long;
};

static void take(const char *piece, size_t size, void *context)
{
    struct spelling *spelling = context;
    if (spelling->text.count + size > spelling->limit_bytes)
        longjmp(spelling->too_long, 1);
    gp_bytes_append(&spelling->text, piece, size);
}

static bool spell(const char *name, struct spelling *spelling)
{
    if (setjmp(spelling->too_long))
        return false;
    return demangle_in_pieces(name, take, spelling) == 0;
}

char *gp_demangle(const char *name, size_t limit_bytes, size_t *spent)
{
    struct spelling spelling = {.limit_bytes = limit_bytes};
    bool spelt = strncmp(name, "_Z", 2) == 0 && spell(name, &spelling);
    *spent += spelling.text.count;
    if (!spelt) {
        free(spelling.text.items);
        return NULL;
    }
    GP_PUSH(spelling.text) = '\0';
    return (char *)spelling.text.items;
}
