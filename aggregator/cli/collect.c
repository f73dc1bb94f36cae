#include <sys/resource.h>

#include "aggregator/cli/commands.h"
#include "aggregator/cli/metrics.h"
#include "aggregator/collect/collector.h"
#include "proto/key.h"
#include "proto/port.h"

static volatile sig_atomic_t stop;

static void on_signal(int number)
{
    stop = number;
}

static void prepare_process(void)
{
    const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t none;
    for (size_t i = 0; i < GP_COUNT(stopping); i++)
        sigaction(stopping[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file that cannot grow is an error to report */
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    struct rlimit files; /* each agent takes a descriptor or two */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

bool gp_command_collect(int argc, char **argv, struct gp_error *err)
{
    struct gp_collector_settings settings = {.max_processes = 1 << 20, .stop = &stop};
    const char *metrics = NULL;
    const struct gp_option table[] = {
        {"output", 'o', "RUN", "the run to make, or one whose aggregator was killed",
         .text = &settings.folder},
        {"listen", 0, "HOST:PORT", "where to listen (default: every address, any free port)",
         .text = &settings.address},
        {"key", 0, "FILE", "the key that agents must have; made if missing (default: RUN/key)",
         .text = &settings.key_file},
        {"share", 0, "N", "join the run's first aggregator, as its Nth helper",
         .number = &settings.share, .least = 1, .most = 1 << 20},
        {"max-processes", 0, "N", "take so many traced processes, and agents (default: 1048576)",
         .number = &settings.max_processes, .least = 1, .most = INT32_MAX},
        {"metrics", 0, "[HOST:]PORT", GP_PORT_METRICS_HELP, .text = &metrics},
        {"claimed", 0, NULL, NULL, .flag = &settings.claimed}, /* an agent gives these two */
        {"local", 0, NULL, NULL, .flag = &settings.local},
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof collect",
        .usage = "-o RUN [OPTION...]",
        .about = "Stores what the agents of one job send, and ends when they have. Agents start "
                 "one by\nthemselves, unless their hosts share no folder.",
        .options = table,
    };
    int first;
    if (!gp_options_parse(&line, argc, argv, &first, err) ||
        !gp_key_check_path(settings.key_file, err))
        return false;
    if (first < argc || !settings.folder)
        return gp_misuse(err, "name the run folder with -o; see gpuprof collect --help");
    if (settings.share && (settings.key_file || metrics))
        return gp_misuse(err, "give --key and --metrics to the first aggregator, not with --share");
    if (metrics && !gp_port_check(metrics, err))
        return gp_wrap(err, "--metrics");
    char *notice = NULL;
    pid_t server = metrics ? gp_metrics_start(settings.folder, metrics, &notice) : 0;
    settings.notice = notice;
    prepare_process();
    bool ok = gp_collector_run(&settings, err);
    gp_metrics_stop(server);
    free(notice);
    return ok;
}
