/* The agent's options. The doctor takes the same, so that it refuses what the agent would. */
#ifndef GP_LAUNCH_OPTIONS_H
#define GP_LAUNCH_OPTIONS_H

#include "agent/windows.h"
#include "launch/rendezvous.h"
#include "proto/options.h"

struct gp_agent_options {
    struct gp_rendezvous rendezvous;
    const char *label, *spool_dir;
    int64_t spool_mib, ring_mib, work_per_step, sample_ns;
    struct gp_schedule schedule;
    bool no_summary;
    char **program; /* NULL if none is named */
};

/* `line` needs only its three texts. */
GP_NODISCARD bool gp_agent_options_parse(struct gp_command_line line, int argc, char **argv,
                                         struct gp_agent_options *o, struct gp_error *err);

#endif
