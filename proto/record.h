/* The records of a run. Enum values are stored in run folders: append, never renumber.
 * Header-only, so that the tracer can use it and still link libc alone. */
#ifndef GP_PROTO_RECORD_H
#define GP_PROTO_RECORD_H

#include <stdint.h>

/* No real time or size comes near this, and sums of a few such values cannot overflow. */
#define GP_SANE_LIMIT (INT64_C(1) << 61)

/* A rank or a size beyond this is not believed. */
enum {
    GP_MAX_RANKS = 1 << 20
};

enum gp_work_kind {
    GP_WORK_KERNEL = 1,
    GP_WORK_COPY,
    GP_WORK_MEMSET,
};

enum gp_link {
    GP_LINK_UNKNOWN,
    GP_LINK_HOST_TO_DEVICE,
    GP_LINK_DEVICE_TO_HOST,
    GP_LINK_IN_DEVICE,
    GP_LINK_PEER,
    GP_LINK_IN_HOST,
    GP_LINK_COUNT,
};

enum gp_library {
    GP_LIBRARY_NCCL = 1,
    GP_LIBRARY_MPI,
};

enum gp_op {
    GP_OP_NONE,
    GP_OP_ALLREDUCE,
    GP_OP_ALLGATHER,
    GP_OP_REDUCESCATTER,
    GP_OP_BROADCAST,
    GP_OP_REDUCE,
    GP_OP_ALLTOALL,
    GP_OP_GATHER,
    GP_OP_SCATTER,
    GP_OP_SEND,
    GP_OP_RECV,
    GP_OP_BARRIER,
    GP_OP_SCAN,
    GP_OP_SENDRECV, /* sends with their receives; made by matching */
    GP_OP_MIXED,    /* different collectives in one kernel; made by matching */
    GP_OP_COUNT,
};

enum gp_role {
    GP_ROLE_ENQUEUE = 1, /* an operation that the kernel or call with its correlation carries out */
    GP_ROLE_BLOCKING,    /* a call that returns when its operation is done */
    GP_ROLE_POST,        /* a call that starts a request */
    GP_ROLE_REQUEST,     /* from a post to the end of the call that saw it complete */
    GP_ROLE_WAIT,        /* a call that waits for, or polls, requests */
    GP_ROLE_BEGIN,       /* MPI_Init */
    GP_ROLE_END,         /* MPI_Finalize */
};

enum gp_call_flag {
    GP_CALL_UNEVEN = 1,    /* members may rightly give different sizes */
    GP_CALL_UNORDERED = 2, /* its sequence number is unknown, so it cannot be matched */
    GP_CALL_REPLAYED = 4,  /* run by a CUDA graph; a collective's tag is its place in its kernel */
    GP_CALL_SHARE = 8,     /* its bytes are one member's, to be multiplied by the members */
    GP_CALL_UNSIZED = 16,  /* its bytes are unknown */
};

/* Added to the sequence numbers that the tracer gives where NCCL does not, to keep them apart. */
#define GP_FIRST_OWN_SEQUENCE (INT64_C(1) << 40)

/* What an imported trace did not say of a copy or memset. */
enum gp_shape_unknown {
    GP_UNKNOWN_BYTES = 1,
    GP_UNKNOWN_PINNING = 2,
};

enum gp_range_kind {
    GP_RANGE_NESTED = 1, /* pushed and popped on one thread */
    GP_RANGE_FREE,       /* started and ended, on any threads */
    GP_RANGE_MARK,
};

enum gp_memory_kind {
    GP_MEMORY_DIRECT = 1, /* from the driver */
    GP_MEMORY_POOLED,     /* from one of the driver's pools, as by cudaMallocAsync */
    GP_MEMORY_TENSOR,     /* from PyTorch's allocator, in an imported trace */
};

/* In the texts of ranges: what comes between an operator and the shapes of its inputs, what
 * torch.profiler calls a step, and the domain of imported operators. */
#define GP_RANGE_SIZES ", sizes = "
#define GP_RANGE_PROFILER_STEP "ProfilerStep#"
#define GP_RANGE_OPERATORS "PyTorch"

/* What exports call the time between windows, and the importer knows it by. */
#define GP_GAP_NAME "not traced on every rank"

/* What launches of one kind have in common. It has no padding, so it can be hashed whole. */
struct gp_shape {
    uint32_t kind; /* enum gp_work_kind */
    uint32_t name;
    uint32_t device;
    uint32_t stream;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t link; /* enum gp_link */
    uint32_t pageable;
    uint32_t peer_device;
};

/* Every field of a record is an int64_t, which lets one table drive the codec. */

/* A kernel, copy or memset. Its times are on the wall clock, as CUPTI gives them. */
struct gp_work {
    int64_t start_ns;
    int64_t end_ns;
    int64_t shape;
    int64_t bytes;
    int64_t correlation;
    int64_t launch_ns; /* raw clock; 0 if unknown, as it is until the program's first range */
    int64_t thread;    /* 0 if unknown */
};

/* Something the host did in NCCL or MPI. Its times are on the raw clock. */
struct gp_call {
    int64_t start_ns;
    int64_t end_ns;
    int64_t role; /* enum gp_role */
    int64_t op;   /* enum gp_op */
    int64_t communicator;
    int64_t position; /* among all collectives of the communicator */
    int64_t sequence; /* among those of its op; for a message, of its direction, peer and tag */
    int64_t bytes;
    int64_t type; /* this and the next two are name ids */
    int64_t algorithm;
    int64_t protocol;
    int64_t peer; /* or root; a rank of the communicator */
    int64_t tag;
    int64_t correlation; /* positive: the id of a kernel's launch; negative: of an MPI call */
    int64_t thread;
    int64_t name;
    int64_t flags; /* enum gp_call_flag */
};

/* An NVTX range or mark, stored when it ends. Its times are on the raw clock. */
struct gp_range {
    int64_t start_ns;
    int64_t end_ns;
    int64_t kind;   /* enum gp_range_kind */
    int64_t name;   /* a name id, for its text without `number` */
    int64_t number; /* 1 more than the number that ended its text; 0 if none did */
    int64_t domain; /* a name id; 0 for the default domain */
    int64_t thread; /* that began it */
    int64_t depth;  /* how many nested ranges were open on that thread */
};

/* An allocation or a free on a GPU. It has no length, and is on the wall clock. */
struct gp_memory {
    int64_t start_ns;
    int64_t end_ns;
    int64_t kind; /* enum gp_memory_kind */
    int64_t device;
    int64_t bytes;    /* below 0 for a free */
    int64_t total;    /* for tensors: 1 more than all that is then allocated; 0 if unknown */
    int64_t reserved; /* likewise, for all that the allocator then holds */
};

#endif
