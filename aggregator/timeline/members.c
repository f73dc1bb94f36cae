#include "aggregator/timeline/members.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "aggregator/timeline/world.h"

enum {
    MAX_ABSENT_MEMBERS = 1 << 24 /* of all communicators together */
};

static struct gp_communicator *communicator_of(struct gp_run *run,
                                               const struct gp_membership *membership)
{
    const uint64_t key[] = {membership->library, membership->hash};
    struct gp_communicator *c = gp_map_get(&run->communicators, key, sizeof key, sizeof *c);
    if (c->size)
        return c;
    *c = (struct gp_communicator){
        .hash = membership->hash, .library = membership->library, .unsized = true};
    return c;
}

/* NCCL's plugin versions 2 and 3 give no size, so the highest rank has to tell it. */
static void measure(struct gp_run *run)
{
    GP_EACH (source, run->sources)
        GP_EACH (membership, source->memberships) {
            if (!membership->defined)
                continue;
            struct gp_communicator *c = membership->communicator = communicator_of(run, membership);
            if (c->unsized)
                c->size =
                    membership->size ? membership->size : GP_MAX(c->size, membership->rank + 1);
            c->unsized &= !membership->size;
        }
}

/* A few bytes can define a communicator of a million members, and each has a slot. */
static void refuse_surplus(struct gp_run *run)
{
    size_t slots = MAX_ABSENT_MEMBERS;
    GP_EACH (source, run->sources)
        slots += source->memberships.count;
    for (struct gp_communicator *c = gp_map_first(&run->communicators); c; c = gp_map_next(c))
        if (c->size <= slots)
            slots -= c->size;
        else
            c->size = 0;
    GP_EACH (source, run->sources)
        GP_EACH (membership, source->memberships)
            if (membership->defined && !membership->communicator->size) {
                *membership = (struct gp_membership){.name = membership->name};
                source->refused++;
            }
    for (struct gp_communicator *c = gp_map_first(&run->communicators), *next; c; c = next) {
        next = gp_map_next(c);
        if (!c->size)
            gp_map_remove(&run->communicators, c);
    }
}

/* Then no member of any communicator can be absent. */
static bool has_heard_all(const struct gp_run *run)
{
    GP_EACH (source, run->sources)
        if (!source->ended && !run->live)
            return false;
    return gp_run_has_every_rank(run);
}

static void judge_sizes(struct gp_run *run)
{
    bool whole = has_heard_all(run), world_is_known = false;
    GP_EACH (source, run->sources)
        world_is_known |= source->world_size == run->world_size;
    size_t unsized = 0;
    for (struct gp_communicator *c = gp_map_first(&run->communicators); c; c = gp_map_next(c)) {
        c->unsized &= !whole && !(world_is_known && c->size == run->world_size);
        c->ambiguous = c->unsized;
        unsized += c->unsized;
    }
    if (unsized)
        gp_strings_add(&run->warnings,
                       "%zu communicators are of unknown size: NCCL before 2.27 does not give it, "
                       "and the run lacks ranks that may be members. Their collectives are not "
                       "matched",
                       unsized);
}

static void describe(struct gp_communicator *c, const struct gp_membership *first)
{
    c->nodes = first->nodes;
    c->name = first->name;
    c->members = gp_alloc(c->size, sizeof(const struct gp_source *));
    bool mpi = c->library == GP_LIBRARY_MPI;
    if (mpi && c->name && strcmp(c->name, "world") == 0)
        snprintf(c->label, sizeof c->label, "mpi-world");
    else
        snprintf(c->label, sizeof c->label, "%s-%08" PRIx64, mpi ? "mpi" : "nccl", c->hash >> 32);
}

static void enrol(const struct gp_source *source, struct gp_membership *membership)
{
    struct gp_communicator *c = membership->communicator;
    if (!c->members)
        describe(c, membership);
    /* One process may well hold several ranks, one for each of its GPUs. */
    if ((membership->size && membership->size != c->size) || membership->rank >= c->size ||
        c->members[membership->rank]) {
        c->ambiguous = true;
    } else {
        c->members[membership->rank] = source;
        c->present++;
    }
    if (!membership->size && !c->unsized)
        membership->size = c->size;
}

void gp_members_settle(struct gp_run *run)
{
    measure(run);
    gp_world_settle(run);
    gp_map_clear(&run->communicators); /* some had no member but a process that is now left out */
    measure(run);
    refuse_surplus(run);
    judge_sizes(run);

    const struct gp_source **all = gp_alloc(run->sources.count, sizeof(const struct gp_source *));
    GP_EACH (source, run->sources) {
        all[source - run->sources.items] = source;
        GP_EACH (membership, source->memberships)
            if (membership->defined)
                enrol(source, membership);
    }
    run->hosts = gp_run_count_hosts(all, run->sources.count);
    free(all);

    size_t count = 0;
    for (struct gp_communicator *c = gp_map_first(&run->communicators); c; c = gp_map_next(c)) {
        c->index = count++;
        if (!c->nodes)
            c->nodes = (uint32_t)gp_run_count_hosts(c->members, c->size);
    }
}
