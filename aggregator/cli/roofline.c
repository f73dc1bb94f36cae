#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <unistd.h>

#include "aggregator/cli/commands.h"
#include "aggregator/output/formats.h"
#include "aggregator/output/html/html.h"
#include "aggregator/roofline/ncu.h"
#include "proto/file.h"

struct order {
    struct gp_roofline_options options;
    struct gp_ncu_order ncu;
    const char *run, *save;
    char **files; /* ends with NULL */
    bool json;
    struct gp_destination page, chart;
};

#define PEAK(name, roof, what)                                                                     \
    {                                                                                              \
        "peak-" name, 0, "X", "the ceiling of " what, .real = &o->options.peaks[roof], .least = 1, \
                                                      .most = 1000000000                           \
    }

static bool check_regex(const char *option, const char *pattern, struct gp_error *err)
{
    regex_t regex;
    if (!pattern)
        return true;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return gp_misuse(err, "%s: '%s' is not a regular expression", option, pattern);
    regfree(&regex);
    return true;
}

static bool check(const struct order *o, struct gp_error *err)
{
    if (!*o->files == !o->ncu.program || (o->ncu.program && !*o->ncu.program))
        return gp_misuse(
            err, "name either CSV files, or a program after --; see gpuprof roofline --help");
    if (!o->ncu.program &&
        (o->save || o->ncu.kernel || o->ncu.ncu || o->ncu.skipped || o->ncu.launches))
        return gp_misuse(
            err, "--kernel, --launches, --skip, --save and --ncu are for a program, after --");
    if (o->json && o->page.path)
        return gp_misuse(err, "give --html or --json, not both");
    return check_regex("--kernel", o->ncu.kernel, err) &&
           check_regex("--comm-kernel", o->ncu.comm_kernel, err);
}

static bool parse(int argc, char **argv, struct order *o, struct gp_error *err)
{
    const struct gp_option table[] = {
        {"json", 0, NULL, "print JSON, with every kernel", .flag = &o->json},
        {"html", 0, "FILE", "write a web page, with the chart", .text = &o->page.path},
        {"svg", 0, "FILE", "also write the chart", .text = &o->chart.path},
        {"run", 0, "RUN", "weigh the kernels by their share of this run's step", .text = &o->run},
        {"kernel", 0, "REGEX", "profile only the functions that match", .text = &o->ncu.kernel},
        {"comm-kernel", 0, "REGEX", "never replay these, besides NCCL's",
         .text = &o->ncu.comm_kernel},
        {"launches", 0, "N", "profile so many launches (default: 100)", .number = &o->ncu.launches,
         .least = 1, .most = INT32_MAX},
        {"skip", 0, "N", "after so many", .number = &o->ncu.skipped, .most = INT32_MAX},
        {"save", 0, "FILE", "keep Nsight Compute's CSV in this new file", .text = &o->save},
        {"ncu", 0, "PATH", "Nsight Compute's program (default: ncu)", .text = &o->ncu.ncu},
        {"cc", 0, "X.Y", "the compute capability, for files that lack it",
         .text = &o->options.capability},
        PEAK("dram", GP_ROOF_DRAM, "DRAM, in GB/s (default for all: the device's)"),
        PEAK("l2", GP_ROOF_L2, "L2"),
        PEAK("l1", GP_ROOF_L1, "L1"),
        PEAK("fp64", GP_ROOF_FP64, "fp64, in GFLOP/s"),
        PEAK("fp32", GP_ROOF_FP32, "fp32"),
        PEAK("fp16", GP_ROOF_FP16, "fp16"),
        PEAK("tensor", GP_ROOF_TENSOR_FP64, "the tensor cores"),
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof roofline",
        .usage = "[OPTION...] (CSV... | -- PROGRAM [ARG...])",
        .about = "Says what bounds each kernel, from Nsight Compute's counters. Several files are "
                 "versions, in order.",
        .options = table,
    };
    int own = 1, first;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    o->ncu.program = own < argc ? argv + own + 1 : NULL;
    argv[own] = NULL;
    if (!gp_options_parse(&line, own, argv, &first, err))
        return false;
    o->files = argv + first;
    for (size_t i = GP_ROOF_TENSOR_FP64; i < GP_ROOF_COUNT; i++)
        o->options.peaks[i] = o->options.peaks[GP_ROOF_TENSOR_FP64];
    return check(o, err);
}

static bool check_destination(struct gp_destination *to, const struct order *o,
                              struct gp_error *err)
{
    bool ok = !to->path || gp_destination_check(to, o->run ? o->run : "", err);
    for (char **file = o->files; ok && to->path && *file; file++)
        ok = gp_destination_check(to, *file, err);
    return ok && (!to->path || !o->save || strcmp(to->path, o->save) != 0 ||
                  gp_misuse(err, "%s and --save name one file", to->option));
}

static bool read_run(const struct order *o, struct gp_report *report, struct gp_error *err)
{
    struct gp_run *run = NULL;
    struct gp_cover cover = {0};
    bool ok = gp_command_open_run(o->run, &(struct gp_run_options){.attempt = -1}, &run, err) &&
              gp_cover_choose(&cover, run, (struct gp_cover_request){0}, err);
    if (ok)
        gp_report_make_brief(report, &cover);
    gp_cover_free(&cover);
    gp_run_free(run);
    return ok;
}

/* Profiling takes long, so a file that cannot be read is kept. */
static bool profile(struct order *o, struct gp_roofline *roofline, int *status,
                    struct gp_error *err)
{
    char *csv = o->save
                    ? gp_format("%s", o->save)
                    : gp_format("%s/gpuprof-roofline-XXXXXX", gp_file_borrow_temporary_folder());
    int fd = o->save ? open(csv, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : mkstemp(csv);
    bool ok = fd >= 0 || gp_fail(err, "cannot make %s: %s", csv, strerror(errno));
    if (fd >= 0)
        close(fd);
    o->ncu.launches = o->ncu.launches ? o->ncu.launches : 100;
    bool ran = ok && gp_ncu_run(&o->ncu, csv, status, err);
    ok = ran && gp_roofline_add(roofline, csv, o->save ? csv : o->ncu.program[0], &o->options, err);
    if (fd >= 0 && (!ran || (ok && !o->save)))
        unlink(csv);
    int64_t launches = 0;
    GP_EACH (kernel, roofline->all)
        launches += kernel->launches;
    if (launches >= o->ncu.launches)
        gp_strings_add(&roofline->warnings,
                       "Profiling stopped at the limit of %ld launches. See --launches, --skip and "
                       "--kernel",
                       (long)o->ncu.launches);
    free(csv);
    return ok;
}

static bool write_chart(struct gp_destination *to, const struct gp_roofline *roofline,
                        struct gp_error *err)
{
    if (!gp_destination_open(to, err))
        return false;
    FILE *out = fopen(to->draft, "we");
    if (out)
        gp_html_draw_roofline(out, roofline);
    bool failed = !out || ferror(out);
    if ((out && fclose(out) != 0) || failed)
        return gp_destination_fail(to, strerror(errno), err);
    return gp_destination_commit(to, err);
}

static bool give(struct order *o, const struct gp_roofline *roofline, struct gp_error *err)
{
    if (o->json)
        gp_output_roofline_json(stdout, roofline);
    else if (!o->page.path)
        gp_output_roofline_text(stdout, roofline);
    bool ok = !o->chart.path || write_chart(&o->chart, roofline, err);
    gp_destination_close(&o->chart); /* a process has one at a time */
    o->chart = (struct gp_destination){0};
    if (!ok || !o->page.path)
        return ok;
    if (!gp_html_write_roofline(&o->page, roofline, err))
        return false;
    gp_command_tell_of_page(o->page.path, &roofline->warnings);
    return true;
}

bool gp_command_roofline(int argc, char **argv, struct gp_error *err)
{
    struct order o = {.page.option = "--html", .chart.option = "--svg"};
    struct gp_roofline roofline = {0};
    struct gp_report run = {0};
    int status = 0;
    bool ok = parse(argc, argv, &o, err) && check_destination(&o.page, &o, err) &&
              check_destination(&o.chart, &o, err) && (!o.run || read_run(&o, &run, err)) &&
              (!o.ncu.program || profile(&o, &roofline, &status, err));
    for (char **file = o.files; ok && *file; file++)
        ok = gp_roofline_add(&roofline, *file, *file, &o.options, err);
    o.options.run = o.run ? &run : NULL;
    ok = ok && gp_roofline_finish(&roofline, &o.options, err) && give(&o, &roofline, err) &&
         (!status || gp_fail(err, "the program or Nsight Compute ended with status %d", status));
    gp_destination_close(&o.chart);
    gp_destination_close(&o.page);
    gp_roofline_free(&roofline);
    gp_report_free(&run);
    return ok;
}
