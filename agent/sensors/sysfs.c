#include <dirent.h>
#include <string.h>

#include "agent/sensors/probes.h"
#include "proto/file.h"

static char *read_text(const char *format, va_list args)
{
    struct gp_error ignored;
    char *path = gp_vformat(format, args), *text = NULL;
    if (gp_file_read(path, &text, &ignored) && *text && text[strlen(text) - 1] == '\n')
        text[strlen(text) - 1] = '\0';
    free(path);
    return text;
}

char *gp_sysfs_text(const char *path, ...)
{
    va_list args;
    va_start(args, path);
    char *text = read_text(path, args);
    va_end(args);
    return text;
}

static int64_t number_at(const char *text)
{
    char *end = NULL;
    int64_t number = text ? strtoll(text, &end, 10) : -1;
    return end == text || number < 0 ? -1 : number;
}

int64_t gp_sysfs_number(const char *path, ...)
{
    va_list args;
    va_start(args, path);
    char *text = read_text(path, args);
    va_end(args);
    int64_t number = number_at(text);
    free(text);
    return number;
}

int64_t gp_sysfs_field(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; at && (at = strstr(at, name)); at += length)
        if (at == text || at[-1] == '\n')
            return number_at(at + length);
    return -1;
}

gp_strings gp_sysfs_list(const char *path, ...)
{
    va_list args;
    va_start(args, path);
    char *whole = gp_vformat(path, args);
    va_end(args);
    gp_strings names = gp_file_list(whole);
    free(whole);
    return names;
}
