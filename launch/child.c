#include "launch/child.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/detach.h"

/* A terminal or a launcher signals the whole process group, so the program has the signal already;
 * kill(1) signals the wrapper alone. Nothing in the signal says which, so a witness, an idle
 * process in the same group, is asked whether it got one too. */

enum {
    WITNESS_WAIT_NS = 10000000, /* Slurm signals a job's processes one by one */
};

static _Noreturn void bear_witness(int socket)
{
    prctl(PR_SET_NAME, "gpuprof-witness");
    gp_detach_descriptors(&socket, 1);
    for (int number; recv(socket, &number, sizeof number, 0) > 0;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool seen = sigtimedwait(&one, NULL, &(struct timespec){.tv_nsec = WITNESS_WAIT_NS}) > 0;
        send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void start_witness(struct gp_child *child)
{
    int ends[2];
    child->witness = child->witness_socket = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    child->witness = fork();
    if (child->witness == 0)
        bear_witness(ends[1]);
    close(ends[1]);
    child->witness_socket = ends[0];
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
}

static void dismiss_witness(const struct gp_child *child)
{
    if (child->witness > 0 && kill(child->witness, SIGKILL) == 0)
        waitpid(child->witness, NULL, 0);
}

static bool program_got_it(const struct gp_child *child, int number)
{
    bool seen = false;
    return send(child->witness_socket, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           recv(child->witness_socket, &seen, sizeof seen, 0) > 0 && seen &&
           getpgid(child->pid) == getpgrp();
}

/* All but those that stop a job, which must stop the wrapper too for the shell to notice. */
static sigset_t forwarded_signals(void)
{
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGTTIN);
    sigdelset(&set, SIGTTOU);
    return set;
}

void gp_child_exec(char **argv)
{
    execvp(argv[0], argv);
    int cause = errno;
    gp_say("cannot run %s: %s", argv[0], strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}

bool gp_child_start(struct gp_child *child, char **argv, const gp_strings *settings)
{
    sigset_t forwarded = forwarded_signals(), mask;
    struct sigaction on_child; /* if SIGCHLD stayed ignored, there would be no status to wait for */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    sigprocmask(SIG_BLOCK, &forwarded, &mask);
    child->signals = signalfd(-1, &forwarded, SFD_CLOEXEC | SFD_NONBLOCK);

    pid_t wrapper = getpid();
    child->pid = child->signals < 0 ? -1 : fork();
    if (child->pid > 0) {
        start_witness(child); /* second, so that it cannot see a signal that the program missed */
        return true;
    }
    int cause = errno;
    sigaction(SIGCHLD, &on_child, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    errno = cause;
    if (child->pid < 0)
        return false;

    /* SIGKILL is the one signal that the wrapper cannot pass on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != wrapper)
        raise(SIGKILL);
    GP_EACH (setting, *settings)
        putenv(*setting);
    gp_child_exec(argv);
}

bool gp_child_poll(struct gp_child *child)
{
    struct signalfd_siginfo info;
    while (read(child->signals, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;
        /* One from ourselves is the SIGPIPE of a notice that nobody reads. */
        if (number != SIGCHLD && (pid_t)info.ssi_pid != getpid() && !program_got_it(child, number))
            kill(child->pid, number);
    }
    if (waitpid(child->pid, &child->status, WNOHANG) != child->pid)
        return false;
    dismiss_witness(child);
    return true;
}

void gp_child_end_likewise(const struct gp_child *child)
{
    if (WIFSIGNALED(child->status)) {
        int number = WTERMSIG(child->status);
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* ours would overwrite the program's */
        signal(number, SIG_DFL);
        raise(number);
        sigprocmask(SIG_UNBLOCK, &one, NULL);
        _exit(128 + number);
    }
    _exit(WEXITSTATUS(child->status));
}
