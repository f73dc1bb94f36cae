/* What is known about each operation and each link. */
#ifndef GP_PROTO_TERMS_H
#define GP_PROTO_TERMS_H

#include <stdbool.h>

#include "proto/record.h"

/* Bus bandwidth over algorithm bandwidth, as nccl-tests has it. */
enum gp_bus_rule {
    GP_BUS_NONE,
    GP_BUS_ONE,
    GP_BUS_OTHERS,       /* (n - 1) / n */
    GP_BUS_OTHERS_TWICE, /* 2 (n - 1) / n */
};

extern const struct gp_op_terms {
    const char *name;
    enum gp_bus_rule bus;
    bool waits_for_all; /* no member can finish before every member has begun */
} gp_ops[GP_OP_COUNT];

extern const struct gp_link_terms {
    const char *name;
    const char *work; /* the name of a copy over it */
} gp_links[GP_LINK_COUNT];

/* Whether a kernel of this name is NCCL's or RCCL's. */
bool gp_kernel_communicates(const char *name);

static inline bool gp_op_is_message(int64_t op)
{
    return op == GP_OP_SEND || op == GP_OP_RECV;
}

#endif
