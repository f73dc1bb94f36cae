#include "aggregator/roofline/roofline.h"
#include "aggregator/analysis/findings/wording.h"

#include <math.h>

#define NEGLIGIBLE_SHARE 0.01 /* of a kernel's FLOPs, which then need no ceiling */
#define FAR_PCT 30.0

enum {
    LEAST_TENSOR_FLOPS = 64, /* of one instruction */
    MAX_TOLD = 3,
};

static const struct gp_column kernel_columns[] = {
    {"name", GP_UNIT_TEXT},
    {"file", GP_UNIT_TEXT},
    {"number", GP_UNIT_NUMBER},
    {"launches", GP_UNIT_NUMBER},
    {"time_ns", GP_UNIT_NS},
    {"flops", GP_UNIT_NUMBER},
    {"gflop_per_s", GP_UNIT_RATIO},
    {"intensity.l1", GP_UNIT_RATIO},
    {"intensity.l2", GP_UNIT_RATIO},
    {"intensity.dram", GP_UNIT_RATIO},
    {"bound", GP_UNIT_TEXT},
    {"attained_pct", GP_UNIT_PERCENT},
    {"step_pct", GP_UNIT_PERCENT},
    {"step_gain_pct", GP_UNIT_PERCENT},
    {"previous", GP_UNIT_NUMBER},
    {"speedup", GP_UNIT_RATIO},
    {"lower_bound", GP_UNIT_FLAG},
    {"fp64_flops", GP_UNIT_NUMBER},
    {"fp32_flops", GP_UNIT_NUMBER},
    {"fp16_flops", GP_UNIT_NUMBER},
    {"tensor_flops", GP_UNIT_NUMBER},
    {"bytes.l1", GP_UNIT_BYTES},
    {"bytes.l2", GP_UNIT_BYTES},
    {"bytes.dram", GP_UNIT_BYTES},
    {0},
};

static const struct gp_column ceiling_columns[] = {
    {"file", GP_UNIT_TEXT},         {"name", GP_UNIT_TEXT}, {"gb_per_s", GP_UNIT_GB_PER_S},
    {"gflop_per_s", GP_UNIT_RATIO}, {"from", GP_UNIT_TEXT}, {0}};

struct flops {
    double total, tensor;
    bool partial;
};

/* What is known of them says nothing if it is less than the tensor instructions must have done. */
static struct flops count_flops(const struct gp_effort *effort)
{
    struct flops flops = {.partial = effort->uncounted_tensor_instructions > 0};
    flops.tensor = flops.partial ? NAN : 0;
    for (size_t i = GP_ROOF_LEVELS; i < GP_ROOF_COUNT; i++) {
        flops.total += fmax(effort->amounts[i], 0);
        flops.tensor += i > GP_ROOF_FP16 ? effort->amounts[i] : 0;
        flops.partial |= isnan(effort->amounts[i]);
    }
    if (flops.partial && flops.total <= LEAST_TENSOR_FLOPS * effort->uncounted_tensor_instructions)
        flops.total = NAN;
    return flops;
}

/* The roof that it is nearest, if those of DRAM and of its arithmetic are among the known. */
static void set_bound(struct gp_table *t, const struct gp_roofline_kernel *kernel, double flops)
{
    const struct gp_effort *e = &kernel->effort;
    size_t bound = GP_ROOF_DRAM;
    double shares[GP_ROOF_COUNT];
    for (size_t i = 0; i < GP_ROOF_COUNT; i++)
        shares[i] = e->amounts[i] / e->seconds / e->peaks_per_s[i];
    for (size_t i = 0; i < GP_ROOF_COUNT; i++) {
        if (isnan(shares[i]) && i >= GP_ROOF_LEVELS && e->amounts[i] > NEGLIGIBLE_SHARE * flops)
            return;
        bound = shares[i] > shares[bound] ? i : bound;
    }
    if (!(shares[bound] > 0) || isnan(flops) || e->uncounted_tensor_instructions > 0)
        return;
    gp_table_set_text(t, "bound", gp_roof_names[bound]);
    gp_table_set_real(t, "attained_pct", 100 * shares[bound]);
    gp_table_set_real(t, "step_gain_pct", kernel->step_pct * fmax(0, 1 - shares[bound]));
}

static void add_kernel(struct gp_roofline *roofline, const struct gp_roofline_kernel *kernel)
{
    static const char *const intensities[] = {"intensity.l1", "intensity.l2", "intensity.dram"};
    static const char *const amounts[] = {"bytes.l1",   "bytes.l2",   "bytes.dram",
                                          "fp64_flops", "fp32_flops", "fp16_flops"};
    struct gp_table *t = &roofline->kernels;
    const struct gp_effort *effort = &kernel->effort;
    struct flops flops = count_flops(effort);
    gp_table_add_row(t);
    gp_table_set_text(t, "name", kernel->name);
    gp_table_set_text(t, "file", roofline->files.items[kernel->file]);
    gp_table_set_integer(t, "number", (int64_t)t->row_count);
    gp_table_set_integer(t, "launches", kernel->launches);
    gp_table_set_rounded(t, "time_ns", 1e9 * effort->seconds);
    gp_table_set_rounded(t, "flops", flops.total);
    gp_table_set_rounded(t, "tensor_flops", flops.tensor);
    gp_table_set_real(t, "gflop_per_s", flops.total / effort->seconds / 1e9);
    gp_table_set_real(t, "step_pct", kernel->step_pct);
    gp_table_set_integer(t, "lower_bound", flops.partial);
    for (size_t i = 0; i < GP_COUNT(amounts); i++)
        gp_table_set_rounded(t, amounts[i], effort->amounts[i]);
    for (size_t i = 0; i < GP_ROOF_LEVELS; i++) {
        gp_table_set_real(t, intensities[i], flops.total / effort->amounts[i]);
        if (flops.partial)
            gp_table_mark_at_least(t, intensities[i]);
    }
    if (flops.partial)
        gp_table_mark_at_least(t, "gflop_per_s");
    set_bound(t, kernel, flops.total);
}

static int compare_kernels(const void *left, const void *right)
{
    const struct gp_roofline_kernel *a = left, *b = right;
    int order = GP_COMPARE(a->file, b->file);
    order = order ? order : GP_COMPARE(fmax(b->step_pct, -1), fmax(a->step_pct, -1));
    order = order ? order : GP_COMPARE(b->effort.seconds, a->effort.seconds);
    return order ? order : strcmp(a->name, b->name);
}

static const struct gp_roofline_kernel *find_named(const gp_roofline_kernels *all, size_t file,
                                                   const char *name)
{
    GP_EACH (kernel, *all)
        if (kernel->file == file && strcmp(kernel->name, name) == 0)
            return kernel;
    return NULL;
}

/* The longest of a file's kernels whose name the other file lacks. */
static const struct gp_roofline_kernel *find_renamed(const gp_roofline_kernels *all, size_t file,
                                                     size_t other)
{
    const struct gp_roofline_kernel *longest = NULL;
    GP_EACH (kernel, *all)
        if (kernel->file == file &&
            (!longest || kernel->effort.seconds > longest->effort.seconds) &&
            !find_named(all, other, kernel->name))
            longest = kernel;
    return longest;
}

/* Its version in the last file before that has kernels: the one of its name, or else, for the
 * longest kernel with a new name, the longest whose name has gone. */
static void set_previous(struct gp_roofline *roofline, const struct gp_roofline_kernel *kernel)
{
    const gp_roofline_kernels *all = &roofline->all;
    const struct gp_roofline_kernel *before = kernel;
    while (before > all->items && before->file == kernel->file)
        before--;
    if (before->file == kernel->file)
        return;
    size_t file = before->file;
    before = find_named(all, file, kernel->name);
    if (!before && find_renamed(all, kernel->file, file) == kernel)
        before = find_renamed(all, file, kernel->file);
    if (!before)
        return;
    gp_table_set_integer(&roofline->kernels, "previous", before - all->items + 1);
    gp_table_set_real(&roofline->kernels, "speedup",
                      before->effort.seconds / (double)before->launches /
                          (kernel->effort.seconds / (double)kernel->launches));
}

/* Those of memory and fp32, and of what else the file's kernels use. */
static void add_ceilings(struct gp_roofline *roofline, const struct gp_roofline_kernel *first,
                         const struct gp_roofline_options *options)
{
    struct gp_table *t = &roofline->ceilings;
    const char *device = roofline->devices.items[first->file];
    char *origin = *device ? gp_format("the device (%s)", device) : gp_format("the device");
    for (size_t i = 0; i < GP_ROOF_COUNT; i++) {
        bool wanted =
            i < GP_ROOF_LEVELS || i == GP_ROOF_FP32 || (i <= GP_ROOF_FP16 && options->peaks[i] > 0);
        GP_EACH (kernel, roofline->all)
            wanted |=
                kernel->file == first->file &&
                kernel->effort.amounts[i] > NEGLIGIBLE_SHARE * count_flops(&kernel->effort).total;
        if (!wanted || isnan(first->effort.peaks_per_s[i]))
            continue;
        gp_table_add_row(t);
        gp_table_set_text(t, "file", roofline->files.items[first->file]);
        gp_table_set_text(t, "name", gp_roof_names[i]);
        gp_table_set_real(t, i < GP_ROOF_LEVELS ? "gb_per_s" : "gflop_per_s",
                          first->effort.peaks_per_s[i] / 1e9);
        gp_table_set_text(t, "from", options->peaks[i] > 0 ? GP_ROOFLINE_OPTION : origin);
    }
    free(origin);
}

static void tell_kernel(gp_strings *out, const struct gp_table *t, size_t row)
{
    const char *bound = gp_table_borrow_cell(t, row, "bound")->text;
    double attained_pct = gp_table_number(t, row, "attained_pct"),
           step_pct = gp_table_number(t, row, "step_pct");
    gp_strings_add(out, "%s", "");
    gp_wording_quote(out, gp_table_borrow_cell(t, row, "name")->text);
    gp_strings_extend(out,
                      attained_pct < FAR_PCT
                          ? " is far from every roof, and nearest that of %s, at %.0f%%: look for "
                            "latency, or too few blocks."
                          : " is bound by %s, and reaches %.0f%% of that roof.",
                      bound, attained_pct);
    if (!isnan(step_pct))
        gp_strings_extend(out,
                          " It takes %.1f%% of the run's time; at the roof it would save %.1f%%.",
                          step_pct, gp_table_number(t, row, "step_gain_pct"));
    if (attained_pct > 100)
        gp_strings_extend(out, " That ceiling is too low.");
}

static void tell(struct gp_roofline *roofline, bool weighed)
{
    const struct gp_table *t = &roofline->kernels;
    size_t file = roofline->all.items[roofline->all.count - 1].file, told = 0, matched = 0,
           count = 0;
    bool unroofed = false;
    double step_pct = 0;
    for (size_t row = 0; row < t->row_count; row++) {
        const struct gp_roofline_kernel *kernel = &roofline->all.items[row];
        bool bound = gp_table_borrow_cell(t, row, "bound")->known;
        unroofed |= !bound && !gp_table_borrow_cell(t, row, "lower_bound")->integer;
        if (kernel->file != file)
            continue;
        if (bound && told++ < MAX_TOLD)
            tell_kernel(&roofline->findings, t, row);
        count++;
        matched += !isnan(kernel->step_pct);
        step_pct += fmax(kernel->step_pct, 0);
    }
    if (weighed && !matched)
        gp_strings_add(&roofline->findings, "The run has none of these kernels.");
    else if (weighed)
        gp_strings_add(&roofline->findings,
                       "The run has %zu of these %zu kernels. They take %.1f%% of its time.",
                       matched, count, step_pct);
    if (unroofed)
        gp_strings_add(
            &roofline->findings,
            "Without the ceilings of DRAM and of its arithmetic, what bounds a kernel is "
            "unknown. Give them, as with `--peak-dram 3350 --peak-fp32 67000`, or let "
            "`gpuprof roofline -- PROGRAM` take them from the device.");
}

bool gp_roofline_finish(struct gp_roofline *roofline, const struct gp_roofline_options *options,
                        struct gp_error *err)
{
    roofline->kernels = gp_table_new(kernel_columns);
    roofline->ceilings = gp_table_new(ceiling_columns);
    if (!roofline->all.count) {
        char *why = gp_format("no kernel was measured");
        GP_EACH (warning, roofline->warnings)
            gp_extend(&why, ". %s", *warning);
        gp_fail(err, "%s", why);
        free(why);
        return false;
    }
    if (options->run)
        gp_roofline_weigh(roofline, options->run);
    GP_SORT(roofline->all, compare_kernels);
    GP_EACH (kernel, roofline->all) {
        add_kernel(roofline, kernel);
        set_previous(roofline, kernel);
        if (kernel == roofline->all.items || kernel[-1].file != kernel->file)
            add_ceilings(roofline, kernel, options);
    }
    tell(roofline, options->run);
    return true;
}

void gp_roofline_free(struct gp_roofline *roofline)
{
    GP_EACH (kernel, roofline->all)
        free(kernel->name);
    free(roofline->all.items);
    gp_strings_free(&roofline->files);
    gp_strings_free(&roofline->devices);
    gp_table_free(&roofline->kernels);
    gp_table_free(&roofline->ceilings);
    gp_strings_free(&roofline->findings);
    gp_strings_free(&roofline->warnings);
}
