/* gpuprof: collects runs, and reads them. */
#include <stdio.h>
#include <string.h>

#include "aggregator/cli/commands.h"
#include "proto/text.h"

static const struct command {
    const char *name, *summary;
    bool (*run)(int argc, char **argv, struct gp_error *err);
} commands[] = {
    {"report", "say where the time went, who was late, and how fast collectives ran",
     gp_command_report},
    {"top", "watch a running job", gp_command_top},
    {"compare", "rank runs, and say whether they really differ and why", gp_command_compare},
    {"scaling", "give the speed-up and efficiency over world sizes", gp_command_scaling},
    {"whatif", "predict the step time without stragglers, or with another network",
     gp_command_whatif},
    {"roofline", "say what bounds each kernel, from Nsight Compute's counters",
     gp_command_roofline},
    {"export", "write all ranks on one clock: a timeline, Chrome traces or a database",
     gp_command_export},
    {"import", "make a run of PyTorch Profiler traces, or of the spools that agents left",
     gp_command_import},
    {"collect", "start the aggregator by hand, for hosts that share no folder", gp_command_collect},
    {"doctor", "say what can be traced here, and how to mend the rest", gp_command_doctor},
    {"watch", NULL, gp_command_watch}, /* for the aggregator */
};

static void print_help(FILE *out)
{
    fputs("Usage: gpuprof COMMAND [ARG...]\n\n"
          "Reads the runs that gpuprof-agent records, and PyTorch Profiler's traces:\n\n"
          "  mpirun -np 8 gpuprof-agent -o RUN ./train\n"
          "  gpuprof report RUN\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < GP_COUNT(commands); i++)
        if (commands[i].summary)
            fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("  help      describe a command: gpuprof help COMMAND, or gpuprof COMMAND --help\n\n"
          "Options:\n"
          "  -h, --help     print this help\n"
          "      --version  print the version\n",
          out);
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static bool dispatch(int argc, char **argv, struct gp_error *err)
{
    char *about_command[] = {argv[1], "--help", NULL};
    if (asks_for_help(argv[0]) && argc > 1) {
        argc = 2;
        argv = about_command;
    }
    const char *word = argv[0];
    if (asks_for_help(word)) {
        print_help(stdout);
        return true;
    }
    if (strcmp(word, "--version") == 0) {
        puts("gpuprof " GP_VERSION);
        return true;
    }
    for (size_t i = 0; i < GP_COUNT(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run(argc, argv, err);
    return gp_misuse(err, "'%s' is not a command; see gpuprof --help", word);
}

int main(int argc, char **argv)
{
    struct gp_error err;
    gp_text_init();
    if (argc < 2) {
        print_help(stderr);
        return 2;
    }
    bool ok = dispatch(argc - 1, argv + 1, &err) && gp_command_flush(&err);
    return ok ? 0 : gp_error_report(&err);
}
