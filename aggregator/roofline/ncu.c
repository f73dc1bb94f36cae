#include "aggregator/roofline/ncu.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aggregator/roofline/roofline.h"

/* Returns an errno. Ctrl-C is for the child, which then writes what it has. */
static int start(char *const *words, int out, int errors, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGINT);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    int failure = posix_spawnp(pid, words[0], &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static int await(pid_t pid)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static gp_strings list_candidates(const char *named)
{
    const char *home = getenv("CUDA_HOME");
    gp_strings all = {0};
    gp_strings_add(&all, "%s", named ? named : "ncu");
    if (!named && home)
        gp_strings_add(&all, "%s/bin/ncu", home);
    if (!named)
        gp_strings_add(&all, "/usr/local/cuda/bin/ncu");
    return all;
}

static void read_metrics(FILE *in, struct gp_map *available, char **complaint)
{
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, in) >= 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, "==ERROR==", strlen("==ERROR==")) == 0)
            gp_extend(complaint, "%s", line + strlen("==ERROR=="));
        line[strcspn(line, " \t")] = '\0';
        gp_map_get(available, line, strlen(line) + 1, 0);
    }
    free(line);
}

/* Finds Nsight Compute, and asks it what this machine's GPUs can count. */
static bool ask(const char *named, char **ncu, struct gp_map *available, struct gp_error *err)
{
    int ends[2], failure = ENOENT;
    pid_t pid = 0;
    FILE *in = pipe2(ends, O_CLOEXEC) == 0 ? fdopen(ends[0], "r") : NULL;
    if (!in)
        return gp_fail(err, "cannot make a pipe: %s", strerror(errno));
    gp_strings candidates = list_candidates(named);
    GP_EACH (path, candidates)
        if (failure &&
            !(failure = start((char *[]){*path, "--query-metrics", NULL}, ends[1], ends[1], &pid)))
            *ncu = gp_format("%s", *path);
    close(ends[1]);
    char *complaint = gp_format("%s", "");
    read_metrics(in, available, &complaint);
    fclose(in);
    int status = failure ? 0 : await(pid);
    bool ok = gp_map_find(available, "sm__cycles_elapsed", sizeof "sm__cycles_elapsed");
    if (failure)
        gp_fail(err,
                "cannot run Nsight Compute (%s): %s. It comes with the CUDA toolkit, and as the "
                "package nsight-compute. Put ncu on the PATH, or name it with --ncu",
                candidates.items[0], strerror(failure));
    else if (!ok)
        gp_fail(err, "Nsight Compute found no GPU whose counters it can read (status %d):%s %s",
                status, complaint,
                strstr(complaint, "ERR_NVGPUCTRPERM")
                    ? GP_ROOFLINE_PERMISSION
                    : "Run this where nvidia-smi shows a GPU, with a release that knows it");
    gp_strings_free(&candidates);
    free(complaint);
    return ok;
}

/* A kernel that waits for its peers would wait for ever when it is replayed. */
static void add_filter(gp_strings *words, const struct gp_ncu_order *order)
{
    gp_strings_add(words, "--kernel-name");
    gp_strings_add(words, "regex:^(?!.*[nr]ccl)");
    if (order->comm_kernel)
        gp_strings_extend(words, "(?!.*(?:%s))", order->comm_kernel);
    if (order->kernel)
        gp_strings_extend(words, "(?=.*(?:%s))", order->kernel);
}

static gp_strings list_words(const struct gp_ncu_order *order, const char *ncu, const char *csv,
                             const struct gp_map *available)
{
    static const char *const fixed[] = {
        "--csv", "--print-units",      "base", "--print-kernel-base", "mangled", "--clock-control",
        "none",  "--target-processes", "all",  "--kernel-name-base",  "function"};
    gp_strings words = {0};
    gp_strings_add(&words, "%s", ncu);
    for (size_t i = 0; i < GP_COUNT(fixed); i++)
        gp_strings_add(&words, "%s", fixed[i]);
    add_filter(&words, order);
    gp_strings_add(&words, "--launch-skip");
    gp_strings_add(&words, "%" PRId64, order->skipped);
    gp_strings_add(&words, "--launch-count");
    gp_strings_add(&words, "%" PRId64, order->launches);
    gp_strings_add(&words, "--metrics");
    GP_PUSH(words) = gp_effort_list_metrics(available);
    gp_strings_add(&words, "--log-file");
    gp_strings_add(&words, "%s%s", *csv == '/' ? "" : "./", csv);
    for (char **word = order->program; *word; word++)
        gp_strings_add(&words, "%s", *word);
    GP_PUSH(words) = NULL;
    return words;
}

bool gp_ncu_run(const struct gp_ncu_order *order, const char *csv, int *status,
                struct gp_error *err)
{
    struct gp_map available = {0};
    char *ncu = NULL;
    signal(SIGCHLD, SIG_DFL);
    bool ok = ask(order->ncu, &ncu, &available, err);
    if (ok) {
        gp_strings words = list_words(order, ncu, csv, &available);
        sighandler_t before = signal(SIGINT, SIG_IGN);
        pid_t pid;
        int failure = start(words.items, STDERR_FILENO, STDERR_FILENO, &pid);
        ok = !failure || gp_fail(err, "cannot run %s: %s", ncu, strerror(failure));
        *status = ok ? await(pid) : 0;
        signal(SIGINT, before);
        gp_strings_free(&words);
    }
    gp_map_clear(&available);
    free(ncu);
    return ok;
}
