#include "launch/detach.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void gp_detach_descriptors(int keep, int also_keep)
{
    DIR *open_files = opendir("/proc/self/fd");
    for (struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != keep && fd != also_keep && fd != dirfd(open_files))
            close(fd);
    }
    if (open_files)
        closedir(open_files);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        if (fd != keep && fd != also_keep)
            dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
}

static void settle_in(void)
{
    /* mpirun binds a rank to a core, and we must not compete for that one. */
    cpu_set_t any;
    memset(&any, 0xff, sizeof any);
    sched_setaffinity(0, sizeof any, &any);

    /* Launchers that signal every process of a job still leave us time to deliver. */
    static const int ignored[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
                                  SIGUSR2, SIGPIPE, SIGXFSZ, SIGCHLD};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_NAME, "gpuprof-drainer");
}

bool gp_detach_run(void (*run)(const void *), const void *argument, int keep, int also_keep)
{
    pid_t middle = fork();
    if (middle == 0) {
        setsid();
        pid_t helper = fork();
        if (helper != 0)
            _exit(helper < 0 ? errno : 0);
        gp_detach_descriptors(keep, also_keep);
        settle_in();
        run(argument);
        _exit(0);
    }
    int status = 0;
    if (middle < 0)
        return false;
    TEMP_FAILURE_RETRY(waitpid(middle, &status, 0));
    errno = WEXITSTATUS(status);
    return status == 0;
}
