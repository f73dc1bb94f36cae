#include "aggregator/timeline/members.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Its first largest communicator, NCCL's before MPI's; NULL if it has none. */
static const struct gp_membership *widest_membership(const struct gp_source *source)
{
    const struct gp_membership *widest = NULL;
    GP_EACH (membership, source->memberships) {
        if (!membership->size)
            continue;
        bool nccl = membership->library == GP_LIBRARY_NCCL;
        if (!widest ||
            (membership->library == widest->library ? membership->size > widest->size : nccl))
            widest = membership;
    }
    return widest;
}

/* The launcher's rank stands unless several GPU processes have it, as when a rank spawns them. */
static void correct_ranks(struct gp_run *run)
{
    struct gp_map holders = {0};
    GP_EACH (source, run->sources)
        *(size_t *)gp_map_get(&holders, &source->rank, sizeof source->rank, sizeof(size_t)) +=
            source->has_gpu_work;
    GP_EACH (source, run->sources) {
        const size_t *sharing = gp_map_find(&holders, &source->rank, sizeof source->rank);
        const struct gp_membership *widest = widest_membership(source);
        if (widest && (source->rank < 0 || (source->has_gpu_work && *sharing > 1))) {
            source->rank = widest->rank;
            source->world_size = widest->size;
        }
    }
    gp_map_clear(&holders);
}

/* Those with no rank come last. */
static int compare_sources(const void *left, const void *right)
{
    const struct gp_source *a = left, *b = right;
    if (a->rank != b->rank)
        return GP_COMPARE((uint64_t)a->rank, (uint64_t)b->rank);
    return a->start_ns != b->start_ns ? GP_COMPARE(a->start_ns, b->start_ns)
                                      : GP_COMPARE(a->id, b->id);
}

static void enrol(struct gp_run *run, const struct gp_source *source,
                  struct gp_membership *membership)
{
    const uint64_t key[] = {membership->library, membership->hash};
    struct gp_communicator *c = gp_map_get(&run->communicators, key, sizeof key, sizeof *c);
    if (!c->members) {
        *c = (struct gp_communicator){
            .hash = membership->hash,
            .library = membership->library,
            .size = membership->size,
            .nodes = membership->nodes,
            .name = membership->name,
            .members = gp_alloc(membership->size, sizeof(const struct gp_source *)),
        };
        bool mpi = c->library == GP_LIBRARY_MPI;
        if (mpi && c->name && strcmp(c->name, "world") == 0)
            snprintf(c->label, sizeof c->label, "mpi-world");
        else
            snprintf(c->label, sizeof c->label, "%s-%08" PRIx64, mpi ? "mpi" : "nccl",
                     c->hash >> 32);
    }
    membership->communicator = c;
    /* One process may well hold several ranks, one for each of its GPUs. */
    if (membership->size != c->size || c->members[membership->rank]) {
        c->ambiguous = true;
    } else {
        c->members[membership->rank] = source;
        c->present++;
    }
}

void gp_members_settle(struct gp_run *run)
{
    correct_ranks(run);
    GP_SORT(run->sources, compare_sources);

    const struct gp_source **all = gp_alloc(run->sources.count, sizeof(const struct gp_source *));
    GP_EACH (source, run->sources) {
        if (source->rank < 0)
            source->rank = run->world_size;
        run->world_size = GP_MAX(run->world_size, GP_MAX(source->rank + 1, source->world_size));
        all[source - run->sources.items] = source;
        GP_EACH (membership, source->memberships)
            if (membership->size)
                enrol(run, source, membership);
    }
    run->hosts = gp_run_count_hosts(all, run->sources.count);
    free(all);

    for (struct gp_communicator *c = gp_map_first(&run->communicators); c; c = gp_map_next(c))
        if (!c->nodes)
            c->nodes = (uint32_t)gp_run_count_hosts(c->members, c->size);
}
