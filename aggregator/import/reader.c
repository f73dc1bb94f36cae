#include "aggregator/import/reader.h"

#include <inttypes.h>
#include <string.h>

#include "aggregator/import/join.h"

enum {
    MAX_HOST_BYTES = 255,
};

/* A rank's piles, as one. */
struct share {
    struct gp_pile pile;
    int64_t launching_pids;
    uint64_t devices; /* a bit for each GPU that a pile has work on */
    bool crowded;     /* two piles have work on one */
};

/* Whether the file gives ranks to GPUs. On the host, "rank" may be any operator's argument. */
static bool is_merged(struct gp_harvest *harvest)
{
    bool merged = false;
    for (struct gp_pile *pile = gp_map_first(&harvest->piles); pile; pile = gp_map_next(pile)) {
        const int64_t *label = gp_map_find(&harvest->labelled_ranks, &pile->pid, sizeof pile->pid);
        if (pile->rank < 0 && label)
            pile->rank = *label;
        merged |= pile->rank >= 0 && (pile->work.count || pile->launches.count);
    }
    return merged;
}

/* From ranks to shares. A file that is not merged has the one rank -1. */
static struct gp_map share_out(struct gp_harvest *harvest)
{
    struct gp_map shares = {0};
    bool merged = is_merged(harvest);
    for (struct gp_pile *pile = gp_map_first(&harvest->piles); pile; pile = gp_map_next(pile)) {
        int64_t rank = merged ? pile->rank : -1;
        if (merged && rank < 0 && !pile->work.count)
            continue;
        struct share *share = gp_map_get(&shares, &rank, sizeof rank, sizeof *share);
        share->launching_pids +=
            pile->launches.count && (!share->launching_pids || share->pile.pid != pile->pid);
        uint64_t device =
            pile->work.count ? UINT64_C(1) << pile->work.items->shape.shape.device % 64 : 0;
        share->crowded |= !merged && share->devices & device;
        share->devices |= device;
        if (pile->launches.count || (pile->ranges.count && !share->pile.pid))
            share->pile.pid = pile->pid;
        share->pile.rank = rank;
        gp_pile_merge(&share->pile, pile);
    }
    return shares;
}

static int64_t count_in(const struct gp_fields *header, enum gp_field field)
{
    int64_t count = gp_fields_integer(header, field, -1);
    return count >= 0 && count <= GP_MAX_RANKS ? count : -1;
}

/* TensorBoard's handler names a file HOST_PID.TIME.pt.trace.json. */
static char *host_of(const struct gp_fields *header, const char *path, int64_t pid)
{
    if (gp_fields_measure(header, GP_FIELD_HOST))
        return gp_format("%.*s", MAX_HOST_BYTES, gp_fields_borrow(header, GP_FIELD_HOST));
    const char *name = basename(path);
    char *mark = gp_format("_%" PRId64 ".", pid), *end = strstr(name, mark);
    free(mark);
    return pid > 9 && end && end > name && strstr(end, ".pt.trace.json")
               ? gp_format("%.*s", (int)(end - name), name)
               : NULL;
}

static void add_part(struct gp_harvest *harvest, const struct gp_fields *header,
                     struct gp_pile *pile, bool alone)
{
    struct gp_trace_file *file = harvest->file;
    int64_t declared = alone ? count_in(header, GP_FIELD_RANK) : -1;
    struct gp_part part = {
        .file = file,
        .rank = declared >= 0 ? declared : pile->rank,
        .world_size = count_in(header, GP_FIELD_WORLD_SIZE),
        .pid = pile->pid,
        .host = alone ? host_of(header, file->path, pile->pid) : NULL,
        .base_ns = gp_fields_integer(header, GP_FIELD_BASE_TIME, -1),
    };
    gp_pile_join(pile, file, harvest->has_annotations, &part);
    GP_PUSH(file->parts) = part;
}

static enum gp_scan_ending divide(struct gp_harvest *harvest, const struct gp_fields *header,
                                  struct gp_error *err)
{
    const char *path = harvest->file->path;
    enum gp_scan_ending ending = harvest->file->ending;
    struct gp_map shares = share_out(harvest);
    bool alone = gp_map_count(&shares) == 1;
    for (struct share *share = gp_map_first(&shares); share; share = gp_map_next(share)) {
        if (share->launching_pids > 1 || share->crowded || (share->pile.rank < 0 && !alone)) {
            gp_fail(err,
                    "%s holds several processes, and does not say which rank each one's GPU work "
                    "is from. Import the files that it was merged from, or give each event a "
                    "\"rank\" in its \"args\"",
                    path);
            ending = GP_SCAN_FAILED;
        } else if (ending != GP_SCAN_FAILED) {
            add_part(harvest, header, &share->pile, alone);
        }
        gp_pile_free(&share->pile);
    }
    if (!gp_map_count(&shares)) {
        if (ending == GP_SCAN_WHOLE)
            gp_fail(err, "%s has no %s", path,
                    harvest->has_foreign_events
                        ? "event of a kind that PyTorch Profiler writes, such as \"kernel\""
                        : "operators and no GPU work");
        ending = GP_SCAN_UNREADABLE;
    }
    gp_map_clear(&shares);
    return ending;
}

void gp_trace_file_read(struct gp_trace_file *file)
{
    struct gp_error err;
    struct gp_harvest harvest = {.file = file};
    struct gp_scan scan = {&harvest, gp_harvest_add_event, gp_harvest_add_listed, {0}};
    file->ending = gp_scan_file(&scan, file->path, &err);
    file->simulated = gp_fields_integer(&scan.header, GP_FIELD_SIMULATED, 0);
    const char *list = gp_fields_borrow(&scan.header, GP_FIELD_WARNINGS);
    if (*list == '[' && strlen(list) > strlen("[]"))
        file->warnings = gp_format("%.*s", (int)(strlen(list) - strlen("[]")), list + 1);
    gp_intervals_unite(&file->gaps);
    if (file->ending <= GP_SCAN_CUT_OFF)
        file->ending = divide(&harvest, &scan.header, &err);
    if (file->ending != GP_SCAN_WHOLE)
        file->trouble = gp_format("%s", err.text);
    gp_fields_free(&scan.header);
    gp_harvest_free(&harvest);
}
