#include "launch/wrapper.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "launch/detach.h"
#include "launch/parting.h"
#include "proto/lobby.h"

#define EXIT_WAIT_NS (2 * GP_SECOND)
#define FAILED_EXIT_WAIT_NS (500 * GP_MS) /* the launcher ends the other ranks only after us */
#define RENDEZVOUS_WAIT_NS GP_SECOND
/* A long run takes longer to analyse than a finished job should be kept. */
#define SUMMARY_WAIT_NS (2 * GP_SECOND)
#define PAGE_NAME "report.html"

_Static_assert(GP_DRAINER_PATIENCE_NS < EXIT_WAIT_NS, "the user must hear of a spool");

enum {
    MAX_HANDOVERS = 3 /* whatever kills drainers may go on doing so */
};

struct wrapper {
    const struct gp_wrapper_settings *settings;
    int drainer; /* -1 once it is done or gone */
    char *run;
    uint32_t handovers;
    bool last, program_ended;
};

static void drain(const void *settings)
{
    gp_drainer_run(settings);
}

int gp_wrapper_start_drainer(const struct gp_wrapper_settings *settings, uint32_t handovers)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    struct gp_drainer_settings own = settings->drainer;
    own.wrapper = ends[1];
    own.handovers = handovers;
    const int kept[] = {own.listener, own.wrapper, own.vault.ends[0], own.vault.ends[1]};
    bool started = gp_detach_run(drain, &own, kept, GP_COUNT(kept));
    close(ends[1]);
    if (!started)
        close(ends[0]);
    return started ? ends[0] : -1;
}

static void replace_drainer(struct wrapper *wrapper)
{
    close(wrapper->drainer);
    wrapper->drainer = ++wrapper->handovers <= MAX_HANDOVERS
                           ? gp_wrapper_start_drainer(wrapper->settings, wrapper->handovers)
                           : -1;
    if (wrapper->drainer < 0) {
        gp_say("the agent's drainer has died, so the profile of this rank ends here");
        close(wrapper->settings->drainer.listener);
        return;
    }
    gp_say("the agent's drainer has died, and another has taken over");
    if (wrapper->program_ended)
        shutdown(wrapper->drainer, SHUT_WR);
}

static void hear(struct wrapper *wrapper)
{
    char message[8192];
    ssize_t size = recv(wrapper->drainer, message, sizeof message - 1, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        replace_drainer(wrapper);
        return;
    }
    message[size] = '\0';
    switch (message[0]) {
    case GP_NEWS_NOTICE:
        gp_say("%s", message + 1);
        break;
    case GP_NEWS_RUN:
        free(wrapper->run);
        wrapper->run = gp_format("%s%s", message[1] == '-' ? "./" : "", message + 1);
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

/* False once the drainer is done, or the time is up. */
static bool hear_before(struct wrapper *wrapper, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - gp_clock_now();
    if (wrapper->drainer < 0 || left_ns <= 0)
        return false;
    if (poll(&(struct pollfd){.fd = wrapper->drainer, .events = POLLIN}, 1,
             (int)(left_ns / GP_MS) + 1) > 0)
        hear(wrapper);
    return true;
}

/* Before the drainer leaves, or the aggregator would take the job to be over. */
static void announce_restart(struct wrapper *wrapper)
{
    int64_t deadline_ns = gp_clock_now() + RENDEZVOUS_WAIT_NS;
    while (!wrapper->run && hear_before(wrapper, deadline_ns))
        continue;
    if (wrapper->run)
        gp_lobby_write(wrapper->run, GP_LOBBY_RESTART, "");
}

static void wait_for_drainer(struct wrapper *wrapper, int64_t limit_ns)
{
    int64_t deadline_ns = gp_clock_now() + limit_ns;
    wrapper->program_ended = true;
    if (wrapper->drainer >= 0)
        shutdown(wrapper->drainer, SHUT_WR);
    while (hear_before(wrapper, deadline_ns))
        continue;
    if (wrapper->drainer >= 0)
        gp_say("this rank's records are still on their way; any that cannot be delivered will be "
               "in %s/gpuprof-spool-*",
               wrapper->settings->drainer.spool_parent);
}

/* The page comes from the summary's pass, after it and within the same limit. */
static void summarise_run(char *run)
{
    char *page = gp_format("%s/" PAGE_NAME, run);
    char *argv[] = {NULL, "report", "--summary", "--html", page, "--", run, NULL};
    if (gp_parting_run_gpuprof(argv, false, SUMMARY_WAIT_NS))
        gp_say("for charts and a timeline, open %s", page);
    else
        gp_parting_remove_drafts(run, PAGE_NAME);
    free(page);
}

static char *quote_for_shell(const char *word)
{
    if (!strpbrk(word, " !\"#$&'()*;<>?[\\]`{|}~"))
        return gp_format("%s", word);
    char *quoted = gp_format("'");
    for (; *word; word++)
        gp_extend(&quoted, *word == '\'' ? "'\\%c'" : "%c", *word);
    gp_extend(&quoted, "'");
    return quoted;
}

static void close_run(const struct wrapper *wrapper, bool summarise)
{
    if (summarise)
        summarise_run(wrapper->run);
    char *run = quote_for_shell(wrapper->run);
    gp_say("for the full report, run: gpuprof report %s", run);
    free(run);
}

void gp_wrapper_attend(struct gp_child *child, int drainer,
                       const struct gp_wrapper_settings *settings)
{
    const struct gp_launcher *launcher = &settings->launcher;
    struct wrapper wrapper = {.settings = settings, .drainer = drainer};
    wait_for_program(&wrapper, child);
    bool succeeded = child->status == 0;
    if (!succeeded && launcher->restarter)
        announce_restart(&wrapper);
    int64_t pulse = launcher->swept && wrapper.run ? gp_lobby_pulse(wrapper.run) : 0;
    wait_for_drainer(&wrapper, succeeded || launcher->swept ? EXIT_WAIT_NS : FAILED_EXIT_WAIT_NS);

    if (gp_parting_rescue(launcher, wrapper.run, &settings->drainer, wrapper.handovers, pulse))
        gp_say("the aggregator had ended with its node's tasks, so that spool has now been moved "
               "into %s",
               wrapper.run);
    if (wrapper.run && wrapper.last) {
        close_run(&wrapper, succeeded && settings->summarise);
    } else if (wrapper.run) {
        if (*launcher->seat)
            gp_lobby_write(wrapper.run, launcher->seat, "");
        gp_parting_shelter(launcher, wrapper.run, child);
    }
    free(wrapper.run);
}
