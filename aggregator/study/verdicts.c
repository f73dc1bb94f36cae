/* The sentences that open a comparison: what to choose, and why each differs from the baseline. */
#include <math.h>
#include <string.h>

#include "aggregator/analysis/findings/wording.h"
#include "aggregator/study/contrast.h"
#include "aggregator/study/movers.h"
#include "proto/text.h"

#define MINOR_SHARE 0.1 /* of the largest part */
#define ALIKE_SHARE 0.1 /* by which counts, sizes and bandwidths may differ and go unmentioned */
#define MANY_TIMES 1.5

enum {
    MAX_TOLD = 8
};

static const char *const part_names[GP_PARTS] = {
    [GP_PART_COMPUTE] = "compute", [GP_PART_TRANSFER] = "exposed transfer",
    [GP_PART_WAITING] = "waiting", [GP_PART_IDLE] = "idle time",
    [GP_PART_COPIES] = "copying",  [GP_PART_UNMATCHED] = "unmatched communication",
};

/* "2.73 times as fast as", "12% faster than" or "12% slower than" */
static void tell_speed(gp_strings *out, const struct gp_contrast *c)
{
    double speedup = c->speedup.value, times = fmax(speedup, 1 / speedup);
    if (times >= MANY_TIMES)
        gp_strings_extend(out, "%.2f times as %s as", times, speedup > 1 ? "fast" : "slow");
    else
        gp_strings_extend(out, "%.1f%% %s than", 100 * (times - 1),
                          speedup >= 1 ? "faster" : "slower");
    gp_strings_extend(out, " \"%s\"", c->baseline->name);
}

static void tell_decision(gp_strings *out, const struct gp_contrast *all, size_t count)
{
    size_t ties = 0, judged = 0;
    for (size_t i = 1; i < count; i++) {
        enum gp_verdict verdict = gp_contrast_of(all[i].of, all->of).verdict;
        judged += verdict < GP_VERDICT_TOO_SHORT;
        ties += verdict == GP_VERDICT_NOISE;
    }
    const char *measure = isnan(all->of->work) ? "step time" : "throughput";
    if (count == 1) {
        gp_strings_extend(out,
                          "All the runs have the label \"%s\", so they are replicates, and "
                          "there is nothing to compare.",
                          all->of->name);
    } else if (!judged) {
        gp_strings_extend(out, "These runs cannot be ranked.");
    } else if (ties == judged) {
        gp_strings_extend(out, "No difference in %s is shown to be real.", measure);
    } else {
        gp_strings_extend(out, "By %s, choose \"%s\"", measure, all->of->name);
        for (size_t i = 1; i < count; i++)
            if (gp_contrast_of(all[i].of, all->of).verdict == GP_VERDICT_NOISE)
                gp_strings_extend(out, " or \"%s\"", all[i].of->name);
        gp_strings_extend(out, ties ? ", which cannot be told apart." : ".");
    }
}

/* Lists the parts, the largest first, and returns the one that did most in the step's direction. */
static enum gp_step_part tell_parts(gp_strings *out, const struct gp_contrast *c)
{
    double sign = c->speedup.value > 1 ? -1 : 1, total_ns = 0, largest_ns = 0;
    enum gp_step_part cause = 0;
    bool told[GP_PARTS] = {0};
    for (enum gp_step_part i = 0; i < GP_PARTS; i++) {
        total_ns += c->change_ns[i];
        largest_ns = fmax(largest_ns, fabs(c->change_ns[i]));
        cause = sign * c->change_ns[i] > sign * c->change_ns[cause] ? i : cause;
    }
    gp_strings_extend(out, " %s takes %s %s:",
                      fabs(c->scale - 1) < 1e-9 ? "A step" : "The work of the baseline's step",
                      gp_text_duration(fabs(total_ns)).text, sign < 0 ? "less" : "more");
    for (size_t round = 0; round < GP_PARTS; round++) {
        size_t next = GP_PARTS;
        for (size_t i = 0; i < GP_PARTS; i++)
            if (!told[i] && (next == GP_PARTS || fabs(c->change_ns[i]) > fabs(c->change_ns[next])))
                next = i;
        told[next] = true;
        if (fabs(c->change_ns[next]) >= MINOR_SHARE * largest_ns)
            gp_strings_extend(out, "%s %s %s %s", round ? "," : "",
                              gp_text_duration(fabs(c->change_ns[next])).text,
                              c->change_ns[next] < 0 ? "less" : "more", part_names[next]);
    }
    gp_strings_extend(out, ".");
    return cause;
}

static bool are_alike(double a, double b)
{
    return fabs(a - b) <= ALIKE_SHARE * fmax(a, b);
}

static void tell_flow(gp_strings *out, const struct gp_traffic *traffic)
{
    gp_strings_extend(out, "%.3g %s%s of %s at %s GB/s", traffic->count, traffic->op,
                      fabs(traffic->count - 1) < 0.005 ? "" : "s",
                      gp_text_size(traffic->bytes_each).text, gp_text_real(traffic->busbw).text);
}

static void tell_traffic(gp_strings *out, const struct gp_contrast *c)
{
    struct gp_traffic own = gp_movers_traffic(c->of), base = gp_movers_traffic(c->baseline);
    if (!own.op || !base.op)
        return;
    if (strcmp(own.op, base.op) == 0 && are_alike(own.count, base.count) &&
        are_alike(own.bytes_each, base.bytes_each) && are_alike(own.busbw, base.busbw)) {
        if (!are_alike(c->scale, 1))
            gp_strings_extend(out, " Its steps send the same, for %.3g times the work.",
                              1 / c->scale);
        return;
    }
    gp_strings_extend(out, " A step has ");
    tell_flow(out, &own);
    gp_strings_extend(out, ", against ");
    tell_flow(out, &base);
    gp_strings_extend(out, ".");
}

static void tell_kernel(gp_strings *out, const struct gp_table *t, const struct gp_contrast *c)
{
    for (size_t row = 0; row < t->row_count; row++) {
        if (strcmp(gp_table_borrow_cell(t, row, "configuration")->text, c->of->name) != 0)
            continue;
        gp_strings_extend(out, " The kernel that moved most is ");
        gp_wording_quote(out, gp_table_borrow_cell(t, row, "name")->text);
        gp_strings_extend(out, ", from %s to %s.",
                          gp_text_duration(gp_table_number(t, row, "baseline_ns")).text,
                          gp_text_duration(gp_table_number(t, row, "time_ns")).text);
        return;
    }
}

/* Of its first run. */
static void tell_habits(gp_strings *out, const struct gp_configuration *slower)
{
    const struct gp_entry *run = slower->runs.items[0];
    const struct gp_table *stragglers = &run->report.tables[GP_TABLE_STRAGGLERS];
    size_t slow_steps = run->report.tables[GP_TABLE_OUTLIERS].row_count;
    if (stragglers->row_count == 1 && gp_table_borrow_cell(stragglers, 0, "rank")->known)
        gp_strings_extend(out, " In \"%s\", rank %.0f is a straggler.", slower->name,
                          gp_table_number(stragglers, 0, "rank"));
    else if (stragglers->row_count)
        gp_strings_extend(out, " \"%s\" has stragglers.", slower->name);
    double steps = gp_entry_number(run, GP_TABLE_STEPS, "count");
    double lost_ns = gp_entry_number(run, GP_TABLE_STEPS, "lost_to_outliers_ns") / steps;
    if (lost_ns > GP_RERUN_SHARE * run->step.mean)
        gp_strings_extend(out, " In \"%s\", %zu of %.0f steps were slow, which costs %s a step.",
                          slower->name, slow_steps, steps, gp_text_duration(lost_ns).text);
}

static void tell_contrast(struct gp_study *study, const struct gp_contrast *c)
{
    gp_strings *out = &study->findings;
    gp_strings_add(out, "\"%s\" ", c->of->name);
    if (c->verdict == GP_VERDICT_OTHER_PASSES) {
        gp_strings_extend(out,
                          "has another number of passes in a step than \"%s\", so their step "
                          "times say nothing. Give each run's samples in a step with "
                          "--work-per-step.",
                          c->baseline->name);
        return;
    }
    gp_strings_extend(out, c->verdict <= GP_VERDICT_SLOWER ? "is " : "was ");
    tell_speed(out, c);
    if (c->verdict == GP_VERDICT_TOO_SHORT) {
        gp_strings_extend(out, ", but a single step cannot show whether that is real.");
        return;
    }
    gp_strings_extend(out, " (a speed-up of %.3f to %.3f, with 95%% confidence). %s",
                      c->speedup.value / c->speedup.factor, c->speedup.value * c->speedup.factor,
                      c->verdict == GP_VERDICT_NOISE ? "That may be noise." : "That is real.");
    if (c->verdict == GP_VERDICT_NOISE)
        return;
    if (tell_parts(out, c) == GP_PART_COMPUTE)
        tell_kernel(out, &study->tables[GP_STUDY_KERNELS], c);
    tell_traffic(out, c);
    tell_habits(out, c->verdict == GP_VERDICT_SLOWER ? c->of : c->baseline);
}

void gp_contrasts_tell(struct gp_study *study, const struct gp_contrast *all, size_t count)
{
    bool single = false, other_size = false;
    size_t told = 0;
    gp_strings_add(&study->findings, "%s", study->simulated ? "Simulated: " : "");
    tell_decision(&study->findings, all, count);
    for (const struct gp_contrast *c = all; c < all + count; c++) {
        if (c->verdict != GP_VERDICT_BASELINE && told++ < MAX_TOLD)
            tell_contrast(study, c);
        single |= c->of->runs.count == 1;
        other_size |= gp_entry_size(c->of->runs.items[0]) != gp_entry_size(all->of->runs.items[0]);
    }
    if (single)
        gp_strings_add(
            &study->findings,
            "One run cannot show how much reruns differ, so under %.0f%% is never called "
            "real. Reruns would tell more: give them the same --label.",
            100 * GP_RERUN_SHARE);
    if (other_size && isnan(all->of->work))
        gp_strings_add(&study->warnings,
                       "The runs differ in their ranks, so their steps may hold different work; "
                       "give --work-per-step, or use `gpuprof scaling`");
}
