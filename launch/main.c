/* gpuprof-agent: runs a program with the tracer in it. Whatever goes wrong with the profile, the
 * program runs. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "agent/guests.h"
#include "launch/doctor/doctor.h"
#include "launch/environment.h"
#include "launch/parting.h"
#include "launch/program.h"
#include "launch/rendezvous.h"
#include "launch/wrapper.h"
#include "proto/hash.h"
#include "proto/options.h"
#include "proto/port.h"
#include "proto/secrets.h"
#include "proto/text.h"

enum {
    MAX_COMMAND_BYTES = 4096
};

struct options {
    struct gp_rendezvous rendezvous;
    const char *label, *spool_dir;
    int64_t spool_mib, ring_mib, work_per_step, sample_ns;
    struct gp_schedule schedule;
    bool no_summary;
    char **program;
};

/* Takes -1 for an option that was not given, and leaves 0. */
static bool check_schedule(struct gp_schedule *schedule, struct gp_error *err)
{
    if (schedule->duration_ns >= 0 && schedule->duration_ns < 100 * GP_MS)
        return gp_misuse(err, "--duration must be at least 100ms: tracing takes time to start");
    if (schedule->every_ns >= 0 && schedule->duration_ns < 0)
        return gp_misuse(err, "--every needs --duration, the length of each window");
    if (schedule->every_ns >= 0 && schedule->every_ns <= schedule->duration_ns)
        return gp_misuse(err, "--every counts from the start of one window to the start of the "
                              "next, so it must be more than --duration");
    schedule->duration_ns = GP_MAX(schedule->duration_ns, 0);
    schedule->every_ns = GP_MAX(schedule->every_ns, 0);
    return true;
}

static bool parse(int argc, char **argv, struct options *o, struct gp_error *err)
{
    *o = (struct options){.spool_mib = 1024,
                          .sample_ns = 250 * GP_MS,
                          .ring_mib = GP_ENVIRONMENT_RING_MIB,
                          .schedule = {gp_clock_now(), 0, -1, -1}};
    const struct gp_option table[] = {
        {"output", 'o', "RUN", "the run folder (default: gpuprof-JOB)",
         .text = &o->rendezvous.output},
        {"label", 0, "TEXT", "a name for the run, shown in its report", .text = &o->label},
        {"work-per-step", 0, "N", "samples or tokens in one step of the whole job, for throughput",
         .number = &o->work_per_step, .least = 1, .most = INT64_C(1) << 53},
        {"delay", 0, "S", "start tracing so many seconds after the job starts",
         .duration_ns = &o->schedule.delay_ns},
        {"duration", 0, "S", "trace for so long", .duration_ns = &o->schedule.duration_ns},
        {"every", 0, "S", "and start again at this interval", .duration_ns = &o->schedule.every_ns},
        {"sample-every", 0, "S",
         "read the GPUs' sensors so often; 0 for no sensors (default: 0.25)",
         .duration_ns = &o->sample_ns},
        {"aggregators", 0, "N", "share the job among so many (default: one for 1,024 agents)",
         .number = &o->rendezvous.aggregators, .least = 1, .most = 1 << 20},
        {"aggregator", 0, "HOST:PORT",
         "send to this `gpuprof collect`, or to one of a list of them",
         .text = &o->rendezvous.aggregator},
        {"key", 0, "FILE", "that aggregator's key", .text = &o->rendezvous.key},
        {"metrics", 0, "[HOST:]PORT", GP_PORT_METRICS_HELP, .text = &o->rendezvous.metrics},
        {"no-summary", 0, NULL, "do not analyse the run at exit", .flag = &o->no_summary},
        {"ring-mib", 0, "N", "shared memory for a process's records (default: 24)",
         .number = &o->ring_mib, .least = 1, .most = 2048},
        {"spool-dir", 0, "DIR", "where undelivered records wait (default: $TMPDIR or /tmp)",
         .text = &o->spool_dir},
        {"spool-mib", 0, "N", "how much may wait, for each process (default: 1024)",
         .number = &o->spool_mib, .least = 1, .most = 1 << 20},
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof-agent",
        .usage = "[OPTION...] [--] PROGRAM [ARG...]",
        .about = "Runs PROGRAM and records its GPU work and its collectives. Put it after the "
                 "launcher:\n\n  mpirun -np 8 gpuprof-agent ./train",
        .options = table,
        .wraps_program = true,
    };
    int first;
    if (!gp_options_parse(&line, argc, argv, &first, err))
        return false;
    o->program = argv + first;
    if (first >= argc)
        return gp_misuse(err, "name a program to run; see gpuprof-agent --help");
    if (o->sample_ns && o->sample_ns < 200 * GP_MS)
        return gp_misuse(err,
                         "--sample-every must be 0, or at least 200ms: the sensors are no faster");
    return check_schedule(&o->schedule, err) && gp_rendezvous_check(&o->rendezvous, err);
}

static char *join_command(char **argv)
{
    gp_bytes text = {0};
    for (char **word = argv; *word; word++) {
        gp_bytes_append(&text, " ", word != argv);
        gp_bytes_append(&text, *word, strlen(*word));
    }
    GP_PUSH(text) = '\0';
    char *command = gp_secrets_hide((char *)text.items); /* before a cut can disguise one */
    command[strnlen(command, MAX_COMMAND_BYTES)] = '\0';
    free(text.items);
    return command;
}

/* Gives the socket to the drainer, and the settings that lead the program's tracer to it. What a
 * drainer is given lasts as long as this process, which may have to start another. */
static bool start_drainer(struct options *options, struct gp_wrapper_settings *wrapper, int *socket,
                          gp_strings *environment, struct gp_error *err)
{
    char *name = gp_format("gpuprof-%016" PRIx64, gp_key_random_id());
    options->rendezvous.launcher = wrapper->launcher;
    options->rendezvous.awaits_key = true;
    struct gp_drainer_settings *settings = &wrapper->drainer;
    *settings = (struct gp_drainer_settings){
        .listener = gp_guests_listen(name),
        .agent = gp_key_random_id(),
        .job = {.command = join_command(options->program),
                .label = options->label ? gp_secrets_hide(options->label) : NULL,
                .work_per_step = options->work_per_step,
                .schedule = options->schedule},
        .sampling = {options->sample_ns, .job = gp_hash_text(0, wrapper->launcher.job)},
        .expected_agents = wrapper->launcher.agents,
        .spool_parent = wrapper->spool_parent,
        .spool_limit_bytes = (size_t)options->spool_mib << 20,
        .search = gp_rendezvous_search,
        .search_again = gp_rendezvous_search_again,
        .search_state = &options->rendezvous,
    };
    bool ok = (settings->listener >= 0 && gp_vault_open(&settings->vault)) ||
              gp_fail(err, "cannot make a socket: %s", strerror(errno));
    ok = ok &&
         gp_environment_plan(name, options->ring_mib << 20,
                             !gp_schedule_wants(&options->schedule, gp_clock_now()), environment,
                             &settings->job.notices, err) &&
         ((*socket = gp_wrapper_start_drainer(wrapper, 0)) >= 0 ||
          gp_fail(err, "cannot start the drainer: %s", strerror(errno)));
    GP_EACH (notice, settings->job.notices)
        if (wrapper->launcher.first)
            gp_say("%s", *notice);
    gp_program_prepare(options->program, wrapper->launcher.first, environment);
    free(name);
    return ok;
}

int main(int argc, char **argv)
{
    struct options options;
    struct gp_error err;
    gp_text_init();
    if (argc > 1 && strcmp(argv[1], "--doctor") == 0) /* from `gpuprof doctor` */
        return gp_doctor_run(argc - 1, argv + 1);
    if (!parse(argc, argv, &options, &err))
        return gp_error_report(&err);
    char *path = gp_program_locate(options.program[0]);
    if (!path) /* it fails as it would have, and leaves no run */
        gp_child_exec(options.program);
    free(path);

    struct gp_wrapper_settings wrapper = {gp_launcher_detect(options.program),
                                          .summarise = !options.no_summary};
    wrapper.spool_parent = gp_parting_spool_parent(&wrapper.launcher, options.spool_dir);
    struct gp_child child;
    gp_strings environment = {0};
    int drainer = -1;
    if (!start_drainer(&options, &wrapper, &drainer, &environment, &err) ||
        !(gp_child_start(&child, options.program, &environment) ||
          gp_fail(&err, "cannot fork: %s", strerror(errno)))) {
        gp_say("%s runs without being profiled: %s", options.program[0], err.text);
        gp_child_exec(options.program);
    }
    gp_wrapper_attend(&child, drainer, &wrapper);
    gp_child_end_likewise(&child);
}
