#include "launch/process.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "proto/array.h"

/* The parts of a file of /proc/PID, each without its separator. */
static gp_strings read_parts(pid_t pid, const char *name, char separator)
{
    gp_strings parts = {0};
    char *path = gp_format("/proc/%d/%s", pid, name), *part = NULL;
    FILE *file = fopen(path, "re");
    for (size_t room = 0; file && getdelim(&part, &room, separator, file) > 0;)
        gp_strings_add(&parts, "%s", part);
    if (file)
        fclose(file);
    free(part);
    free(path);
    return parts;
}

static pid_t parent_of(pid_t pid)
{
    static const char key[] = "PPid:";
    gp_strings lines = read_parts(pid, "status", '\n');
    pid_t parent = 0;
    GP_EACH (line, lines)
        if (strncmp(*line, key, strlen(key)) == 0)
            parent = (pid_t)strtol(*line + strlen(key), NULL, 10);
    gp_strings_free(&lines);
    return parent;
}

char *gp_process_find_option(const char *option)
{
    char *value = NULL;
    for (pid_t pid = getppid(); pid > 0 && !value; pid = parent_of(pid)) {
        gp_strings words = read_parts(pid, "cmdline", '\0');
        for (size_t i = 1; i < words.count && !value; i++)
            if (strcmp(words.items[i - 1], option) == 0)
                value = gp_format("%s", words.items[i]);
        gp_strings_free(&words);
    }
    return value;
}

pid_t gp_process_find_setter(const char *variable)
{
    size_t length = strlen(variable);
    for (pid_t pid = getppid(); pid > 0; pid = parent_of(pid)) {
        gp_strings settings = read_parts(pid, "environ", '\0');
        bool inherited = false;
        GP_EACH (setting, settings)
            inherited |= strncmp(*setting, variable, length) == 0 && (*setting)[length] == '=';
        gp_strings_free(&settings);
        if (!inherited)
            return pid;
    }
    return 0;
}
