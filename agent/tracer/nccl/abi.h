/* The parts of NCCL's profiler plugin interface that are in use. NCCL installs no header for it.
 *
 * Version 2 came with NCCL 2.24, 3 with 2.26, 4 with 2.27, 5 with 2.28 and 6 with 2.29. */
#ifndef GP_TRACER_NCCL_ABI_H
#define GP_TRACER_NCCL_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An event's type is also its bit in the mask of wanted events. */
enum {
    NCCL_GROUP = 0x1, /* one kernel, which NCCL calls a plan */
    NCCL_COLLECTIVE = 0x2,
    NCCL_MESSAGE = 0x4,
    NCCL_PROXY_OP = 0x8,
    NCCL_PROXY_STEP = 0x10,
    NCCL_KERNEL_CHANNEL = 0x40,
    NCCL_NETWORK = 0x80,
    NCCL_GROUP_API = 0x100, /* this and the next three are from version 5 */
    NCCL_COLLECTIVE_API = 0x200,
    NCCL_MESSAGE_API = 0x400,
    NCCL_KERNEL_LAUNCH = 0x800,
    NCCL_COPY_COLLECTIVE = 0x1000, /* from version 6 */
};

/* What a collective has in every version, though not at the same offset. */
struct nccl_collective {
    uint64_t sequence;
    const char *function;
    const void *send_buffer, *receive_buffer;
    size_t count;
    int root;
    const char *type;
};

struct nccl_method {
    uint8_t channels, warps;
    const char *algorithm, *protocol;
};

struct nccl_message {
    const char *function;
    const void *buffer;
    const char *type;
    size_t count;
    int peer;
};

struct nccl_call {
    const char *function;
    size_t count;
    const char *type;
    int root;
    void *stream;
    bool captured;
};

/* Before version 4, each operation names its communicator. */
struct nccl_owner {
    const char *name;
    uint64_t hash;
};

struct nccl_event {
    union {
        uint8_t narrow; /* to version 4 */
        uint64_t wide;
    } type;
    void *parent;
    int rank;
    union {
        struct {
            struct nccl_owner owner;
            struct nccl_collective collective;
            size_t traffic_bytes;
            struct nccl_method method;
        } collective_v2;
        struct {
            struct nccl_owner owner;
            struct nccl_collective collective;
            struct nccl_method method;
        } collective_v3;
        struct {
            struct nccl_collective collective;
            struct nccl_method method;
            void *group; /* from version 5 */
        } collective_v4;
        struct {
            struct nccl_owner owner;
            struct nccl_message message;
        } message_v2;
        struct {
            struct nccl_message message;
            void *group; /* from version 5 */
        } message_v4;
        struct nccl_call call;
    };
};

_Static_assert(offsetof(struct nccl_event, collective_v2.method.protocol) == 120, "NCCL's layout");
_Static_assert(offsetof(struct nccl_event, collective_v3.method.protocol) == 112, "NCCL's layout");
_Static_assert(offsetof(struct nccl_event, collective_v4.group) == 104, "NCCL's layout");
_Static_assert(offsetof(struct nccl_event, message_v2.message.peer) == 72, "NCCL's layout");
_Static_assert(offsetof(struct nccl_event, message_v4.group) == 64, "NCCL's layout");
_Static_assert(offsetof(struct nccl_event, call.captured) == 64, "NCCL's layout");

struct nccl_plugin {
    const char *name;
    union {
        int (*v2)(void **context, int *mask);
        int (*v4)(void **context, int *mask, const char *name, uint64_t hash, int nodes, int size,
                  int rank, void *logger);
        int (*v5)(void **context, uint64_t hash, int *mask, const char *name, int nodes, int size,
                  int rank, void *logger);
    } init;
    int (*start)(void *context, void **handle, const struct nccl_event *event);
    int (*stop)(void *handle);
    int (*state)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
};

/* The arguments of the newest init. Before version 4 they are all zero. */
struct nccl_opening {
    uint64_t hash;
    const char *name;
    int nodes, size, rank;
    void *logger;
};

#endif
