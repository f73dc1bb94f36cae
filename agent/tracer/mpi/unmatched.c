/* Calls that count as communication, but are not matched across ranks. */
#include "agent/tracer/mpi/wrappers.h"

/* `after` is a statement to run when one has succeeded. */
#define TIMED(function, parameters, arguments, after)                                              \
    GP_EXPORT int function(GP_MPI_LIST parameters)                                                 \
    {                                                                                              \
        GP_MPI_SITE(function);                                                                     \
        struct gp_call call = gp_mpi_start(&site);                                                 \
        int result = next(GP_MPI_LIST arguments);                                                  \
        if (gp_mpi_stop(&call, result))                                                            \
            (after);                                                                               \
        return result;                                                                             \
    }

/* These move messages that we do not number, so later ones would pair with the wrong partner. */
static void unnumbered(struct gp_call *call, MPI_Comm handle)
{
    struct gp_mpi_communicator *communicator = gp_mpi_communicator(handle);
    if (communicator)
        gp_tracer_lose_order(communicator->common.id);
    GP_NOTICE_ONCE("sends and receives are timed but not paired on a communicator that uses "
                   "persistent requests or matched probes");
    gp_mpi_record(call, GP_ROLE_WAIT);
}

#define PERSISTENT(function, buffer_type)                                                          \
    TIMED(function, (buffer_type buffer, MESSAGE_PARAMETERS, MPI_Request * request),               \
          (buffer, MESSAGE_ARGUMENTS, request), unnumbered(&call, comm))

PERSISTENT(MPI_Send_init, const void *)
PERSISTENT(MPI_Ssend_init, const void *)
PERSISTENT(MPI_Bsend_init, const void *)
PERSISTENT(MPI_Rsend_init, const void *)
PERSISTENT(MPI_Recv_init, void *)

TIMED(MPI_Start, (MPI_Request * request), (request), gp_mpi_record(&call, GP_ROLE_POST))
TIMED(MPI_Startall, (int count, MPI_Request requests[]), (count, requests),
      gp_mpi_record(&call, GP_ROLE_POST))
TIMED(MPI_Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status),
      gp_mpi_record(&call, GP_ROLE_WAIT))
TIMED(MPI_Iprobe, (int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status),
      (peer, tag, comm, found, status), gp_mpi_record_poll(&call))
TIMED(MPI_Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
      (peer, tag, comm, message, status), unnumbered(&call, comm))
TIMED(MPI_Improbe,
      (int peer, int tag, MPI_Comm comm, int *found, MPI_Message *message, MPI_Status *status),
      (peer, tag, comm, found, message, status),
      *found ? unnumbered(&call, comm) : gp_mpi_record_poll(&call))
TIMED(MPI_Mrecv,
      (void *buffer, int count, MPI_Datatype type, MPI_Message *message, MPI_Status *status),
      (buffer, count, type, message, status), gp_mpi_record(&call, GP_ROLE_BLOCKING))

TIMED(MPI_Request_get_status, (MPI_Request request, int *done, MPI_Status *status),
      (request, done, status), gp_mpi_record_poll(&call))

/* One-sided communication, whose time is spent where it synchronises. */

#define BLOCKING(function, parameters, arguments)                                                  \
    TIMED(function, parameters, arguments, gp_mpi_record(&call, GP_ROLE_BLOCKING))

BLOCKING(MPI_Win_fence, (int hints, MPI_Win window), (hints, window))
BLOCKING(MPI_Win_start, (MPI_Group group, int hints, MPI_Win window), (group, hints, window))
BLOCKING(MPI_Win_complete, (MPI_Win window), (window))
BLOCKING(MPI_Win_wait, (MPI_Win window), (window))
BLOCKING(MPI_Win_lock, (int type, int peer, int hints, MPI_Win window), (type, peer, hints, window))
BLOCKING(MPI_Win_lock_all, (int hints, MPI_Win window), (hints, window))
BLOCKING(MPI_Win_unlock, (int peer, MPI_Win window), (peer, window))
BLOCKING(MPI_Win_unlock_all, (MPI_Win window), (window))
BLOCKING(MPI_Win_flush, (int peer, MPI_Win window), (peer, window))
BLOCKING(MPI_Win_flush_all, (MPI_Win window), (window))
BLOCKING(MPI_Win_flush_local, (int peer, MPI_Win window), (peer, window))
BLOCKING(MPI_Win_flush_local_all, (MPI_Win window), (window))

/* Neighbourhood collectives, blocking and not. */

#define NEIGHBOURLY(name, parameters, arguments)                                                   \
    BLOCKING(MPI_Neighbor_##name, (GP_MPI_LIST parameters, MPI_Comm comm),                         \
             (GP_MPI_LIST arguments, comm))                                                        \
    TIMED(MPI_Ineighbor_##name, (GP_MPI_LIST parameters, MPI_Comm comm, MPI_Request * request),    \
          (GP_MPI_LIST arguments, comm, request), gp_mpi_post(&call, *request))

NEIGHBOURLY(allgather,
            (const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
             MPI_Datatype out_type),
            (in, in_count, in_type, out, out_count, out_type))
NEIGHBOURLY(alltoall,
            (const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
             MPI_Datatype out_type),
            (in, in_count, in_type, out, out_count, out_type))
NEIGHBOURLY(allgatherv,
            (const void *in, int in_count, MPI_Datatype in_type, void *out, const int out_counts[],
             const int offsets[], MPI_Datatype out_type),
            (in, in_count, in_type, out, out_counts, offsets, out_type))
NEIGHBOURLY(alltoallv,
            (const void *in, const int in_counts[], const int in_offsets[], MPI_Datatype in_type,
             void *out, const int out_counts[], const int out_offsets[], MPI_Datatype out_type),
            (in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type))
NEIGHBOURLY(alltoallw,
            (const void *in, const int in_counts[], const MPI_Aint in_offsets[],
             const MPI_Datatype in_types[], void *out, const int out_counts[],
             const MPI_Aint out_offsets[], const MPI_Datatype out_types[]),
            (in, in_counts, in_offsets, in_types, out, out_counts, out_offsets, out_types))
