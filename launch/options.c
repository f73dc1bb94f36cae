#include "launch/options.h"

#include "launch/environment.h"
#include "proto/clock.h"
#include "proto/file.h"
#include "proto/port.h"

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

bool gp_agent_options_parse(struct gp_command_line line, int argc, char **argv,
                            struct gp_agent_options *o, struct gp_error *err)
{
    *o = (struct gp_agent_options){.spool_mib = 1024,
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
         "read the GPUs' sensors so often; 0.2 or more, or 0 for none (default: 0.25)",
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
        {"spool-mib", 0, "N", "the most that a process's spool may take (default: 1024)",
         .number = &o->spool_mib, .least = 1, .most = 1 << 20},
        {0},
    };
    line.options = table;
    line.wraps_program = true;
    int first;
    if (!gp_options_parse(&line, argc, argv, &first, err))
        return false;
    o->spool_dir = o->spool_dir ? o->spool_dir : gp_file_borrow_temporary_folder();
    o->program = first < argc ? argv + first : NULL;
    if (o->sample_ns && o->sample_ns < 200 * GP_MS)
        return gp_misuse(err,
                         "--sample-every must be 0, or at least 200ms: the sensors are no faster");
    return check_schedule(&o->schedule, err) && gp_rendezvous_check(&o->rendezvous, err);
}
