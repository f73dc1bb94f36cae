#include "launch/wrapper.h"

#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/drainer.h"
#include "proto/file.h"

#define EXIT_WAIT_NS (2 * GP_SECOND)
#define FAILED_EXIT_WAIT_NS (500 * GP_MS) /* the launcher ends the other ranks only after us */
#define SUMMARY_WAIT_NS (2 * GP_SECOND)

_Static_assert(GP_DRAINER_PATIENCE_NS < EXIT_WAIT_NS, "the user must hear of a spool");

struct wrapper {
    int drainer; /* -1 once it is done or gone */
    char *run;
    bool last;
};

static void hear(struct wrapper *wrapper)
{
    char message[8192];
    ssize_t size = recv(wrapper->drainer, message, sizeof message - 1, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        gp_say("the agent's drainer has died, so the profile of this rank ends here");
        wrapper->drainer = -1;
        return;
    }
    message[size] = '\0';
    switch (message[0]) {
    case GP_NEWS_NOTICE:
        gp_say("%s", message + 1);
        break;
    case GP_NEWS_RUN:
        free(wrapper->run);
        wrapper->run = gp_format("%s", message + 1);
        break;
    case GP_NEWS_LAST:
        wrapper->last = true;
        break;
    default:
        wrapper->drainer = -1;
    }
}

static void wait_for_program(struct wrapper *wrapper, struct gp_child *child)
{
    while (!gp_child_poll(child)) {
        struct pollfd fds[] = {{.fd = child->signals, .events = POLLIN},
                               {.fd = wrapper->drainer, .events = POLLIN}};
        if (poll(fds, GP_COUNT(fds), -1) > 0 && fds[1].revents)
            hear(wrapper);
    }
}

static void wait_for_drainer(struct wrapper *wrapper, int64_t limit_ns)
{
    int64_t deadline_ns = gp_clock_now() + limit_ns;
    if (wrapper->drainer >= 0)
        shutdown(wrapper->drainer, SHUT_WR);
    for (int64_t left_ns; wrapper->drainer >= 0 && (left_ns = deadline_ns - gp_clock_now()) > 0;)
        if (poll(&(struct pollfd){.fd = wrapper->drainer, .events = POLLIN}, 1,
                 (int)(left_ns / GP_MS) + 1) > 0)
            hear(wrapper);
}

/* A long run takes longer to analyse than a finished job should be kept. */
static void print_summary(char *run)
{
    char *program = gp_file_beside_program("gpuprof");
    char *argv[] = {program, "report", "--summary", "--", run, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    if (posix_spawn(&pid, program, &actions, NULL, argv, environ) == 0)
        for (int64_t deadline_ns = gp_clock_now() + SUMMARY_WAIT_NS;
             waitpid(pid, NULL, WNOHANG) == 0; gp_clock_sleep(2 * GP_MS))
            if (gp_clock_now() > deadline_ns)
                kill(pid, SIGKILL);
    posix_spawn_file_actions_destroy(&actions);
    free(program);
}

void gp_wrapper_attend(struct gp_child *child, int drainer, bool summarise)
{
    struct wrapper wrapper = {.drainer = drainer};
    wait_for_program(&wrapper, child);
    bool succeeded = child->status == 0;
    wait_for_drainer(&wrapper, succeeded ? EXIT_WAIT_NS : FAILED_EXIT_WAIT_NS);
    if (wrapper.drainer >= 0)
        gp_say("this rank's records are still on their way; any that cannot be delivered will be "
               "in a gpuprof-spool-* folder in the spool directory");
    if (wrapper.last && wrapper.run) {
        if (succeeded && summarise)
            print_summary(wrapper.run);
        gp_say("for the full report, run: gpuprof report %s", wrapper.run);
    }
    free(wrapper.run);
}
