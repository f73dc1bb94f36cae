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

static bool is_among(int fd, const int *kept, size_t count)
{
    while (count && kept[count - 1] != fd)
        count--;
    return count > 0;
}

void gp_detach_descriptors(const int *kept, size_t count)
{
    DIR *open_files = opendir("/proc/self/fd");
    for (struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && !is_among(fd, kept, count) && fd != dirfd(open_files))
            close(fd);
    }
    if (open_files)
        closedir(open_files);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        if (!is_among(fd, kept, count))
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

bool gp_detach_run(void (*run)(const void *), const void *argument, const int *kept, size_t count)
{
    pid_t middle = fork();
    if (middle == 0) {
        setsid();
        pid_t helper = fork();
        if (helper != 0)
            _exit(helper < 0 ? errno : 0);
        gp_detach_descriptors(kept, count);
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
