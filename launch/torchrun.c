#include "launch/torchrun.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "proto/array.h"

enum {
    STATIC_PORT = 29500,
    C10D_PORT = 29400,
};

enum setting {
    NNODES,
    NODE_RANK,
    BACKEND,
    ENDPOINT,
    ID,
    MASTER_ADDR,
    MASTER_PORT,
    MAX_RESTARTS,
    STANDALONE,
    SETTINGS,
};

static const struct {
    const char *name, *otherwise;
} settings[SETTINGS] = {
    [NNODES] = {"nnodes", "1"},
    [NODE_RANK] = {"node-rank", "0"},
    [BACKEND] = {"rdzv-backend", "static"},
    [ENDPOINT] = {"rdzv-endpoint", ""},
    [ID] = {"rdzv-id", "none"},
    [MASTER_ADDR] = {"master-addr", "127.0.0.1"},
    [MASTER_PORT] = {"master-port", ""},
    [MAX_RESTARTS] = {"max-restarts", "0"},
    [STANDALONE] = {"standalone", "0"},
};

/* Every other option takes a value. */
static const char *const flags[] = {"standalone", "module",  "no-python",
                                    "run-path",   "use-env", "virtual-local-rank"};

static bool is_script(const char *word)
{
    return fnmatch("*.py", word, 0) == 0 && !strchr(word, '=');
}

/* It may stand behind `env`, `python -u`, `uv run` and the like, but not among a script's own
 * arguments. */
static char *const *find_arguments(char *const *program)
{
    for (char *const *word = program; word && *word && !is_script(*word); word++) {
        const char *slash = strrchr(*word, '/'), *base = slash ? slash + 1 : *word;
        if (strcmp(base, "torchrun") == 0 || strcmp(base, "torch.distributed.run") == 0 ||
            strcmp(base, "torch.distributed.launch") == 0)
            return word + 1;
    }
    return NULL;
}

/* argparse takes any unambiguous beginning of a name, and torchrun takes _ for -. */
static bool abbreviates(const char *given, size_t length, const char *name)
{
    for (size_t i = 0; i < length; i++)
        if (name[i] != (given[i] == '_' ? '-' : given[i]))
            return false;
    return length > 0;
}

/* Gives the number of words that the option takes up. */
static int take_option(char *const *word, const char *values[SETTINGS])
{
    if (word[0][1] != '-')
        return strcmp(*word, "-m") == 0 || strlen(*word) > 2 || !word[1] ? 1 : 2;
    const char *name = *word + 2, *equals = strchr(name, '=');
    size_t length = strcspn(name, "=");
    bool is_flag = false;
    for (size_t i = 0; i < GP_COUNT(flags); i++)
        is_flag |= abbreviates(name, length, flags[i]);
    const char *value = is_flag ? "1" : equals ? equals + 1 : word[1];
    for (size_t i = 0; value && i < SETTINGS; i++)
        if (abbreviates(name, length, settings[i].name))
            values[i] = value;
    return is_flag || equals || !value ? 1 : 2;
}

static const char *preset(enum setting setting)
{
    char *name = gp_format("PET_%s", settings[setting].name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const char *value = getenv(name);
    free(name);
    return value ? value : settings[setting].otherwise;
}

static int64_t number(const char *text, int64_t otherwise)
{
    int64_t value = isdigit((unsigned char)*text) ? strtoll(text, NULL, 10) : -1;
    return value >= 0 && value <= INT32_MAX ? value : otherwise;
}

/* HOST, HOST:PORT or [ADDRESS]:PORT. */
static void take_endpoint(const char *endpoint, struct gp_torchrun *out)
{
    bool bracketed = *endpoint == '[';
    const char *host = endpoint + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    const char *colon = strchr(host + length, ':');
    snprintf(out->host, sizeof out->host, "%.*s", (int)length, host);
    if (colon)
        out->port = number(colon + 1, out->port);
}

bool gp_torchrun_read(char *const *program, struct gp_torchrun *out)
{
    char *const *word = find_arguments(program);
    if (!word && !getenv("PET_NNODES"))
        return false;
    const char *values[SETTINGS];
    for (enum setting i = 0; i < SETTINGS; i++)
        values[i] = preset(i);
    while (word && *word && **word == '-' && strcmp(*word, "--") != 0)
        word += take_option(word, values);
    if (word && !*word) /* it has nothing to run, so it was only some program's argument */
        return false;

    bool is_static = strcmp(values[BACKEND], "static") == 0;
    const char *nodes = number(values[STANDALONE], 0) ? "1" : values[NNODES];
    *out = (struct gp_torchrun){
        .least_nodes = number(nodes, 1),
        .most_nodes = number(strchr(nodes, ':') ? strchr(nodes, ':') + 1 : nodes, 1),
        .node = is_static ? number(values[NODE_RANK], 0) : -1,
        .restarts = number(values[MAX_RESTARTS], 0) > 0,
        .id = values[ID],
        .host = "localhost",
        .port = is_static ? number(values[MASTER_PORT], STATIC_PORT) : C10D_PORT,
    };
    if (*values[ENDPOINT])
        take_endpoint(values[ENDPOINT], out);
    else if (is_static)
        snprintf(out->host, sizeof out->host, "%s", values[MASTER_ADDR]);
    return true;
}
