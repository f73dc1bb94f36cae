#include "aggregator/analysis/traits.h"

#include <string.h>

/* Launches of one grid whose times vary by more than this are of different problems. */
#define MOST_VARIATION 0.2

bool gp_traits_uses_tensor_cores(const char *name)
{
    /* The first that is in the name decides. The helpers of a family come before it. */
    static const struct {
        const char *part;
        bool uses;
    } parts[] = {
        {"simt", false},        {"ffma", false},         {"nchwToNhwc", false},
        {"nhwcToNchw", false},  {"dot_do_o", false},     {"convert_dq", false},
        {"_combine", false},    {"splitKreduce", false}, {"postprocess", false},
        {"Postprocess", false}, {"Preprocess", false},   {"init_device_workspace", false},
        {"tensorop", true},     {"MmaTensorOp", true},   {"hmma", true},
        {"imma", true},         {"wmma", true},          {"gmma", true},
        {"GMMA", true},         {"UMMA", true},          {"tcgen05", true},
        {"xmma", true},         {"nvjet", true},         {"h884", true},
        {"s884", true},         {"d884", true},          {"h1688", true},
        {"s1688", true},        {"i8816", true},         {"h16816", true},
        {"s16816", true},       {"i16832", true},        {"flash_fwd", true},
        {"flash_bwd", true},    {"FlashAttn", true},     {"flash_fprop", true},
        {"flash_bprop", true},  {"fmha", true},          {"_MI16x", true},
        {"_MI32x", true},       {"xdl", true},           {"mfma", true},
        {"_gtcx", true},
    };
    for (size_t i = 0; i < GP_COUNT(parts); i++)
        if (strstr(name, parts[i].part))
            return parts[i].uses;
    return false;
}

/* Without its grid, a kernel's name may stand for any size. On a shared GPU its time has other
 * ranks' turns in it. */
void gp_slowdown_add(struct gp_slowdown *into, const struct gp_source *source,
                     const struct gp_known_shape *known, const struct gp_shape_totals *totals)
{
    const struct gp_total *alone = &totals->alone;
    if (!alone->time_ns || !totals->beside.count || !known->shape.grid[0] || source->gpu_sharers)
        return;
    double mean_ns = (double)alone->time_ns / (double)alone->count;
    double variance = alone->squares / (double)alone->count - mean_ns * mean_ns;
    if (variance > MOST_VARIATION * MOST_VARIATION * mean_ns * mean_ns)
        return;
    into->beside_ns += (double)totals->beside.time_ns;
    into->alone_ns += (double)totals->beside.count * mean_ns;
}
