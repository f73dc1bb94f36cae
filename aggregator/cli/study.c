/* gpuprof compare and gpuprof scaling. */
#include <errno.h>
#include <math.h>
#include <sys/stat.h>

#include "aggregator/cli/commands.h"
#include "aggregator/cli/selection.h"
#include "aggregator/output/formats.h"
#include "aggregator/output/html/html.h"
#include "aggregator/study/entries.h"

struct order {
    struct gp_run_options options;
    const char *steps, *work;
    bool json;
    struct gp_destination page;
    gp_strings doubts; /* about these, for the study's warnings */
};

#define STUDY_OPTIONS(order)                                                                       \
    {"json", 0, NULL, "print JSON", .flag = &(order).json},                                        \
        {"html", 0, "FILE", "write a web page, with charts", .text = &(order).page.path},          \
        {"steps", 0, "A-B", "cover these steps of each run, counted from 1",                       \
         .text = &(order).steps},                                                                  \
        {"work-per-step", 0, "N,N...", "samples or tokens in a step: for all runs, or for each",   \
         .text = &(order).work},                                                                   \
        GP_RUN_OPTIONS((order).options)

/* As 8,192 may. */
static bool may_be_one_number(const gp_numbers *work)
{
    bool grouped = work->count > 1;
    GP_EACH (amount, *work)
        grouped &= *amount < 1000 && (amount == work->items || *amount >= 100);
    return grouped;
}

static bool parse_work(const char *text, size_t runs, gp_numbers *work, struct gp_error *err)
{
    for (const char *rest = text; rest;) {
        char *end;
        errno = 0;
        int64_t amount = GP_PUSH(*work) = strtoll(rest, &end, 10);
        if (errno || amount < 1 || *rest == '0' || (*end && *end != ','))
            return gp_misuse(err,
                             "--work-per-step: '%s' is not a list of whole numbers above 0, "
                             "such as 512,2048. A comma parts two runs' numbers, never thousands",
                             text);
        rest = *end ? end + 1 : NULL;
    }
    if (work->count > 1 && work->count != runs)
        return gp_misuse(
            err, "--work-per-step: give one number, or one for each of the %zu runs, not %zu", runs,
            work->count);
    return true;
}

static bool add_run(gp_entries *entries, const char *path, const struct order *order, int64_t work,
                    struct gp_error *err)
{
    struct gp_cover_request request = {0};
    struct gp_cover cover = {0};
    struct gp_run *run = NULL;
    bool ok = gp_selection_parse_steps(order->steps, &request, err) &&
              gp_command_open_run(path, &order->options, &run, err) &&
              gp_cover_choose(&cover, run, request, err) &&
              gp_entries_add(entries, &cover, work, err);
    gp_cover_free(&cover);
    gp_run_free(run);
    return ok;
}

static bool check_page(struct order *order, char **paths, int count, struct gp_error *err)
{
    order->page.option = "--html";
    if (order->json)
        return gp_misuse(err, "give --html or --json, not both");
    for (int i = 0; i < count; i++)
        if (!gp_destination_check(&order->page, paths[i], err))
            return false;
    return true;
}

static bool is_repeat(char *const *paths, int index)
{
    struct stat own, other;
    for (int i = 0; i < index; i++)
        if (stat(paths[index], &own) == 0 && stat(paths[i], &other) == 0 &&
            own.st_dev == other.st_dev && own.st_ino == other.st_ino)
            return true;
    return false;
}

/* A run may be held against itself, but is no replicate of itself. */
static bool read_runs(gp_entries *entries, char **paths, int count, struct order *order,
                      struct gp_error *err)
{
    gp_numbers work = {0};
    bool ok = (count >= 2 || gp_misuse(err, "name at least two runs, not %d", count)) &&
              (!order->page.path || check_page(order, paths, count, err)) &&
              parse_work(order->work, (size_t)count, &work, err);
    if (ok && may_be_one_number(&work))
        gp_strings_add(&order->doubts,
                       "--work-per-step %s is taken as a number for each run, not as thousands",
                       order->work);
    for (int i = 0; ok && i < count; i++)
        if (is_repeat(paths, i) && (entries->count > 1 || i + 1 < count))
            gp_strings_add(&order->doubts, "%s is named twice, and counts once", paths[i]);
        else
            ok = add_run(entries, paths[i], order,
                         work.count ? work.items[(size_t)i % work.count] : 0, err);
    free(work.items);
    return ok;
}

static bool show(struct gp_study *study, struct order *order, struct gp_error *err)
{
    GP_EACH (doubt, order->doubts)
        gp_strings_add(&study->warnings, "%s", *doubt);
    if (!order->page.path) {
        (order->json ? gp_output_study_json : gp_output_study_text)(stdout, study);
        return true;
    }
    if (!gp_html_write_study(&order->page, study, err))
        return false;
    gp_command_tell_of_page(order->page.path, &study->warnings);
    return true;
}

/* A gate that could not judge must not pass. */
static bool check_gate(const struct gp_table *t, double percent, struct gp_error *err)
{
    if (t->row_count < 2)
        return gp_fail(err, "--fail-if-slower: the runs share one label, so none is compared");
    for (size_t row = t->row_count; row-- > 0;) {
        const char *name = gp_table_borrow_cell(t, row, "name")->text;
        double slower = 100 * (1 / gp_table_number(t, row, "speedup") - 1);
        if (!gp_table_borrow_cell(t, row, "significant")->known)
            return gp_fail(err, "--fail-if-slower: there is no verdict on \"%s\"", name);
        if (slower > percent && gp_table_borrow_cell(t, row, "significant")->integer)
            return gp_fail(err, "\"%s\" is %.1f%% slower than the baseline, which is over %g%%",
                           name, slower, percent);
        if (slower > percent)
            gp_say("\"%s\" was %.1f%% slower than the baseline, but that may be noise", name,
                   slower);
    }
    return true;
}

bool gp_command_compare(int argc, char **argv, struct gp_error *err)
{
    struct order order = {.options.attempt = -1};
    double gate = NAN;
    const struct gp_option table[] = {
        STUDY_OPTIONS(order),
        {"fail-if-slower", 0, "PERCENT", "exit 1 if a run is really slower by more than this",
         .real = &gate, .most = 1000000},
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof compare",
        .usage = "BASELINE RUN... [OPTION...]",
        .about = "Ranks runs, says whether each really differs from the first, and why.\nRuns that "
                 "share a label are replicates.",
        .options = table,
    };
    gp_entries entries = {0};
    struct gp_study study = {0};
    int first;
    bool ok = gp_options_parse(&line, argc, argv, &first, err) &&
              read_runs(&entries, argv + first, argc - first, &order, err);
    if (ok)
        gp_study_compare(&study, &entries);
    ok = ok && show(&study, &order, err) &&
         (isnan(gate) ||
          (fflush(stdout), check_gate(&study.tables[GP_STUDY_CONFIGURATIONS], gate, err)));
    gp_study_free(&study);
    gp_entries_free(&entries);
    gp_destination_close(&order.page);
    gp_strings_free(&order.doubts);
    return ok;
}

bool gp_command_scaling(int argc, char **argv, struct gp_error *err)
{
    struct order order = {.options.attempt = -1};
    bool weak = false, strong = false;
    const struct gp_option table[] = {
        {"weak", 0, NULL, "each rank has the same work at every size", .flag = &weak},
        {"strong", 0, NULL, "the job has the same work at every size", .flag = &strong},
        STUDY_OPTIONS(order),
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof scaling",
        .usage = "RUN RUN... [OPTION...]",
        .about = "Gives the speed-up and efficiency over world sizes, and says where the rest "
                 "went.\nRuns of one size are replicates.",
        .options = table,
    };
    gp_entries entries = {0};
    struct gp_study study = {0};
    int first;
    bool ok = gp_options_parse(&line, argc, argv, &first, err) &&
              (!weak || !strong || gp_misuse(err, "give --weak or --strong, not both")) &&
              read_runs(&entries, argv + first, argc - first, &order, err) &&
              gp_study_scale(&study, &entries,
                             weak     ? "weak"
                             : strong ? "strong"
                                      : NULL,
                             err) &&
              show(&study, &order, err);
    gp_study_free(&study);
    gp_entries_free(&entries);
    gp_destination_close(&order.page);
    gp_strings_free(&order.doubts);
    return ok;
}
