/* MPI's point-to-point calls. */
#include "agent/tracer/mpi/wrappers.h"

static bool is_wildcard(const struct gp_call *call)
{
    return call->peer == MPI_ANY_SOURCE || call->tag == MPI_ANY_TAG;
}

/* Messages are numbered as they are posted, which is the order in which MPI pairs them. A wildcard
 * receive has to wait for gp_mpi_received(). */
static void address(struct gp_call *call, enum gp_op op, int count, MPI_Datatype type, int peer,
                    int tag, MPI_Comm handle)
{
    struct gp_mpi_communicator *communicator =
        peer == MPI_PROC_NULL ? NULL : gp_mpi_communicator(handle);
    if (!communicator)
        return;
    call->op = op;
    call->communicator = gp_tracer_communicator_id(&communicator->common);
    call->peer = peer;
    call->tag = tag;
    gp_mpi_set_size(call, count, type);
    if (!call->communicator)
        gp_tracer_lose_order(communicator->common.id);
    else if (!is_wildcard(call))
        gp_tracer_order(call);
}

void gp_mpi_received(struct gp_call *call, const MPI_Status *status)
{
    if (call->op != GP_OP_RECV || call->flags & GP_CALL_UNORDERED)
        return;
    MPI_Count bytes = 0;
    gp_mpi.Get_elements_x(status, gp_mpi.byte, &bytes);
    call->bytes = bytes;
    if (is_wildcard(call)) {
        call->peer = status->MPI_SOURCE;
        call->tag = status->MPI_TAG;
        gp_tracer_order(call);
    }
}

#define SEND(function)                                                                             \
    GP_EXPORT int function(const void *buffer, MESSAGE_PARAMETERS)                                 \
    {                                                                                              \
        GP_MPI_SITE(function);                                                                     \
        struct gp_call call = gp_mpi_start(&site);                                                 \
        int result = next(buffer, MESSAGE_ARGUMENTS);                                              \
        if (gp_mpi_stop(&call, result)) {                                                          \
            address(&call, GP_OP_SEND, MESSAGE_ARGUMENTS);                                         \
            gp_mpi_record(&call, GP_ROLE_BLOCKING);                                                \
        }                                                                                          \
        return result;                                                                             \
    }

#define POST(function, op, buffer_type)                                                            \
    GP_EXPORT int function(buffer_type buffer, MESSAGE_PARAMETERS, MPI_Request *request)           \
    {                                                                                              \
        GP_MPI_SITE(function);                                                                     \
        struct gp_call call = gp_mpi_start(&site);                                                 \
        int result = next(buffer, MESSAGE_ARGUMENTS, request);                                     \
        if (gp_mpi_stop(&call, result)) {                                                          \
            address(&call, op, MESSAGE_ARGUMENTS);                                                 \
            gp_mpi_post(&call, *request);                                                          \
        }                                                                                          \
        return result;                                                                             \
    }

SEND(MPI_Send)
SEND(MPI_Ssend)
SEND(MPI_Bsend)
SEND(MPI_Rsend)
POST(MPI_Isend, GP_OP_SEND, const void *)
POST(MPI_Issend, GP_OP_SEND, const void *)
POST(MPI_Ibsend, GP_OP_SEND, const void *)
POST(MPI_Irsend, GP_OP_SEND, const void *)
POST(MPI_Irecv, GP_OP_RECV, void *)

/* We need a status even where the program does not. */
static MPI_Status *status_for(const struct gp_call *call, MPI_Status *given, MPI_Status *own)
{
    return call->start_ns && given == MPI_STATUS_IGNORE ? own : given;
}

GP_EXPORT int MPI_Recv(void *buffer, MESSAGE_PARAMETERS, MPI_Status *status)
{
    GP_MPI_SITE(MPI_Recv);
    MPI_Status own;
    struct gp_call call = gp_mpi_start(&site);
    status = status_for(&call, status, &own);
    int result = next(buffer, MESSAGE_ARGUMENTS, status);
    if (gp_mpi_stop(&call, result)) {
        address(&call, GP_OP_RECV, MESSAGE_ARGUMENTS);
        gp_mpi_received(&call, status);
        gp_mpi_record(&call, GP_ROLE_BLOCKING);
    }
    return result;
}

/* One call that carries out both, as a kernel carries out a group. */
static void record_exchange(struct gp_call *send, struct gp_call *receive, const MPI_Status *status)
{
    static _Atomic int64_t exchanges;
    gp_mpi_received(receive, status);
    if (send->op && receive->op) {
        send->correlation = receive->correlation = -++exchanges;
        gp_mpi_record(receive, GP_ROLE_ENQUEUE);
    }
    gp_mpi_record(send->op ? send : receive, GP_ROLE_BLOCKING);
}

GP_EXPORT int MPI_Sendrecv(const void *in, int in_count, MPI_Datatype in_type, int to, int to_tag,
                           void *out, int out_count, MPI_Datatype out_type, int from, int from_tag,
                           MPI_Comm comm, MPI_Status *status)
{
    GP_MPI_SITE(MPI_Sendrecv);
    MPI_Status own;
    struct gp_call send = gp_mpi_start(&site);
    status = status_for(&send, status, &own);
    int result = next(in, in_count, in_type, to, to_tag, out, out_count, out_type, from, from_tag,
                      comm, status);
    if (gp_mpi_stop(&send, result)) {
        struct gp_call receive = send;
        address(&send, GP_OP_SEND, in_count, in_type, to, to_tag, comm);
        address(&receive, GP_OP_RECV, out_count, out_type, from, from_tag, comm);
        record_exchange(&send, &receive, status);
    }
    return result;
}

GP_EXPORT int MPI_Sendrecv_replace(void *buffer, int count, MPI_Datatype type, int to, int to_tag,
                                   int from, int from_tag, MPI_Comm comm, MPI_Status *status)
{
    GP_MPI_SITE(MPI_Sendrecv_replace);
    MPI_Status own;
    struct gp_call send = gp_mpi_start(&site);
    status = status_for(&send, status, &own);
    int result = next(buffer, count, type, to, to_tag, from, from_tag, comm, status);
    if (gp_mpi_stop(&send, result)) {
        struct gp_call receive = send;
        address(&send, GP_OP_SEND, count, type, to, to_tag, comm);
        address(&receive, GP_OP_RECV, count, type, from, from_tag, comm);
        record_exchange(&send, &receive, status);
    }
    return result;
}
