/* gpuprof-agent: runs a program with the tracer in it. Whatever goes wrong with the profile, the
 * program runs. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "agent/guests.h"
#include "launch/doctor/doctor.h"
#include "launch/environment.h"
#include "launch/options.h"
#include "launch/program.h"
#include "launch/wrapper.h"
#include "proto/hash.h"
#include "proto/secrets.h"
#include "proto/text.h"

enum {
    MAX_COMMAND_BYTES = 4096
};

static const struct gp_command_line command_line = {
    .name = "gpuprof-agent",
    .usage = "[OPTION...] [--] PROGRAM [ARG...]",
    .about = "Runs PROGRAM and records its GPU work and its collectives. Put it after the "
             "launcher:\n\n  mpirun -np 8 gpuprof-agent ./train",
};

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
static bool start_drainer(struct gp_agent_options *options, struct gp_wrapper_settings *wrapper,
                          int *socket, gp_strings *environment, struct gp_error *err)
{
    char *name = gp_format("gpuprof-%016" PRIx64, gp_key_random_id());
    options->rendezvous.launcher = wrapper->launcher;
    options->rendezvous.awaits_key = true;
    struct gp_drainer_settings *settings = &wrapper->drainer;
    /* With no launcher, an aggregator that they are all given is what makes agents one job. */
    const char *given = wrapper->launcher.agents == 1 ? options->rendezvous.aggregator : NULL;
    uint64_t job = gp_hash_text(0, wrapper->launcher.job);
    *settings = (struct gp_drainer_settings){
        .listener = gp_guests_listen(name),
        .agent = gp_key_random_id(),
        .job = {.id = given ? gp_hash_text(0, given) : job,
                .command = join_command(options->program),
                .label = options->label ? gp_secrets_hide(options->label) : NULL,
                .work_per_step = options->work_per_step,
                .schedule = options->schedule},
        .sampling = {options->sample_ns, .job = job},
        .expected_agents = wrapper->launcher.agents,
        .spool_parent = options->spool_dir,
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
    struct gp_agent_options options;
    struct gp_error err;
    gp_text_init();
    if (argc > 1 && strcmp(argv[1], "--doctor") == 0) /* from `gpuprof doctor` */
        return gp_doctor_run(argc - 1, argv + 1);
    if (!gp_agent_options_parse(command_line, argc, argv, &options, &err) ||
        !(options.program || gp_misuse(&err, "name a program to run; see gpuprof-agent --help")))
        return gp_error_report(&err);
    char *path = gp_program_locate(options.program[0]);
    if (!path) /* it fails as it would have, and leaves no run */
        gp_child_exec(options.program);
    free(path);

    struct gp_wrapper_settings wrapper = {gp_launcher_detect(options.program),
                                          .summarise = !options.no_summary};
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
