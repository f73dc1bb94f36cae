/* MPI's collectives, blocking and not. Sizes follow nccl-tests: the larger of the two buffers.
 * Only arguments that the standard calls significant on this rank are read. */
#include "agent/tracer/mpi/wrappers.h"

/* What a rule for a size has to work with. */
struct member {
    struct gp_call *call;
    int rank, size;
    struct gp_mpi_communicator *communicator;
};

/* This comes before MPI has checked the arguments, and must leave bad ones for it to refuse. */
static bool join(struct member *member, struct gp_call *call, enum gp_op op, MPI_Comm handle)
{
    bool valid = call->start_ns && handle && handle != gp_mpi.null_communicator;
    struct gp_mpi_communicator *communicator = valid ? gp_mpi_communicator(handle) : NULL;
    *member = (struct member){call, .communicator = communicator};
    if (!communicator)
        return false;
    call->op = op;
    call->communicator = gp_tracer_communicator_id(&communicator->common);
    call->position = communicator->common.position;
    call->sequence = communicator->sequences[op];
    member->rank = (int)communicator->common.definition.rank;
    member->size = (int)communicator->common.definition.size;
    return true;
}

/* A call that failed takes no number. */
static bool conclude(const struct member *member, int result)
{
    bool recorded = gp_mpi_stop(member->call, result);
    if (recorded && member->communicator) {
        member->communicator->common.position++;
        member->communicator->sequences[member->call->op]++;
    }
    return recorded;
}

static void whole(const struct member *member, int count, MPI_Datatype type, int root)
{
    member->call->peer = root;
    gp_mpi_set_size(member->call, count, type);
}

static void for_each_rank(const struct member *member, int count, MPI_Datatype type)
{
    gp_mpi_set_size(member->call, (int64_t)count * member->size, type);
}

static void summed(const struct member *member, const int counts[], MPI_Datatype type)
{
    int64_t total = 0;
    for (int i = 0; counts && i < member->size; i++)
        total += counts[i];
    gp_mpi_set_size(member->call, total, type);
}

static void rooted(const struct member *member, int root, int root_count, MPI_Datatype root_type,
                   int count, MPI_Datatype type)
{
    member->call->peer = root;
    if (member->rank == root)
        for_each_rank(member, root_count, root_type);
    else
        for_each_rank(member, count, type);
}

static void rooted_uneven(const struct member *member, int root, const int root_counts[],
                          MPI_Datatype root_type, int count, MPI_Datatype type)
{
    member->call->peer = root;
    member->call->flags |= GP_CALL_UNEVEN;
    if (member->rank == root)
        summed(member, root_counts, root_type);
    else
        gp_mpi_set_size(member->call, count, type);
}

/* One side of an uneven exchange. It has either one type, or a type for each rank. */
static void widen(const struct member *member, const int counts[], MPI_Datatype type,
                  const MPI_Datatype types[])
{
    struct gp_call side = {0};
    if (!types)
        summed(&(struct member){&side, member->rank, member->size, NULL}, counts, type);
    for (int i = 0; counts && types && i < member->size; i++) {
        struct gp_call part = {0};
        gp_mpi_set_size(&part, counts[i], types[i]);
        side.bytes += part.bytes;
    }
    member->call->flags |= GP_CALL_UNEVEN;
    if (side.bytes > member->call->bytes) {
        member->call->bytes = side.bytes;
        member->call->type = side.type;
    }
}

/* Defines the blocking and the non-blocking form. `sizing` is a statement that may use `m`. */
#define COLLECTIVE(blocking, nonblocking, op, parameters, arguments, sizing)                       \
    GP_EXPORT int blocking(GP_MPI_LIST parameters)                                                 \
    {                                                                                              \
        GP_MPI_SITE(blocking);                                                                     \
        struct member m;                                                                           \
        struct gp_call call = gp_mpi_start_unshown(&site);                                         \
        if (join(&m, &call, op, comm))                                                             \
            (sizing);                                                                              \
        gp_mpi_show(&call, GP_ROLE_BLOCKING);                                                      \
        int result = next(GP_MPI_LIST arguments);                                                  \
        if (conclude(&m, result))                                                                  \
            gp_mpi_record(&call, GP_ROLE_BLOCKING);                                                \
        return result;                                                                             \
    }                                                                                              \
    GP_EXPORT int nonblocking(GP_MPI_LIST parameters, MPI_Request *request)                        \
    {                                                                                              \
        GP_MPI_SITE(nonblocking);                                                                  \
        struct member m;                                                                           \
        struct gp_call call = gp_mpi_start(&site);                                                 \
        if (join(&m, &call, op, comm))                                                             \
            (sizing);                                                                              \
        int result = next(GP_MPI_LIST arguments, request);                                         \
        if (conclude(&m, result))                                                                  \
            gp_mpi_post(&call, *request);                                                          \
        return result;                                                                             \
    }

#define REDUCTION(blocking, nonblocking, op, sizing)                                               \
    COLLECTIVE(                                                                                    \
        blocking, nonblocking, op,                                                                 \
        (const void *in, void *out, int count, MPI_Datatype type, MPI_Op how, MPI_Comm comm),      \
        (in, out, count, type, how, comm), sizing)

#define EXCHANGE(blocking, nonblocking, op)                                                        \
    COLLECTIVE(blocking, nonblocking, op,                                                          \
               (const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,      \
                MPI_Datatype out_type, MPI_Comm comm),                                             \
               (in, in_count, in_type, out, out_count, out_type, comm),                            \
               for_each_rank(&m, out_count, out_type))

#define ROOTED(blocking, nonblocking, op, sizing)                                                  \
    COLLECTIVE(blocking, nonblocking, op,                                                          \
               (const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,      \
                MPI_Datatype out_type, int root, MPI_Comm comm),                                   \
               (in, in_count, in_type, out, out_count, out_type, root, comm), sizing)

REDUCTION(MPI_Allreduce, MPI_Iallreduce, GP_OP_ALLREDUCE, whole(&m, count, type, 0))
REDUCTION(MPI_Scan, MPI_Iscan, GP_OP_SCAN, whole(&m, count, type, 0))
REDUCTION(MPI_Exscan, MPI_Iexscan, GP_OP_SCAN, whole(&m, count, type, 0))
REDUCTION(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, GP_OP_REDUCESCATTER,
          for_each_rank(&m, count, type))

EXCHANGE(MPI_Allgather, MPI_Iallgather, GP_OP_ALLGATHER)
EXCHANGE(MPI_Alltoall, MPI_Ialltoall, GP_OP_ALLTOALL)

ROOTED(MPI_Gather, MPI_Igather, GP_OP_GATHER,
       rooted(&m, root, out_count, out_type, in_count, in_type))
ROOTED(MPI_Scatter, MPI_Iscatter, GP_OP_SCATTER,
       rooted(&m, root, in_count, in_type, out_count, out_type))

COLLECTIVE(MPI_Barrier, MPI_Ibarrier, GP_OP_BARRIER, (MPI_Comm comm), (comm), (void)m)

COLLECTIVE(MPI_Bcast, MPI_Ibcast, GP_OP_BROADCAST,
           (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm),
           (buffer, count, type, root, comm), whole(&m, count, type, root))

COLLECTIVE(MPI_Reduce, MPI_Ireduce, GP_OP_REDUCE,
           (const void *in, void *out, int count, MPI_Datatype type, MPI_Op how, int root,
            MPI_Comm comm),
           (in, out, count, type, how, root, comm), whole(&m, count, type, root))

COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, GP_OP_REDUCESCATTER,
           (const void *in, void *out, const int counts[], MPI_Datatype type, MPI_Op how,
            MPI_Comm comm),
           (in, out, counts, type, how, comm), summed(&m, counts, type))

COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, GP_OP_ALLGATHER,
           (const void *in, int in_count, MPI_Datatype in_type, void *out, const int out_counts[],
            const int offsets[], MPI_Datatype out_type, MPI_Comm comm),
           (in, in_count, in_type, out, out_counts, offsets, out_type, comm),
           summed(&m, out_counts, out_type))

COLLECTIVE(MPI_Gatherv, MPI_Igatherv, GP_OP_GATHER,
           (const void *in, int in_count, MPI_Datatype in_type, void *out, const int out_counts[],
            const int offsets[], MPI_Datatype out_type, int root, MPI_Comm comm),
           (in, in_count, in_type, out, out_counts, offsets, out_type, root, comm),
           rooted_uneven(&m, root, out_counts, out_type, in_count, in_type))

COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, GP_OP_SCATTER,
           (const void *in, const int in_counts[], const int offsets[], MPI_Datatype in_type,
            void *out, int out_count, MPI_Datatype out_type, int root, MPI_Comm comm),
           (in, in_counts, offsets, in_type, out, out_count, out_type, root, comm),
           rooted_uneven(&m, root, in_counts, in_type, out_count, out_type))

COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, GP_OP_ALLTOALL,
           (const void *in, const int in_counts[], const int in_offsets[], MPI_Datatype in_type,
            void *out, const int out_counts[], const int out_offsets[], MPI_Datatype out_type,
            MPI_Comm comm),
           (in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type, comm),
           (widen(&m, out_counts, out_type, NULL),
            in == MPI_IN_PLACE ? (void)0 : widen(&m, in_counts, in_type, NULL)))

COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, GP_OP_ALLTOALL,
           (const void *in, const int in_counts[], const int in_offsets[],
            const MPI_Datatype in_types[], void *out, const int out_counts[],
            const int out_offsets[], const MPI_Datatype out_types[], MPI_Comm comm),
           (in, in_counts, in_offsets, in_types, out, out_counts, out_offsets, out_types, comm),
           (widen(&m, out_counts, NULL, out_types),
            in == MPI_IN_PLACE ? (void)0 : widen(&m, in_counts, NULL, in_types)))
