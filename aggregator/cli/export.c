#include <string.h>

#include "aggregator/cli/commands.h"
#include "aggregator/cli/selection.h"
#include "aggregator/output/export.h"
#include "proto/progress.h"

#define FORMAT_NAMES "perfetto, chrome, sqlite or tensorboard"
#define IN_A_VIEWER "open it at https://ui.perfetto.dev"

/* The first is for a name with no ending. docs/export.md gives the grounds for the limits. */
static const struct format {
    const char *name;
    bool (*write)(struct gp_export *, struct gp_destination *, struct gp_error *);
    const char *suffixes[4]; /* of the files that imply it */
    const char *advice;
    const char *folder_advice; /* if it writes a folder where -o has none of the suffixes */
    size_t limit;              /* the records that suit a viewer; 0 if it is not for one */
    bool has_steps;            /* even where they cut nothing */
    bool is_log;               /* it holds steps, in a folder that others write to as well */
} formats[] = {
    {"perfetto",
     gp_export_perfetto,
     {".pftrace", ".perfetto-trace"},
     IN_A_VIEWER,
     .limit = 1000000},
    {"chrome",
     gp_export_chrome,
     {".json", ".json.gz"},
     IN_A_VIEWER,
     "give the folder to Holistic Trace Analysis as trace_dir",
     .limit = 250000,
     .has_steps = true},
    {"sqlite",
     gp_export_sqlite,
     {".sqlite", ".sqlite3", ".db"},
     "docs/export.md describes its tables",
     .has_steps = true},
    {"tensorboard",
     gp_export_tensorboard,
     {NULL},
     "TensorBoard reads it under a name with \"tfevents\" in it",
     "give the folder, or one above it, to tensorboard --logdir",
     .has_steps = true,
     .is_log = true},
};

struct order {
    const struct format *format;
    const char *ranks;
    struct gp_cover_request request;
    struct gp_destination to;
};

static bool is_implied(const struct format *format, const char *path)
{
    for (const char *const *suffix = format->suffixes; *suffix; suffix++)
        if (gp_path_ends_with(path, *suffix))
            return true;
    return false;
}

static bool choose_format(struct order *order, const char *name, struct gp_error *err)
{
    order->format = name || strchr(basename(order->to.path), '.') ? NULL : formats;
    for (size_t i = 0; i < GP_COUNT(formats); i++)
        if (name ? strcmp(name, formats[i].name) == 0 : is_implied(&formats[i], order->to.path))
            order->format = &formats[i];
    if (!order->format && !name)
        return gp_misuse(err,
                         "-o: the ending of %s names no format. Use .pftrace, .json, .json.gz or "
                         ".sqlite, or give --format",
                         order->to.path);
    if (!order->format)
        return gp_misuse(err, "--format: '%s' is not a format; choose " FORMAT_NAMES, name);
    order->to.is_folder =
        order->format->folder_advice && !is_implied(order->format, order->to.path);
    order->to.is_shared = order->format->is_log;
    return true;
}

static bool choose_steps(const struct order *order, struct gp_run *run, struct gp_cover *cover,
                         struct gp_export *what, struct gp_error *err)
{
    size_t limit = order->format->limit;
    bool chosen = order->request.first_step;
    bool may_cut = limit && !chosen && !order->ranks && !order->request.all &&
                   gp_export_may_exceed(run, limit);
    if (!chosen && !may_cut && !order->format->has_steps)
        return true;
    if (!gp_cover_choose(cover, run, order->request, err))
        return false;
    what->cover = cover;
    what->steps = &cover->steps;
    if (chosen) {
        what->first_step = cover->first_step;
        what->step_count = cover->step_count;
    }
    char *cut = may_cut ? gp_export_fit(what, limit) : NULL;
    if (cut)
        gp_strings_add(what->warnings, "%s. Choose another part with --ranks%s, or all with --all",
                       cut, cover->steps.count ? " and --steps" : "");
    free(cut);
    return true;
}

static void tell(const struct order *order, const struct gp_export *what)
{
    const struct format *format = order->format;
    if (format->limit && what->records > format->limit && !what->was_cut && !order->to.is_folder)
        gp_strings_add(what->warnings,
                       "A viewer may be slow or fail with more than %zu records; --ranks and "
                       "--steps choose fewer",
                       format->limit);
    gp_command_warn(what->warnings);
    gp_say("wrote %zu %s to %s; %s", what->records, format->is_log ? "steps" : "records",
           order->to.path, order->to.is_folder ? format->folder_advice : format->advice);
}

static bool carry_out(struct order *order, struct gp_run *run, struct gp_error *err)
{
    struct gp_cover cover = {0};
    struct gp_export what = {run, .warnings = &run->warnings, .until_ns = INT64_MAX,
                             .shown = gp_alloc(run->sources.count, sizeof *what.shown)};
    memset(what.shown, !order->ranks, run->sources.count);
    bool ok = (!order->ranks || gp_selection_parse_ranks(order->ranks, run, what.shown, err)) &&
              choose_steps(order, run, &cover, &what, err) && gp_destination_open(&order->to, err);
    gp_run_begin_progress(run, "exporting");
    ok = ok && order->format->write(&what, &order->to, err) &&
         gp_destination_commit(&order->to, err);
    gp_progress_end();
    if (ok)
        tell(order, &what);
    gp_cover_free(&cover);
    free(what.shown);
    return ok;
}

bool gp_command_export(int argc, char **argv, struct gp_error *err)
{
    struct gp_run_options options = {.attempt = -1};
    struct order order = {0};
    const char *format = NULL, *input = NULL, *steps = NULL;
    const struct gp_option table[] = {
        {"output", 'o', "FILE", "run.pftrace, run.json[.gz], run.sqlite, or a folder",
         .text = &order.to.path},
        {"format", 0, "NAME", FORMAT_NAMES " (default: by FILE)", .text = &format},
        {"ranks", 0, "LIST", "only these ranks, such as 0,4-7", .text = &order.ranks},
        {"steps", 0, "A-B", "only these steps, as the report counts them", .text = &steps},
        {"all", 0, NULL, "everything, even if that is too much for a viewer",
         .flag = &order.request.all},
        GP_RUN_OPTIONS(options),
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof export",
        .usage = "RUN -o FILE [OPTION...]",
        .about = "Writes all ranks' records, on one clock, for a viewer, for Holistic Trace "
                 "Analysis or for SQL;\nor each step's figures for TensorBoard.",
        .options = table,
    };
    if (!gp_command_parse_run(&line, argc, argv, &input, err) ||
        !gp_selection_parse_steps(steps, &order.request, err))
        return false;
    if (!order.to.path || !*order.to.path)
        return gp_misuse(err, "name the file to write with -o");
    struct gp_run *run = NULL;
    bool ok = choose_format(&order, format, err) && gp_destination_check(&order.to, input, err) &&
              gp_command_open_run(input, &options, &run, err) && carry_out(&order, run, err);
    gp_run_free(run);
    gp_destination_close(&order.to);
    return ok;
}
