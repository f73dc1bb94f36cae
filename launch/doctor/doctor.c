/* Under a launcher, every task makes the checks and leaves its findings in a trial run's lobby.
 * The task that claimed the folder prints them all, and removes it. */
#include "launch/doctor/doctor.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/doctor/checks.h"
#include "launch/options.h"
#include "launch/parting.h"
#include "proto/file.h"
#include "proto/folder.h"
#include "proto/lobby.h"

#define TICK_NS (10 * GP_MS)
#define MEETING_NS (20 * GP_SECOND) /* for the aggregator to show in a shared folder */
#define ARRIVAL_NS (5 * GP_SECOND)  /* for the next task to come */
#define CHECKS_NS (50 * GP_SECOND)  /* for one that has come to finish; the aggregator waits 60 */

#define ARRIVED "arrived-"
#define FOUND "found-"

struct doctor {
    struct gp_agent_options options;
    char *parent; /* the folder in which the job's run would be made */
    char *run;    /* the trial run, if the tasks meet in one */
    gp_bytes findings;
};

static const struct gp_command_line command_line = {
    .name = "gpuprof doctor",
    .usage = "[OPTION...] [[--] PROGRAM]",
    .about =
        "Says what can be traced here, and how to mend the rest. Exits 1 if tracing would "
        "fail.\nGive it the agent's options. Under the job's launcher it checks every node:\n\n"
        "  mpirun -np 8 gpuprof doctor",
};

/* A trial run of its own, where the job's would be made. A run that is being collected is used. */
static char *choose_trial_run(const struct gp_rendezvous *rendezvous, char **parent)
{
    const char *output = rendezvous->output ? rendezvous->output : ".";
    *parent = gp_check_nearest_folder(output);
    if (gp_folder_is_live(output) && !gp_folder_has(output, GP_LOBBY))
        return gp_format("%s", output);
    return gp_format("%s/gpuprof-doctor-%s", *parent, rendezvous->launcher.job);
}

static void note(const struct doctor *d, const char *kind, const char *text)
{
    char *name = gp_format("%s%s", kind, d->options.rendezvous.launcher.agent);
    gp_lobby_write(d->run, name, text);
    free(name);
}

static void explain_search(struct doctor *d, bool over)
{
    const struct gp_rendezvous *rendezvous = &d->options.rendezvous;
    const char *why = over ? rendezvous->failure.text : "no aggregator has started in time";
    if (rendezvous->aggregator || *rendezvous->claimed)
        gp_find(&d->findings, GP_TOPIC_AGGREGATOR, GP_BROKEN, "%s", why);
    else
        gp_find(&d->findings, GP_TOPIC_FOLDER, GP_BROKEN,
                "%s. Give -o a folder that every node can write to", why);
}

static void meet(struct doctor *d)
{
    struct gp_search search = {0};
    int64_t deadline_ns = gp_clock_now() + MEETING_NS;
    for (; !search.over && gp_clock_now() < deadline_ns; gp_clock_sleep(TICK_NS))
        gp_rendezvous_search(&d->options.rendezvous, &search);
    gp_strings_free(&search.notices);
    if (search.run && gp_folder_has(search.run, GP_LOBBY)) {
        d->run = search.run;
        note(d, ARRIVED, "");
    } else {
        free(search.run); /* that of a `gpuprof collect`, which is left as it is */
    }
    if (search.contact.addresses.count)
        gp_check_aggregator(&d->findings, search.contact);
    else
        explain_search(d, search.over);
}

static void examine(struct doctor *d)
{
    const struct gp_launcher *launcher = &d->options.rendezvous.launcher;
    if (launcher->kind)
        gp_find(&d->findings, GP_TOPIC_LAUNCHER, GP_FINE, "%s, with %" PRIu32 " tasks",
                launcher->kind, launcher->agents);
    if (d->options.program)
        gp_check_program(&d->findings, d->options.program);
    gp_check_tracer(&d->findings, d->options.ring_mib << 20);
    gp_check_spool(&d->findings, d->options.spool_dir);
    gp_check_variables(&d->findings);
    gp_check_clock_source(&d->findings);
}

static size_t count_notes(const char *run, const char *kind)
{
    gp_strings names = gp_lobby_list(run, kind);
    size_t count = names.count;
    gp_strings_free(&names);
    return count;
}

/* Waits for the other tasks, adds their findings, and gives how many tasks have reported. */
static size_t gather(struct doctor *d)
{
    size_t expected = d->options.rendezvous.launcher.agents, arrived = 1;
    for (int64_t arrival_ns = gp_clock_now();; gp_clock_sleep(TICK_NS)) {
        size_t found = count_notes(d->run, FOUND) + 1, now = count_notes(d->run, ARRIVED);
        arrival_ns = now > arrived ? gp_clock_now() : arrival_ns;
        arrived = now;
        if ((found >= expected && found >= arrived) ||
            gp_clock_now() - arrival_ns > (found < arrived ? CHECKS_NS : ARRIVAL_NS))
            break;
    }
    gp_strings names = gp_lobby_list(d->run, FOUND);
    GP_EACH (name, names) {
        char *text = gp_lobby_read(d->run, *name);
        if (text)
            gp_bytes_append(&d->findings, text, strlen(text));
        free(text);
    }
    size_t tasks = names.count + 1;
    gp_strings_free(&names);
    return tasks;
}

static void judge_folder(struct doctor *d, size_t tasks)
{
    uint32_t expected = d->options.rendezvous.launcher.agents;
    char *whole = realpath(d->parent, NULL);
    const char *parent = whole ? whole : d->parent;
    if (tasks < expected)
        gp_find(&d->findings, GP_TOPIC_FOLDER, GP_BROKEN,
                "only %zu of %" PRIu32 " tasks have reported in %s. Give -o a folder that all "
                "nodes share, or start `gpuprof collect` and give --aggregator",
                tasks, expected, parent);
    else
        gp_find(&d->findings, GP_TOPIC_FOLDER, GP_FINE, "%s is writable%s", parent,
                tasks > 1 ? ", and all tasks share it" : "");
    free(whole);
}

static void remove_trial_run(const struct gp_rendezvous *rendezvous)
{
    if (rendezvous->started > 0 && kill(rendezvous->started, SIGTERM) == 0)
        waitpid(rendezvous->started, NULL, 0);
    gp_file_remove_tree(rendezvous->claimed);
}

/* A task that has passed its findings on succeeds, or the launcher would kill the one who prints.
 */
static bool conclude(struct doctor *d)
{
    const struct gp_rendezvous *rendezvous = &d->options.rendezvous;
    bool claimed = *rendezvous->claimed;
    if (d->run && !claimed) {
        gp_bytes_append(&d->findings, "", 1);
        note(d, FOUND, (char *)d->findings.items);
        return true;
    }
    size_t tasks = d->run ? gather(d) : 1;
    if (d->run)
        judge_folder(d, tasks);
    if (claimed)
        remove_trial_run(rendezvous);
    return gp_findings_print(&d->findings, tasks, !claimed && !rendezvous->launcher.first);
}

int gp_doctor_run(int argc, char **argv)
{
    struct doctor d = {0};
    struct gp_error err;
    if (!gp_agent_options_parse(command_line, argc, argv, &d.options, &err))
        return gp_error_report(&err);
    signal(SIGCHLD, SIG_DFL);
    d.options.rendezvous.launcher = gp_launcher_detect(d.options.program);
    char *trial_run = choose_trial_run(&d.options.rendezvous, &d.parent);
    d.options.rendezvous.output = trial_run;
    d.options.rendezvous.aggregators = !d.options.rendezvous.aggregator;
    d.options.rendezvous.metrics = NULL; /* the job itself may be running, and have that port */
    meet(&d);
    examine(&d);
    bool healthy = conclude(&d);
    free(d.findings.items);
    free(d.run);
    free(d.parent);
    free(trial_run);
    return healthy ? 0 : 1;
}
