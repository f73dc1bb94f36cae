/* C++ names as their authors wrote them. */
#ifndef GP_TIMELINE_DEMANGLE_H
#define GP_TIMELINE_DEMANGLE_H

#include <stddef.h>

/* NULL if the name is not mangled, or would pass the limit: each few bytes of a mangled name can
 * double its length. The caller frees the result. Adds the bytes that it made to *spent. */
char *gp_demangle(const char *name, size_t limit_bytes, size_t *spent);

#endif
