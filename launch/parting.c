#include "launch/parting.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/shares.h"
#include "proto/clock.h"
#include "proto/file.h"
#include "proto/folder.h"
#include "proto/lobby.h"

/* Bounded, since a launcher may be waiting for this task's end to end the others. */
#define SHELTER_NS (30 * GP_SECOND)
#define FAILED_SHELTER_NS GP_SECOND
#define RESCUE_NS (20 * GP_SECOND)

enum {
    SHELTER_TICK_MS = 20
};

static bool may_lose_aggregator(const struct gp_launcher *launcher)
{
    return launcher->swept && !launcher->one_host;
}

static bool is_told_to_end(const struct gp_child *child, int timeout_ms)
{
    struct signalfd_siginfo info;
    return poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, timeout_ms) > 0 &&
           read(child->signals, &info, sizeof info) == sizeof info &&
           (info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT || info.ssi_signo == SIGHUP);
}

void gp_parting_shelter(const struct gp_launcher *launcher, const char *run,
                        const struct gp_child *child)
{
    int64_t deadline_ns = gp_clock_now() + (child->status == 0 ? SHELTER_NS : FAILED_SHELTER_NS);
    if (!may_lose_aggregator(launcher) || gp_shares_find_hosted(run, launcher) < 0)
        return;
    while (gp_folder_is_live(run) && gp_clock_now() < deadline_ns)
        if (is_told_to_end(child, SHELTER_TICK_MS))
            deadline_ns = GP_MIN(deadline_ns, gp_clock_now() + FAILED_SHELTER_NS);
    /* It takes its contact away first, and its lobby last. */
    deadline_ns = GP_MIN(deadline_ns, gp_clock_now() + FAILED_SHELTER_NS);
    while (!gp_folder_has(run, GP_FOLDER_CONTACT) && gp_folder_has(run, GP_LOBBY) &&
           gp_clock_now() < deadline_ns)
        gp_clock_sleep(GP_MS);
}

bool gp_parting_run_gpuprof(char **argv, bool quietly, int64_t limit_ns)
{
    argv[0] = gp_file_beside_program("gpuprof");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (quietly)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    int status = -1;
    if (posix_spawn(&pid, argv[0], &actions, NULL, argv, environ) == 0)
        for (int64_t deadline_ns = gp_clock_now() + limit_ns; waitpid(pid, &status, WNOHANG) == 0;
             gp_clock_sleep(2 * GP_MS))
            if (gp_clock_now() > deadline_ns)
                kill(pid, SIGKILL);
    posix_spawn_file_actions_destroy(&actions);
    free(argv[0]);
    return status == 0;
}

void gp_parting_remove_drafts(const char *folder, const char *name)
{
    gp_strings all = gp_file_list(folder);
    char *pattern = gp_format("%s.[0-9]*.new", name);
    GP_EACH (one, all)
        if (fnmatch(pattern, *one, 0) == 0)
            gp_folder_remove(folder, *one);
    free(pattern);
    gp_strings_free(&all);
}

/* A run has one writer at a time, and other agents are doing the same. */
static bool import(const char *spool, const char *run)
{
    char *argv[] = {NULL, "import", "--any-job", "-o", (char *)run, "--", (char *)spool, NULL};
    int64_t deadline_ns = gp_clock_now() + RESCUE_NS;
    while (!gp_parting_run_gpuprof(argv, true, RESCUE_NS)) {
        if (gp_clock_now() > deadline_ns || access(run, W_OK) != 0)
            return false;
        gp_clock_sleep(50 * GP_MS);
    }
    return true;
}

static gp_strings list_spools(const struct gp_drainer_settings *drainer, uint32_t handovers)
{
    gp_strings spools = {0};
    for (uint32_t i = 0; i <= handovers; i++) {
        char *spool = gp_drainer_name_spool(drainer, i);
        if (gp_folder_has(spool, GP_FOLDER_MANIFEST))
            GP_PUSH(spools) = spool;
        else
            free(spool);
    }
    return spools;
}

static bool has_lost_aggregator(const char *run, int64_t earlier_pulse)
{
    int64_t pulse = gp_lobby_pulse(run);
    return !pulse || (pulse == earlier_pulse && !gp_folder_is_live(run));
}

bool gp_parting_rescue(const struct gp_launcher *launcher, const char *run,
                       const struct gp_drainer_settings *drainer, uint32_t handovers,
                       int64_t earlier_pulse)
{
    if (!may_lose_aggregator(launcher) || !run)
        return false;
    gp_strings spools = list_spools(drainer, handovers);
    bool moved = spools.count && has_lost_aggregator(run, earlier_pulse);
    GP_EACH (spool, spools)
        if ((moved = moved && import(*spool, run)))
            gp_file_remove_tree(*spool);
    if (moved)
        gp_lobby_close(run);
    gp_strings_free(&spools);
    return moved;
}
