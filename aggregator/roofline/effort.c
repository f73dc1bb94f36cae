#include "aggregator/roofline/effort.h"

#include <math.h>

#define INSTRUCTIONS "sm__sass_thread_inst_executed_op_"
#define TENSOR "sm__ops_path_tensor_src_"
#define TENSOR_INSTRUCTIONS "sm__inst_executed_pipe_tensor"
#define PEAK ".sum.peak_sustained"
#define CLOCK "__cycles_elapsed.avg.per_second"
#define DENSE "_sparsity_off"

enum {
    VOLTA_FLOPS = 512, /* for a tensor instruction */
    WARP = 32,
    SECTOR_BYTES = 32,
};

const char *const gp_roof_names[GP_ROOF_COUNT] = {
    "L1",          "L2",          "DRAM",        "fp64",       "fp32",      "fp16",
    "tensor fp64", "tensor tf32", "tensor fp16", "tensor fp8", "tensor fp4"};

/* The caches' peaks are those of their data paths, as in Nsight Compute's own charts. */
static const struct {
    const char *unit, *bytes, *peak;
    double peak_bytes;
} levels[GP_ROOF_LEVELS] = {
    {"l1tex", "l1tex__t_bytes", "l1tex__lsu_writeback_active", 128},
    {"lts", "lts__t_bytes", "lts__lts2xbar_cycles_active", 32},
    {"dram", "dram__bytes", "dram__bytes", 1},
};

/* Blackwell's paired instructions have counters of their own. */
static const struct {
    const char *name;
    double flops;
    bool optional;
} operations[] = {{"add", 1, false}, {"mul", 1, false}, {"fma", 2, false},
                  {"add2", 2, true}, {"mul2", 2, true}, {"fma2", 4, true}};
static const char precisions[] = "dfh";

struct reckoning {
    const struct gp_sheet_launch *launch;
    struct gp_effort effort;
};

GP_PRINTF(2) static double metric(struct reckoning *r, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *name = gp_vformat(format, args);
    va_end(args);
    const struct gp_metric *found = gp_sheet_borrow(r->launch, name);
    free(name);
    r->effort.rounded |= found && found->rounded;
    return found ? found->value : NAN;
}

/* Nsight Compute's own sections keep some counts only as rates. */
static double count(struct reckoning *r, const char *name)
{
    double sum = metric(r, "%s.sum", name);
    if (isnan(sum))
        sum = metric(r, "%s.sum.per_second", name) * r->effort.seconds;
    if (isnan(sum) && strncmp(name, "sm__", strlen("sm__")) == 0)
        sum = metric(r, "%s.sum.per_cycle_elapsed", name) * metric(r, "sm__cycles_elapsed.avg");
    return sum;
}

static void add_levels(struct reckoning *r)
{
    double *bytes = r->effort.amounts;
    for (size_t i = 0; i < GP_ROOF_LEVELS; i++) {
        bytes[i] = count(r, levels[i].bytes);
        r->effort.peaks_per_s[i] = levels[i].peak_bytes * metric(r, "%s" PEAK, levels[i].peak) *
                                   metric(r, "%s" CLOCK, levels[i].unit);
    }
    if (isnan(bytes[GP_ROOF_L1]))
        bytes[GP_ROOF_L1] = SECTOR_BYTES * count(r, "l1tex__t_sectors");
    if (isnan(bytes[GP_ROOF_L2]))
        bytes[GP_ROOF_L2] = SECTOR_BYTES * count(r, "lts__t_sectors");
    if (isnan(bytes[GP_ROOF_DRAM]))
        bytes[GP_ROOF_DRAM] = count(r, "dram__bytes_read") + count(r, "dram__bytes_write");
}

static char *name_instruction(char precision, const char *operation)
{
    return gp_format(INSTRUCTIONS "%c%s_pred_on", precision, operation);
}

static void add_precisions(struct reckoning *r)
{
    for (size_t p = 0; precisions[p]; p++) {
        for (size_t i = 0; i < GP_COUNT(operations); i++) {
            char *name = name_instruction(precisions[p], operations[i].name);
            double executed = count(r, name);
            if (!isnan(executed) || !operations[i].optional)
                r->effort.amounts[GP_ROOF_FP64 + p] += operations[i].flops * executed;
            free(name);
        }
        r->effort.peaks_per_s[GP_ROOF_FP64 + p] =
            2 * metric(r, INSTRUCTIONS "%cfma_pred_on" PEAK, precisions[p]) * metric(r, "sm" CLOCK);
    }
}

/* By the start of what follows TENSOR. GP_ROOF_COUNT for integers. */
static enum gp_roof roof_of(const char *type)
{
    static const struct {
        const char *start;
        enum gp_roof roof;
    } all[] = {{"fp64", GP_ROOF_TENSOR_FP64}, {"tf32", GP_ROOF_TENSOR_TF32},
               {"fp16", GP_ROOF_TENSOR_FP16}, {"bf16", GP_ROOF_TENSOR_FP16},
               {"fp8", GP_ROOF_TENSOR_FP8},   {"fp4_fp6", GP_ROOF_TENSOR_FP8},
               {"fp4", GP_ROOF_TENSOR_FP4}};
    for (size_t i = 0; i < GP_COUNT(all); i++)
        if (strncmp(type, all[i].start, strlen(all[i].start)) == 0)
            return all[i].roof;
    return GP_ROOF_COUNT;
}

/* A counter whose name goes on from another's is a part of it. */
static bool is_whole_counter(const char *name, const struct gp_map *all)
{
    if (strncmp(name, TENSOR, strlen(TENSOR)) != 0 ||
        roof_of(name + strlen(TENSOR)) == GP_ROOF_COUNT)
        return false;
    bool part = false;
    char *shorter = gp_format("%s", name);
    for (char *cut; (cut = strrchr(shorter + strlen(TENSOR), '_'));) {
        *cut = '\0';
        part |= gp_map_find(all, shorter, strlen(shorter) + 1) != NULL;
    }
    free(shorter);
    return !part;
}

/* From Ampere on, a counter's own peak is that of sparse matrices, which is twice that of dense. */
static double find_tensor_peak(struct reckoning *r, const char *name, const char *capability)
{
    double dense = metric(r, "%s" DENSE PEAK, name);
    if (!isnan(dense))
        return dense;
    if (strstr(name, "_sparsity_") || strstr(name, "_fp64"))
        return metric(r, "%s" PEAK, name);
    return !capability ? NAN
                       : metric(r, "%s" PEAK, name) / (strtol(capability, NULL, 10) >= 8 ? 2 : 1);
}

/* Returns their FLOPs; NaN if the launch has no such counter. */
static double add_tensor_counters(struct reckoning *r, const char *capability)
{
    struct gp_map counted = {0};
    double total = NAN;
    for (const void *one = gp_map_first(&r->launch->metrics); one; one = gp_map_next(one)) {
        const char *whole = gp_map_borrow_key(one);
        char *name = gp_format("%.*s", (int)strcspn(whole, "."), whole);
        if (strncmp(name, TENSOR, strlen(TENSOR)) == 0 && !isnan(count(r, name)))
            gp_map_get(&counted, name, strlen(name) + 1, 0);
        free(name);
    }
    for (const void *one = gp_map_first(&counted); one; one = gp_map_next(one)) {
        const char *name = gp_map_borrow_key(one);
        if (!is_whole_counter(name, &counted))
            continue;
        enum gp_roof roof = roof_of(name + strlen(TENSOR));
        double flops = count(r, name), *peak = &r->effort.peaks_per_s[roof];
        r->effort.amounts[roof] += flops;
        total = fmax(total, 0) + flops;
        if (flops > 0)
            *peak = fmax(*peak, find_tensor_peak(r, name, capability) * metric(r, "sm" CLOCK));
    }
    gp_map_clear(&counted);
    return total;
}

static bool is_volta(const char *capability)
{
    static const char *const spellings[] = {"7", "7.0", "7,0", "7.2", "7,2"};
    for (size_t i = 0; capability && i < GP_COUNT(spellings); i++)
        if (strcmp(capability, spellings[i]) == 0)
            return true;
    return false;
}

/* From Ampere on the tensor pipe also runs plain fp16 FMAs, which are counted as such. */
static void add_tensor(struct reckoning *r, const char *capability)
{
    double flops = add_tensor_counters(r, capability), instructions = count(r, TENSOR_INSTRUCTIONS);
    double plain = count(r, INSTRUCTIONS "hfma_pred_on") / WARP;
    if (flops > 0 || instructions == 0 || (flops == 0 && !(instructions > fmax(plain, 0))))
        return;
    if (isnan(instructions)) {
        r->effort.amounts[GP_ROOF_TENSOR_FP16] = NAN;
    } else if (is_volta(capability)) {
        r->effort.amounts[GP_ROOF_TENSOR_FP16] = VOLTA_FLOPS * instructions;
        r->effort.peaks_per_s[GP_ROOF_TENSOR_FP16] =
            VOLTA_FLOPS * metric(r, TENSOR_INSTRUCTIONS PEAK) * metric(r, "sm" CLOCK);
    } else if (!(fabs(instructions - plain) <= 1e-4 * instructions)) {
        r->effort.uncounted_tensor_instructions = instructions;
    }
}

struct gp_effort gp_effort_of(const struct gp_sheet_launch *launch, const char *capability)
{
    struct reckoning r = {.launch = launch};
    for (size_t i = 0; i < GP_ROOF_COUNT; i++)
        r.effort.peaks_per_s[i] = NAN;
    r.effort.seconds = metric(&r, "sm__cycles_elapsed.avg") / metric(&r, "sm" CLOCK);
    if (isnan(r.effort.seconds))
        r.effort.seconds = metric(&r, "gpu__time_duration.sum");
    add_levels(&r);
    add_precisions(&r);
    add_tensor(&r, launch->capability ? launch->capability : capability);
    return r.effort;
}

static void want(char **list, const struct gp_map *available, const char *name, const char *suffix)
{
    if (gp_map_find(available, name, strlen(name) + 1))
        gp_extend(list, ",%s%s", name, suffix);
}

char *gp_effort_list_metrics(const struct gp_map *available)
{
    char *list = gp_format("device__attribute_display_name,sm__cycles_elapsed.avg,sm" CLOCK);
    for (size_t i = 0; i < GP_ROOF_LEVELS; i++) {
        char *cycles = gp_format("%s__cycles_elapsed", levels[i].unit);
        want(&list, available, levels[i].bytes, ".sum");
        want(&list, available, levels[i].peak, PEAK);
        want(&list, available, cycles, ".avg.per_second");
        free(cycles);
    }
    for (const char *precision = precisions; *precision; precision++)
        for (size_t i = 0; i < GP_COUNT(operations); i++) {
            char *name = name_instruction(*precision, operations[i].name);
            want(&list, available, name, ".sum");
            if (strcmp(operations[i].name, "fma") == 0)
                want(&list, available, name, PEAK);
            free(name);
        }
    want(&list, available, TENSOR_INSTRUCTIONS, ".sum");
    want(&list, available, TENSOR_INSTRUCTIONS, PEAK);
    for (const void *one = gp_map_first(available); one; one = gp_map_next(one)) {
        const char *name = gp_map_borrow_key(one);
        if (!is_whole_counter(name, available))
            continue;
        char *dense = gp_format("%s" DENSE, name);
        gp_extend(&list, ",%s.sum,%s" PEAK, name, name);
        want(&list, available, dense, PEAK);
        free(dense);
    }
    return list;
}
