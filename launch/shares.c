#include "launch/shares.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/folder.h"
#include "proto/lobby.h"
#include "proto/wire.h"

#define SHARES_NOTE "shares" /* how many, and which block has the first */
#define HOST_NOTE "host-%s"  /* the share whose aggregator that agent has started */

enum {
    AGENTS_IN_A_SHARE = 1024
};

static int64_t block_of(int64_t index, const struct gp_launcher *launcher, int64_t shares)
{
    return index * shares / launcher->agents;
}

static bool has_index(const struct gp_launcher *launcher)
{
    return launcher->index >= 0 && launcher->index < launcher->agents;
}

/* An aggregator's limits are those of the agent that starts it, and a job's hosts are alike. */
static int64_t count_room(void)
{
    size_t room = GP_MAX(gp_wire_count_connections() / GP_WIRE_CONNECTIONS_OF_AN_AGENT, 1);
    return (int64_t)GP_MIN(room, AGENTS_IN_A_SHARE);
}

void gp_shares_publish(const char *run, const struct gp_launcher *launcher, int64_t wanted)
{
    int64_t each = count_room();
    int64_t shares =
        GP_MIN(wanted ? wanted : (launcher->agents + each - 1) / each, launcher->agents);
    if (shares < 2 || !has_index(launcher))
        return;
    char *text =
        gp_format("%" PRId64 " %" PRId64, shares, block_of(launcher->index, launcher, shares));
    gp_lobby_write(run, SHARES_NOTE, text);
    free(text);
}

struct gp_share gp_shares_find(const char *run, const struct gp_launcher *launcher)
{
    char *text = gp_lobby_read(run, SHARES_NOTE), *rest = text;
    int64_t shares = text ? strtoll(text, &rest, 10) : 0,
            first = text ? strtoll(rest, NULL, 10) : 0;
    free(text);
    if (shares < 2 || shares > launcher->agents || first < 0 || first >= shares ||
        !has_index(launcher))
        return (struct gp_share){0};
    int64_t block = block_of(launcher->index, launcher, shares);
    bool opens_block = !launcher->index || block_of(launcher->index - 1, launcher, shares) != block;
    return (struct gp_share){(block + shares - first) % shares, opens_block && block != first,
                             launcher->agents <= count_room()};
}

static bool spawn(char **argv, const char *run, pid_t *pid, struct gp_error *err)
{
    char *log = gp_format("%s/" GP_FOLDER_LOG, run);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT | O_APPEND,
                                     0666);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawn(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(log);
    return !failure || gp_fail(err, "cannot start %s: %s", argv[0], strerror(failure));
}

bool gp_shares_start(const char *run, const struct gp_launcher *launcher, int64_t share,
                     const char *metrics, pid_t *pid, struct gp_error *err)
{
    char *note = gp_format(HOST_NOTE, launcher->agent), *number = gp_format("%" PRId64, share);
    char *argv[9] = {gp_file_beside_program("gpuprof"), "collect", "--claimed", "-o", (char *)run},
         **more = argv + 5;
    if (launcher->one_host)
        *more++ = "--local";
    if (share || metrics) {
        *more++ = share ? "--share" : "--metrics";
        *more = share ? number : (char *)metrics;
    }
    gp_lobby_write(run, note, number);
    bool ok = spawn(argv, run, pid, err);
    free(argv[0]);
    free(number);
    free(note);
    return ok;
}

int64_t gp_shares_find_hosted(const char *run, const struct gp_launcher *launcher)
{
    char *note = gp_format(HOST_NOTE, launcher->agent), *text = gp_lobby_read(run, note);
    int64_t share = text ? strtoll(text, NULL, 10) : -1;
    free(text);
    free(note);
    return share;
}
