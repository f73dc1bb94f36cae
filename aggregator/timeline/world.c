#include "aggregator/timeline/world.h"

#include <inttypes.h>
#include <string.h>

/* How good a claim a process has to be a rank, rather than a rank's parent or helper. */
enum standing {
    IDLE,
    WORKS,        /* alone */
    COMMUNICATES, /* through MPI */
    USES_NCCL,
    STANDINGS,
};

/* The processes to which the launcher gave one rank, or none. */
struct claimants {
    size_t count[STANDINGS];
    enum standing best;
};

/* Its first largest communicator, NCCL's before MPI's; NULL if it shares none with another. */
static const struct gp_membership *widest_membership(const struct gp_source *source)
{
    const struct gp_membership *widest = NULL;
    GP_EACH (one, source->memberships)
        if (one->defined && one->communicator->size > 1 &&
            (!widest ||
             (one->library == widest->library ? one->communicator->size > widest->communicator->size
                                              : one->library == GP_LIBRARY_NCCL)))
            widest = one;
    return widest;
}

static enum standing standing_of(const struct gp_source *source)
{
    const struct gp_membership *widest = widest_membership(source);
    if (widest)
        return widest->library == GP_LIBRARY_NCCL ? USES_NCCL : COMMUNICATES;
    return source->has_gpu_work || source->memberships.count ? WORKS : IDLE;
}

static struct claimants *claimants_of(struct gp_map *ranks, const struct gp_source *source)
{
    return gp_map_get(ranks, &source->rank, sizeof source->rank, sizeof(struct claimants));
}

/* A rank that several hold, as when a rank spawns them, is no rank of the job. Then no other that
 * the launcher gave is one either. */
static bool launcher_is_right(struct gp_map *ranks, const struct gp_run *run)
{
    GP_EACH (source, run->sources) {
        const struct claimants *all = claimants_of(ranks, source);
        if (source->rank >= 0 && all->best >= COMMUNICATES && all->count[all->best] > 1)
            return false;
    }
    return true;
}

/* A process whose GPU work is left out must not be taken for one that did none. */
static void leave_out(struct gp_run *run, struct gp_source *source, size_t *worked)
{
    if (standing_of(source) != IDLE && (*worked)++ == 0)
        gp_strings_add(&run->warnings,
                       "Process %" PRId64 " on %s is left out: it has no part in the ranks' "
                       "communicators, so it is taken for a parent or a helper",
                       source->pid, source->host ? source->host : "an unknown host");
    gp_source_free(source);
}

static void take_rank(struct gp_source *source, const struct gp_membership *widest)
{
    source->rank = widest ? (int64_t)widest->rank : -1;
    source->world_size = widest && widest->size ? (int64_t)widest->size : -1;
}

static void correct_ranks(struct gp_run *run)
{
    struct gp_map ranks = {0};
    enum standing best = IDLE;
    int64_t world_size = -1; /* as those with the best standing have it */
    GP_EACH (source, run->sources) {
        struct claimants *all = claimants_of(&ranks, source);
        enum standing standing = standing_of(source);
        all->count[standing]++;
        all->best = GP_MAX(all->best, standing);
        if (standing >= best)
            world_size =
                standing > best ? source->world_size : GP_MAX(world_size, source->world_size);
        best = GP_MAX(best, standing);
    }
    bool trusted = launcher_is_right(&ranks, run);
    size_t kept = 0, worked = 0;
    GP_EACH (source, run->sources) {
        /* The parent of torchrun's workers has its rank from another launcher, or none. */
        enum standing standing = standing_of(source);
        bool placed =
            trusted && source->rank >= 0 && (standing == best || source->world_size == world_size);
        if (standing < (placed ? claimants_of(&ranks, source)->best : best)) {
            leave_out(run, source, &worked);
            continue;
        }
        if (!placed)
            take_rank(source, widest_membership(source));
        run->sources.items[kept++] = *source;
    }
    run->sources.count = kept;
    if (worked > 1)
        gp_strings_add(&run->warnings, "%zu more processes are left out likewise", worked - 1);
    gp_map_clear(&ranks);
}

/* Those with no rank come last, in the order in which each host started them. */
static int compare_sources(const void *left, const void *right)
{
    const struct gp_source *a = left, *b = right;
    if (a->rank != b->rank)
        return GP_COMPARE((uint64_t)a->rank, (uint64_t)b->rank);
    int hosts = a->rank < 0 && a->host && b->host ? strcmp(a->host, b->host) : 0;
    if (hosts || (a->rank < 0 && a->pid != b->pid))
        return hosts ? hosts : GP_COMPARE(a->pid, b->pid);
    return a->start_ns != b->start_ns ? GP_COMPARE(a->start_ns, b->start_ns)
                                      : GP_COMPARE(a->id, b->id);
}

void gp_world_settle(struct gp_run *run)
{
    if (!run->imported)
        correct_ranks(run);
    GP_SORT(run->sources, compare_sources);
    GP_EACH (source, run->sources) {
        if (source->rank < 0)
            source->rank = run->world_size;
        run->world_size = GP_MAX(run->world_size, GP_MAX(source->rank + 1, source->world_size));
    }
}
