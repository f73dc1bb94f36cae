/* What the MPI wrappers share.
 *
 * The tracer is preloaded into shells and interpreters that have no MPI, so nothing here may refer
 * to a symbol of the MPI library. That rules out handles such as MPI_COMM_WORLD, which in Open MPI
 * are addresses of its variables: use those in gp_mpi. Under another MPI, calls only pass through.
 */
#ifndef GP_TRACER_MPI_WRAPPERS_H
#define GP_TRACER_MPI_WRAPPERS_H

#include <mpi.h>

#include "agent/tracer/tracer.h"

/* library.c */

#define GP_MPI_HELPERS(X)                                                                          \
    X(Comm_size)                                                                                   \
    X(Comm_rank)                                                                                   \
    X(Comm_test_inter)                                                                             \
    X(Comm_group)                                                                                  \
    X(Comm_create_keyval)                                                                          \
    X(Comm_get_attr)                                                                               \
    X(Comm_set_attr)                                                                               \
    X(Group_translate_ranks)                                                                       \
    X(Group_free)                                                                                  \
    X(Type_size_x)                                                                                 \
    X(Type_get_name)                                                                               \
    X(Get_elements_x)

extern struct gp_mpi {
#define GP_MPI_DECLARE(name) __typeof__(PMPI_##name) *name;
    GP_MPI_HELPERS(GP_MPI_DECLARE)
    MPI_Comm world, null_communicator;
    MPI_Datatype byte, null_type;
    MPI_Request finished_request; /* what a post returns if it has nothing left to do */
} gp_mpi;

/* Fills in gp_mpi. False, with a notice, if the job's MPI is not Open MPI. */
bool gp_mpi_load(void);

/* One wrapped function. */
struct gp_mpi_site {
    const char *name;
    void *_Atomic next;
    _Atomic uint32_t name_id;
};

/* The function that the program would have called without us. */
void *gp_mpi_next(struct gp_mpi_site *site);

/* Whether this address is one of our wrappers, with no MPI behind it. */
bool gp_mpi_is_unbacked(const void *address, const char *name);

/* Opens a wrapper: declares `site`, and `next` as the function to pass the call to.
 *
 * It also gives the wrapper a version that is not the default. The loader binds calls to a
 * library's first version even so, but dlsym() passes over it, and so a program that looks for MPI
 * finds it only if it has it. */
#define GP_MPI_SITE(function)                                                                      \
    __asm__(".symver " #function ", " #function "@GPUPROF");                                       \
    static struct gp_mpi_site site = {.name = #function};                                          \
    __typeof__(&(function)) next = gp_mpi_next(&site)

#define GP_MPI_LIST(...) __VA_ARGS__

/* calls.c */

bool gp_mpi_tracing(void);

/* These two go around the real call. The second says whether it is to be recorded. */
struct gp_call gp_mpi_start(struct gp_mpi_site *site);
bool gp_mpi_stop(struct gp_call *call, int result);

/* gp_mpi_start() in two halves, for a call whose operation or role the agent needs while it lasts.
 */
struct gp_call gp_mpi_start_unshown(struct gp_mpi_site *site);
void gp_mpi_show(const struct gp_call *call, enum gp_role role);

void gp_mpi_record(struct gp_call *call, enum gp_role role);

/* Records a poll that found nothing. Polls that follow each other at once become one record. */
void gp_mpi_record_poll(struct gp_call *call);

/* Sets the call's size to `count` elements, and its type. */
void gp_mpi_set_size(struct gp_call *call, int64_t count, MPI_Datatype type);

/* communicators.c */

struct gp_mpi_communicator {
    struct gp_tracer_communicator common;
    int64_t sequences[GP_OP_COUNT];
};

bool gp_mpi_communicators_start(void);

/* NULL for an intercommunicator, whose calls are timed but not matched. */
struct gp_mpi_communicator *gp_mpi_communicator(MPI_Comm handle);

/* messages.c */

#define MESSAGE_PARAMETERS int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define MESSAGE_ARGUMENTS count, type, peer, tag, comm

/* Completes a receive's record with what arrived. */
void gp_mpi_received(struct gp_call *call, const MPI_Status *status);

/* requests.c */

/* Records the post, and keeps the operation until a call sees the request complete. */
void gp_mpi_post(struct gp_call *call, MPI_Request request);

#endif
