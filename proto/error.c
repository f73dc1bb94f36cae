#include "proto/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/array.h"
#include "proto/text.h"

void gp_error_set(struct gp_error *err, bool misuse, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    err->misuse = misuse;
}

void gp_error_prefix(struct gp_error *err, const char *format, ...)
{
    struct gp_error cause = *err;
    va_list args;
    va_start(args, format);
    char *context = gp_vformat(format, args);
    va_end(args);
    gp_error_set(err, cause.misuse, "%s: %s", context, cause.text);
    free(context);
}

void gp_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *raw = gp_vformat(format, args);
    va_end(args);
    char *clean = gp_text_clean(raw);
    fprintf(stderr, "gpuprof: %s\n", clean);
    free(clean);
    free(raw);
}

int gp_error_report(const struct gp_error *err)
{
    gp_say("%s", err->text);
    return err->misuse ? 2 : 1;
}
