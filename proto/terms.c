#include "proto/terms.h"

#include <string.h>

const struct gp_op_terms gp_ops[GP_OP_COUNT] = {
    [GP_OP_NONE] = {"none", GP_BUS_NONE, false},
    [GP_OP_ALLREDUCE] = {"allreduce", GP_BUS_OTHERS_TWICE, true},
    [GP_OP_ALLGATHER] = {"allgather", GP_BUS_OTHERS, true},
    [GP_OP_REDUCESCATTER] = {"reducescatter", GP_BUS_OTHERS, true},
    [GP_OP_BROADCAST] = {"broadcast", GP_BUS_ONE, false},
    [GP_OP_REDUCE] = {"reduce", GP_BUS_ONE, false},
    [GP_OP_ALLTOALL] = {"alltoall", GP_BUS_OTHERS, false},
    [GP_OP_GATHER] = {"gather", GP_BUS_OTHERS, false},
    [GP_OP_SCATTER] = {"scatter", GP_BUS_OTHERS, false},
    [GP_OP_SEND] = {"send", GP_BUS_ONE, false},
    [GP_OP_RECV] = {"recv", GP_BUS_ONE, false},
    [GP_OP_BARRIER] = {"barrier", GP_BUS_NONE, true},
    [GP_OP_SCAN] = {"scan", GP_BUS_NONE, false},
    [GP_OP_SENDRECV] = {"sendrecv", GP_BUS_ONE, false},
    [GP_OP_MIXED] = {"mixed", GP_BUS_NONE, false},
};

const struct gp_link_terms gp_links[GP_LINK_COUNT] = {
    [GP_LINK_UNKNOWN] = {"unknown", "copy"},
    [GP_LINK_HOST_TO_DEVICE] = {"host to GPU", "copy host to GPU"},
    [GP_LINK_DEVICE_TO_HOST] = {"GPU to host", "copy GPU to host"},
    [GP_LINK_IN_DEVICE] = {"inside one GPU", "copy inside one GPU"},
    [GP_LINK_PEER] = {"between GPUs", "copy between GPUs"},
    [GP_LINK_IN_HOST] = {"inside the host", "copy inside the host"},
};

bool gp_kernel_communicates(const char *name)
{
    return strstr(name, "nccl") || strstr(name, "rccl");
}
