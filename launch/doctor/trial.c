/* A trial run. The doctor plays the drainer, and a child of it plays the job: other people's
 * libraries may crash or hang, and the tracer, once started, stays. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/guests.h"
#include "launch/doctor/checks.h"
#include "launch/environment.h"
#include "proto/clock.h"

enum {
    LIMIT_SECONDS = 40, /* a driver without persistence is slow to start */
    SENSOR_SECONDS = 8,
    HAS_GPU = 0, /* the child's exit status */
    HAS_NO_GPU = 3,
};

static void send_findings(gp_bytes *findings, int pipe)
{
    if (write(pipe, findings->items, findings->count) < 0)
        _exit(1);
    findings->count = 0;
}

/* An NVML that hangs or crashes costs a job only its sensors. */
static void check_sensors_apart(gp_bytes *findings, int pipe)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        gp_bytes own = {0};
        alarm(SENSOR_SECONDS);
        gp_check_sensors(&own);
        send_findings(&own, pipe);
        _exit(0);
    }
    if (child > 0 && waitpid(child, &status, 0) > 0 && status)
        gp_find(findings, GP_TOPIC_SENSORS, GP_LIMITED,
                "NVML %s as it started; see what nvidia-smi says",
                WTERMSIG(status) == SIGALRM ? "hung" : "crashed");
}

static _Noreturn void play_job(const gp_strings *environment, int pipe)
{
    gp_bytes findings = {0};
    alarm(LIMIT_SECONDS);
    GP_EACH (setting, *environment)
        putenv(*setting);
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tracer = dlopen(path, RTLD_NOW);
    int (*start)(void) = tracer ? (int (*)(void))dlsym(tracer, "InitializeInjection") : NULL;
    if (start)
        gp_find(&findings, GP_TOPIC_TRACER, GP_FINE, "%s", realpath(path, NULL));
    else
        gp_find(&findings, GP_TOPIC_TRACER, GP_BROKEN, "%s; build gpuprof for this machine",
                dlerror());
    send_findings(&findings, pipe);
    bool has_gpu = gp_check_driver(&findings);
    if (start && !has_gpu) /* as a driver would have */
        start();
    gp_check_cupti(&findings);
    send_findings(&findings, pipe);
    gp_check_nccl(&findings);
    gp_check_mpi(&findings);
    send_findings(&findings, pipe);
    _exit(has_gpu ? HAS_GPU : HAS_NO_GPU);
}

struct trial {
    int status;
    bool ring_made;
    gp_strings notices; /* the tracer's, and the drainer's about it */
};

static void play_drainer(int listener, pid_t job, struct trial *trial)
{
    struct gp_sender unconnected = {0};
    struct gp_guests guests = {.listener = listener,
                               .job = &(struct gp_job){0},
                               .sender = &unconnected,
                               .spool = &(struct gp_spool){0},
                               .notices = &trial->notices};
    for (bool ended = false; !ended; gp_clock_sleep(5 * GP_MS)) {
        ended = waitpid(job, &trial->status, WNOHANG) != 0;
        gp_guests_serve(&guests, ended);
        trial->ring_made |= unconnected.outboxes.count > 0;
    }
    gp_guests_free(&guests);
    gp_sender_close(&unconnected);
}

static void judge(gp_bytes *findings, const struct trial *trial, int64_t ring_bytes)
{
    bool has_gpu = trial->status == W_EXITCODE(HAS_GPU, 0);
    if (!has_gpu && trial->status != W_EXITCODE(HAS_NO_GPU, 0))
        gp_find(findings, GP_TOPIC_TRACER, GP_BROKEN, "loading the driver, CUPTI, NCCL and MPI %s",
                WTERMSIG(trial->status) == SIGALRM ? "hung" : "crashed");
    if (trial->ring_made)
        gp_find(findings, GP_TOPIC_MEMORY, GP_FINE,
                "a process can share a ring of %" PRId64 " MiB with its agent", ring_bytes >> 20);
    else if (has_gpu && !trial->notices.count)
        gp_find(findings, GP_TOPIC_DRIVER, GP_BROKEN,
                "it did not start the tracer that CUDA_INJECTION64_PATH names");
    /* With no GPU, CUPTI has nothing to start on, and says so. */
    GP_EACH (notice, trial->notices)
        if (!trial->ring_made)
            gp_find(findings, GP_TOPIC_MEMORY, GP_BROKEN,
                    "%s. Raise `ulimit -f` and `ulimit -v`, or lower --ring-mib",
                    strchr(*notice, ':') ? strchr(*notice, ':') + 2 : *notice);
        else if (has_gpu || !strstr(*notice, "CUPTI error"))
            gp_find(findings, GP_TOPIC_CUPTI,
                    !has_gpu                        ? GP_ABSENT
                    : strstr(*notice, "not traced") ? GP_BROKEN
                                                    : GP_LIMITED,
                    "%s", *notice);
}

static bool try_job(gp_bytes *findings, int listener, const gp_strings *environment,
                    int64_t ring_bytes, struct gp_error *err)
{
    int ends[2];
    if (listener < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return gp_fail(err, "cannot make a socket: %s", strerror(errno));
    pid_t job = fork();
    if (job == 0)
        play_job(environment, ends[1]);
    bool ok = job > 0 || gp_fail(err, "cannot fork: %s", strerror(errno));
    struct trial trial = {0};
    if (ok) {
        play_drainer(listener, job, &trial);
        if (trial.status == W_EXITCODE(HAS_GPU, 0))
            check_sensors_apart(findings, ends[1]);
        char text[4096];
        for (ssize_t size; (size = read(ends[0], text, sizeof text)) > 0;)
            gp_bytes_append(findings, text, (size_t)size);
        judge(findings, &trial, ring_bytes);
    }
    gp_strings_free(&trial.notices);
    close(ends[0]);
    close(ends[1]);
    return ok;
}

void gp_check_tracer(gp_bytes *findings, int64_t ring_bytes)
{
    /* A drainer passes on the notices of the first rank only. */
    static const char *const ranks[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < GP_COUNT(ranks); i++)
        unsetenv(ranks[i]);

    struct gp_error err;
    gp_strings environment = {0}, displaced = {0};
    char *name = gp_format("gpuprof-%016" PRIx64, gp_key_random_id());
    int listener = gp_guests_listen(name);
    if (!gp_environment_plan(name, ring_bytes, false, &environment, &displaced, &err) ||
        !try_job(findings, listener, &environment, ring_bytes, &err))
        gp_find(findings, GP_TOPIC_TRACER, GP_BROKEN, "%s", err.text);
    close(listener);
    gp_strings_free(&environment);
    gp_strings_free(&displaced);
    free(name);
}
