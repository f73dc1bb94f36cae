/* Users' text on its way to a terminal or a file. Callers free what these return. */
#ifndef GP_PROTO_TEXT_H
#define GP_PROTO_TEXT_H

#include <stddef.h>

#include "proto/array.h"

/* Call first in main(): text is UTF-8 and numbers have a decimal point, whatever the locale. */
void gp_text_init(void);

/* Valid UTF-8 in which control characters and invalid bytes are spelled \xNN. */
char *gp_text_clean(const char *text);
char *gp_text_clean_bytes(const void *data, size_t size);

/* For clean text: its width in terminal columns, and how many of its bytes fit in so many. */
size_t gp_text_width(const char *text);
size_t gp_text_fit(const char *text, size_t columns);

/* Likewise, but up to a space if there is one, and at least a byte. The text is not empty. */
size_t gp_text_break(const char *text, size_t columns);

/* "rank 3" or "ranks 0-3, 7", cut short if long. Sorts the numbers. */
char *gp_text_ranks(gp_numbers *ranks);

/* A quantity to three figures, with its unit: "1.25 ms", "26.2 MB". */
struct gp_quantity {
    char text[32];
};
struct gp_quantity gp_text_duration(double ns);
struct gp_quantity gp_text_size(double bytes);
struct gp_quantity gp_text_real(double value); /* has no unit */

#endif
