/* Sums a file's launches by kernel, and says what the file lacks. */
#include <math.h>

#include "aggregator/analysis/findings/wording.h"
#include "aggregator/roofline/roofline.h"
#include "proto/text.h"

enum {
    MAX_KERNELS_NAMED = 3
};

struct gathering {
    struct gp_roofline *roofline;
    const char *name;
    struct gp_map by_kernel; /* gp_roofline_kernel */
    double peaks_per_s[GP_ROOF_COUNT];
    const char *device;
    struct gp_map failed, partial; /* the names of kernels with such launches */
    bool rounded, mixed;
};

static bool has_failed(const struct gp_sheet_launch *launch)
{
    for (const struct gp_metric *m = gp_map_first(&launch->metrics); m; m = gp_map_next(m))
        if (isnan(m->value) && !strstr(gp_map_borrow_key(m), ".sum."))
            return true;
    return false;
}

static void add_launch(struct gathering *g, const struct gp_sheet_launch *launch,
                       const struct gp_effort *effort)
{
    struct gp_roofline_kernel *kernel =
        gp_map_get(&g->by_kernel, launch->kernel, strlen(launch->kernel), sizeof *kernel);
    if (!kernel->launches++)
        kernel->name = gp_format("%s", launch->kernel);
    kernel->effort.seconds += effort->seconds;
    kernel->effort.uncounted_tensor_instructions += effort->uncounted_tensor_instructions;
    for (size_t i = 0; i < GP_ROOF_COUNT; i++) {
        kernel->effort.amounts[i] += effort->amounts[i];
        if (effort->peaks_per_s[i] > 0)
            g->peaks_per_s[i] = fmax(g->peaks_per_s[i], effort->peaks_per_s[i]);
    }
    g->rounded |= effort->rounded;
    g->mixed |= g->device && launch->device && strcmp(g->device, launch->device) != 0;
    g->device = launch->device ? launch->device : g->device;
}

/* A launch with fewer metrics than the others was cut short. */
static void add_launches(struct gathering *g, const struct gp_sheet *sheet, const char *capability)
{
    size_t most = 0;
    for (const struct gp_sheet_launch *l = gp_map_first(&sheet->launches); l; l = gp_map_next(l))
        most = GP_MAX(most, gp_map_count(&l->metrics));
    for (const struct gp_sheet_launch *l = gp_map_first(&sheet->launches); l; l = gp_map_next(l)) {
        struct gp_effort effort = gp_effort_of(l, capability);
        bool whole = (gp_map_next(l) || gp_map_count(&l->metrics) == most) && effort.seconds > 0 &&
                     effort.seconds < 1e9;
        if (has_failed(l) || !whole)
            gp_map_get(has_failed(l) ? &g->failed : &g->partial, l->kernel, strlen(l->kernel) + 1,
                       0);
        else
            add_launch(g, l, &effort);
    }
}

/* Begins a warning that ends with their names. Empties the map. */
static void warn_of(const struct gathering *g, struct gp_map *names, const char *what)
{
    gp_strings *out = &g->roofline->warnings;
    size_t told = 0, count = gp_map_count(names);
    if (count)
        gp_strings_add(out, "%s: %s", g->name, what);
    for (const void *one = gp_map_first(names); one && told < MAX_KERNELS_NAMED;
         one = gp_map_next(one)) {
        gp_strings_extend(out, "%s", told++ ? ", " : "");
        gp_wording_quote(out, gp_map_borrow_key(one));
    }
    if (told < count)
        gp_strings_extend(out, " and %zu more", count - told);
    gp_map_clear(names);
}

static void warn_of_gaps(const struct gathering *g)
{
    gp_strings *out = &g->roofline->warnings;
    struct gp_map uncounted = {0};
    bool lacks[GP_ROOF_COUNT] = {0};
    size_t told = 0;
    for (const struct gp_roofline_kernel *k = gp_map_first(&g->by_kernel); k; k = gp_map_next(k)) {
        for (size_t i = 0; i < GP_ROOF_COUNT; i++)
            lacks[i] |= isnan(k->effort.amounts[i]);
        if (k->effort.uncounted_tensor_instructions > 0)
            gp_map_get(&uncounted, k->name, strlen(k->name) + 1, 0);
    }
    for (size_t i = 0; i < GP_ROOF_COUNT; i++) {
        if (lacks[i] && !told)
            gp_strings_add(out, "%s lacks the counts for:", g->name);
        if (lacks[i])
            gp_strings_extend(out, "%s %s", told++ ? "," : "",
                              i > GP_ROOF_FP16 ? "tensor cores" : gp_roof_names[i]);
    }
    if (told)
        gp_strings_extend(out, ". `gpuprof roofline -- PROGRAM` collects them all");
    warn_of(g, &uncounted,
            "tensor FLOPs are unknown without the sm__ops_path_tensor_src_* counter of their type, "
            "since an instruction is 512 FLOPs only on Volta. Tensor instructions ran in ");
}

static void warn(struct gathering *g, const struct gp_sheet *sheet)
{
    gp_strings *out = &g->roofline->warnings;
    warn_of(g, &g->failed, "launches that failed have no figures (nan), and are left out: ");
    warn_of(
        g, &g->partial,
        "launches that lack their time (sm__cycles_elapsed.avg and its .per_second), or are cut "
        "short, are left out: ");
    if (sheet->complaints.count)
        gp_strings_add(out, "%s: Nsight Compute said", g->name);
    GP_EACH (complaint, sheet->complaints) {
        gp_strings_extend(out, "%s %s", complaint == sheet->complaints.items ? ":" : ";",
                          *complaint);
        if (strstr(*complaint, "ERR_NVGPUCTRPERM"))
            gp_strings_extend(out, ". " GP_ROOFLINE_PERMISSION);
    }
    if (sheet->cut_line)
        gp_strings_add(out, "%s: line %zu is cut short", g->name, sheet->cut_line);
    if (g->rounded)
        gp_strings_add(out,
                       "%s: some values are rounded, by scaled units or by a spreadsheet. Nsight "
                       "Compute's --print-units base keeps them exact",
                       g->name);
    if (g->mixed)
        gp_strings_add(out, "%s is of several kinds of GPU. The ceilings are the highest of any",
                       g->name);
    warn_of_gaps(g);
}

bool gp_roofline_add(struct gp_roofline *roofline, const char *path, const char *name,
                     const struct gp_roofline_options *options, struct gp_error *err)
{
    struct gp_sheet sheet;
    if (!gp_sheet_read(&sheet, path, err)) {
        gp_sheet_free(&sheet);
        return false;
    }
    struct gathering g = {roofline, .name = GP_PUSH(roofline->files) = gp_text_clean(name)};
    add_launches(&g, &sheet, options->capability);
    warn(&g, &sheet);
    if (!gp_map_count(&sheet.launches) && !sheet.complaints.count)
        gp_strings_add(&roofline->warnings, "%s has a header, but no launch", g.name);
    gp_strings_add(&roofline->devices, "%s", g.device ? g.device : "");
    for (struct gp_roofline_kernel *k = gp_map_first(&g.by_kernel); k; k = gp_map_next(k)) {
        for (size_t i = 0; i < GP_ROOF_COUNT; i++)
            k->effort.peaks_per_s[i] = options->peaks[i] > 0  ? 1e9 * options->peaks[i]
                                       : g.peaks_per_s[i] > 0 ? g.peaks_per_s[i]
                                                              : NAN;
        k->file = roofline->files.count - 1;
        k->step_pct = NAN;
        GP_PUSH(roofline->all) = *k;
    }
    gp_map_clear(&g.by_kernel);
    gp_sheet_free(&sheet);
    return true;
}
