/* NCCL's collectives and messages as records: their sizes, and the numbers that match them. */
#ifndef GP_TRACER_NCCL_OPERATIONS_H
#define GP_TRACER_NCCL_OPERATIONS_H

#include "agent/tracer/nccl/abi.h"
#include "agent/tracer/tracer.h"

/* It is never freed, since operations that wait to be recorded point to it. */
struct gp_nccl_communicator {
    struct gp_tracer_communicator base;
    int64_t sequences[GP_OP_COUNT]; /* of the collectives that NCCL does not number for us */
    int64_t upcoming[GP_OP_COUNT];  /* the numbers that the next ones will get */
    int64_t replays;                /* of kernels with collectives, by graphs */
};

enum {
    GP_NO_SEQUENCE = -1
};

struct gp_operation {
    struct gp_nccl_communicator *communicator; /* NULL for an operation that is new to us */
    struct gp_call call;
};

/* One execution of a kernel. */
struct gp_execution {
    int64_t launch; /* its id; 0 if unknown */
    int64_t launch_ns;
    uint32_t thread;
    bool replayed;
    int64_t collectives; /* recorded so far */
};

/* A guess at the size of an unknown function or type would become a wrong bandwidth, so these give
 * a notice instead. `sequence` may be GP_NO_SEQUENCE. */
struct gp_operation gp_operation_of_collective(struct gp_nccl_communicator *communicator,
                                               const struct nccl_collective *collective,
                                               const struct nccl_method *method, int64_t sequence);
struct gp_operation gp_operation_of_message(struct gp_nccl_communicator *communicator,
                                            const struct nccl_message *message);

/* This numbers the call. Give it every collective, since ranks may group theirs differently. */
struct gp_operation gp_operation_of_call(struct gp_nccl_communicator *communicator,
                                         const struct nccl_call *call);

/* Call it in the order of launching, and for one communicator on one thread at a time. */
void gp_operation_record(const struct gp_operation *operation, struct gp_execution *execution);

/* Shows the agent a call that is still to be launched, as the next of its communicator if it has
 * one. gp_tracer_unpin() must follow. */
struct gp_note *gp_operation_pin(const struct gp_operation *operation);

/* Some were missed. Counts may now differ between ranks, so later ones are left unmatched. */
void gp_operations_lose_replays(void);
void gp_operations_lose_messages(void);

#endif
