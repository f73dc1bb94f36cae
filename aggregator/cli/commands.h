/* gpuprof's commands. Each gets its own arguments, with its name as argv[0]. */
#ifndef GP_CLI_COMMANDS_H
#define GP_CLI_COMMANDS_H

#include "aggregator/timeline/run.h"
#include "proto/options.h"

GP_NODISCARD bool gp_command_report(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_top(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_compare(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_scaling(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_watch(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_roofline(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_whatif(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_export(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_import(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_collect(int argc, char **argv, struct gp_error *err);
GP_NODISCARD bool gp_command_doctor(int argc, char **argv, struct gp_error *err);

/* The report, by a team whose leader gives it. `line` has all but the options. */
GP_NODISCARD bool gp_command_report_in(const struct gp_team *team, struct gp_command_line line,
                                       int argc, char **argv, struct gp_error *err);

/* Fails if any of the output could not be written. */
GP_NODISCARD bool gp_command_flush(struct gp_error *err);

/* These go to stderr. */
void gp_command_warn(const gp_strings *warnings);
void gp_command_tell_of_page(const char *path, const gp_strings *warnings);

/* Replaces this process by a program that lies beside it, with these arguments after its name.
 * Returns only if it cannot. */
bool gp_command_become(const char *program, int argc, char **argv, struct gp_error *err);

/* The rows, in a table of options, of every command that reads a run. */
#define GP_RUN_OPTIONS(options)                                                                    \
    {"attempt",                                                                                    \
     0,                                                                                            \
     "N",                                                                                          \
     "which start of a restarted job (default: the latest)",                                       \
     .number = &(options).attempt,                                                                 \
     .most = INT32_MAX},                                                                           \
    {                                                                                              \
        "comm-kernel", 0, "REGEX", "kernels that communicate, besides NCCL's",                     \
            .text = &(options).comm_kernel                                                         \
    }

/* Parses a command line whose one operand is a run folder. */
GP_NODISCARD bool gp_command_parse_run(const struct gp_command_line *line, int argc, char **argv,
                                       const char **folder, struct gp_error *err);

/* Opens a run folder or a spool, or else a trace or a folder of traces. */
GP_NODISCARD bool gp_command_open_run(const char *path, const struct gp_run_options *options,
                                      struct gp_run **out, struct gp_error *err);

#endif
