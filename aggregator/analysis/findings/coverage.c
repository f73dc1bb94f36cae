/* The sentences on what a report covers: its windows, its steps and its phases. */
#include <inttypes.h>
#include <string.h>

#include "aggregator/analysis/findings/findings.h"

enum {
    MAX_CHANGES_TOLD = 2,
    MAX_PHASES_TOLD = 4,
};

static int64_t integer(const struct gp_table *t, size_t row, const char *key)
{
    return gp_table_borrow_cell(t, row, key)->integer;
}

static struct gp_quantity duration(const struct gp_table *t, size_t row, const char *key)
{
    return gp_text_duration((double)integer(t, row, key));
}

/* "step 3" or "steps 3-9" */
static void name_steps(gp_strings *out, const char *word, int64_t first, int64_t last)
{
    if (first == last)
        gp_strings_extend(out, "%s %" PRId64, word, first);
    else
        gp_strings_extend(out, "%ss %" PRId64 "-%" PRId64, word, first, last);
}

static void tell_step_time(gp_strings *out, const struct gp_report *report)
{
    const struct gp_table *t = &report->tables[GP_TABLE_STEPS];
    const struct gp_cell *throughput = gp_table_borrow_cell(t, 0, "throughput_per_s");
    size_t outliers = report->tables[GP_TABLE_OUTLIERS].row_count;
    gp_strings_add(out, "A step");
    if (integer(t, 0, "passes") > 1)
        gp_strings_extend(out, " of %" PRId64 " passes", integer(t, 0, "passes"));
    gp_strings_extend(out, " took %s on average (median %s, p99 %s)",
                      duration(t, 0, "mean_ns").text, duration(t, 0, "median_ns").text,
                      duration(t, 0, "p99_ns").text);
    if (throughput->known)
        gp_strings_extend(out, ", a throughput of %s a second",
                          gp_text_real(throughput->real).text);
    gp_strings_extend(out, ".");
    if (outliers)
        gp_strings_extend(out, " %zu slow step%s lost %s.", outliers, gp_wording_plural(outliers),
                          duration(t, 0, "lost_to_outliers_ns").text);
}

static void tell_left_out(gp_strings *out, const struct gp_table *t)
{
    int64_t warm_up = integer(t, 0, "warm_up"), outside_ns = integer(t, 0, "outside_ns");
    if (warm_up) {
        name_steps(out, " It leaves out the warm-up (step", 1, warm_up);
        gp_strings_extend(out, ", %s)", duration(t, 0, "warm_up_ns").text);
    }
    if (outside_ns)
        gp_strings_extend(out, "%s %s outside steps",
                          warm_up ? " and" : " No step was warm-up. It leaves out",
                          duration(t, 0, "outside_ns").text);
    gp_strings_extend(out, warm_up || outside_ns ? "; --all covers everything."
                                                 : " No step was warm-up.");
}

static void tell_steps_covered(gp_strings *out, const struct gp_table *t,
                               const struct gp_cover *cover)
{
    int64_t warm_up = integer(t, 0, "warm_up");
    if (cover->whole) {
        gp_strings_extend(out, " This covers all that was traced, with %zu step%s",
                          cover->step_count, gp_wording_plural(cover->step_count));
    } else {
        name_steps(out, " This covers step", integer(t, 0, "first"), integer(t, 0, "last"));
        gp_strings_extend(out, " of %zu", cover->steps.count);
    }
    if ((int64_t)cover->first_step < warm_up) {
        name_steps(out, ", and so includes the warm-up (step", 1, warm_up);
        gp_strings_extend(out, ").");
    } else {
        gp_strings_extend(out, ".");
        if (!cover->whole && !cover->chosen)
            tell_left_out(out, t);
    }
}

static void tell_changes(gp_strings *out, const struct gp_table *t)
{
    for (size_t row = 0; row < GP_MIN(t->row_count, MAX_CHANGES_TOLD); row++) {
        gp_strings_add(out,
                       "The pattern of collectives changes at step %" PRId64 ": from %" PRId64
                       " a step, of %s in all, to %" PRId64 ", of %s.",
                       integer(t, row, "step"), integer(t, row, "before.collectives"),
                       gp_text_size((double)integer(t, row, "before.bytes")).text,
                       integer(t, row, "after.collectives"),
                       gp_text_size((double)integer(t, row, "after.bytes")).text);
    }
    if (t->row_count > MAX_CHANGES_TOLD)
        gp_strings_extend(out, " It changes %zu times in all.", t->row_count);
}

static void tell_windows(gp_strings *out, const struct gp_run *run)
{
    if (run->windows.count)
        gp_strings_add(
            out, "The job was traced in %zu window%s, %s in all; no other time counts.",
            run->windows.count, gp_wording_plural(run->windows.count),
            gp_text_duration((double)gp_intervals_measure(&run->windows, INT64_MIN, INT64_MAX))
                .text);
}

void gp_findings_tell_coverage(struct gp_report *report, const struct gp_profile *profile)
{
    gp_strings *out = &report->findings;
    tell_windows(out, profile->run);
    if (!profile->cover->steps.count) {
        gp_strings_add(out, "No steps were found, so this covers all that was traced.%s",
                       profile->run->windowed && !profile->run->imported
                           ? " A longer --duration may hold some."
                           : "");
        return;
    }
    tell_step_time(out, report);
    tell_steps_covered(out, &report->tables[GP_TABLE_STEPS], profile->cover);
    if (strcmp(gp_table_borrow_cell(&report->tables[GP_TABLE_STEPS], 0, "basis")->text,
               "kernels") == 0)
        gp_strings_extend(out, " Only repeating kernels show these steps, so they may be some "
                               "other loop; an NVTX range named step would settle it.");
    tell_changes(out, &report->tables[GP_TABLE_CHANGES]);
}

static bool is_parent(const struct gp_table *t, const char *name)
{
    for (size_t row = 0; row < t->row_count; row++) {
        const char *parent = gp_table_borrow_cell(t, row, "parent")->text;
        if (parent && strcmp(parent, name) == 0)
            return true;
    }
    return false;
}

static bool has_parent(const struct gp_table *t, size_t row, const char *name)
{
    const char *parent = gp_table_borrow_cell(t, row, "parent")->text;
    return parent && name ? strcmp(parent, name) == 0 : parent == name;
}

/* Of the outermost phases; or of those just inside, if one of them holds nearly everything. */
void gp_findings_tell_phases(gp_strings *out, const struct gp_table *t)
{
    const char *around = NULL;
    size_t told = 0;
    for (size_t row = 0; row < t->row_count && told < MAX_PHASES_TOLD; row++) {
        const char *name = gp_table_borrow_cell(t, row, "name")->text;
        double share = gp_table_borrow_cell(t, row, "gpu_pct")->real;
        if (share < 0.5 || !has_parent(t, row, around))
            continue;
        if (!told && share > 75 && is_parent(t, name)) {
            around = name;
            continue;
        }
        if (!told++)
            gp_strings_add(out, "By phase, GPU work was");
        gp_strings_extend(out, "%s %.0f%% \"%.*s\"", told > 1 ? "," : "", share,
                          (int)gp_text_fit(name, 40), name);
    }
    if (told)
        gp_strings_extend(out, ".");
}
