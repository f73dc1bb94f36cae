#include "aggregator/collect/herald.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/file.h"

enum {
    MAX_LINE_BYTES = 4096,
    MAX_LINES = 64, /* that no agent has taken */
};

/* Each of its writes is one message on the socket. */
static void start(struct gp_herald *herald)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    char *argv[] = {gp_file_beside_program("gpuprof"), "watch", "--", (char *)herald->folder, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    herald->socket = ends[0];
    if (posix_spawn(&herald->watcher, argv[0], &actions, NULL, argv, environ) != 0) {
        herald->watcher = 0;
        close(ends[0]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    free(argv[0]);
}

static void dismiss(struct gp_herald *herald)
{
    if (!herald->watcher)
        return;
    kill(herald->watcher, SIGKILL);
    waitpid(herald->watcher, NULL, 0);
    close(herald->socket);
    herald->watcher = 0;
}

void gp_herald_tend(struct gp_herald *herald)
{
    if (herald->wanted && !herald->watcher) {
        herald->wanted = false;
        start(herald);
    }
    char line[MAX_LINE_BYTES];
    for (ssize_t size;
         herald->watcher && (size = recv(herald->socket, line, sizeof line, MSG_DONTWAIT)) >= 0;)
        if (!size)
            dismiss(herald);
        else if (herald->lines.count < MAX_LINES)
            gp_strings_add(&herald->lines, "%.*s", (int)size - (line[size - 1] == '\n'), line);
}

void gp_herald_stop(struct gp_herald *herald)
{
    dismiss(herald);
    gp_strings_free(&herald->lines);
}
