/* The shared memory between a traced process and its agent.
 *
 * The tracer makes the ring and passes its descriptor over the agent's socket, so it has no name
 * to leave behind, and it outlives a killed job. Each lane is a queue of bytes with one writer (the
 * tracer, under a lock) and one reader. Both ends come from one build: this is not a format. */
#ifndef GP_AGENT_RING_H
#define GP_AGENT_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/ranks.h"
#include "proto/record.h"

/* How the agent tells the tracer where it listens, how large a ring to make, that the first window
 * is still to come, and which NCCL plugin the user had chosen. */
#define GP_RING_SOCKET_VARIABLE "GPUPROF_TRACER_SOCKET"
#define GP_RING_SIZE_VARIABLE "GPUPROF_TRACER_LANE_BYTES"
#define GP_RING_WAIT_VARIABLE "GPUPROF_TRACER_WAITS"
#define GP_RING_PLUGIN_VARIABLE "GPUPROF_TRACER_NEXT_PLUGIN"

#define GP_RING_TRACER "libgpuprof-tracer.so"

#define GP_RING_MAGIC UINT64_C(0x3530676e69727067) /* changes with the layout */

enum {
    GP_RING_DEFINITION_LANE_BYTES = 4 << 20,
    GP_RING_MAX_TEXT_BYTES = 64 << 10,
    GP_RING_MAX_VARIABLE_BYTES = 1024, /* of NAME=VALUE */
    GP_RING_NOTES = 512,
    GP_RING_CALL_UNWANTED = 1 << 30, /* a flag: between windows, a call is only counted */
};

/* Definitions have a lane to themselves, so that a flood of records cannot crowd them out. */
enum gp_lane_id {
    GP_LANE_WORK,        /* struct gp_ring_work */
    GP_LANE_CALLS,       /* struct gp_call */
    GP_LANE_RANGES,      /* struct gp_range */
    GP_LANE_DEFINITIONS, /* struct gp_ring_definition, then its payload */
    GP_LANE_COUNT,
};

struct gp_lane {
    alignas(64) _Atomic uint64_t written; /* bytes, ever */
    _Atomic uint64_t dropped;             /* records */
    alignas(64) _Atomic uint64_t read;
};

enum gp_note_phase {
    GP_NOTE_FREE,
    GP_NOTE_TAKEN,
    GP_NOTE_WRITTEN,
    GP_NOTE_PHASES,
};

/* An MPI or NCCL call that a thread is inside, or a collective's request that is open. */
struct gp_note {
    alignas(64) _Atomic uint64_t turn; /* it only rises, through the phases */
    struct gp_call call;
};

struct gp_ring {
    uint64_t magic;
    uint64_t lane_bytes; /* of each lane of records */
    int64_t start_ns;
    int64_t namespace_offset_ns;
    struct gp_rank rank;
    atomic_uchar closed; /* the process ran its exit handlers */

    /* From the agent: nothing is wanted that starts after this. INT64_MAX around a window. */
    _Atomic int64_t wanted_until_ns;
    /* From the tracer: GPU work has been traced since this time or, if it is negative, has not been
     * since minus it. 0 in a process without CUPTI. */
    _Atomic int64_t gpu_since_ns;

    struct gp_note board[GP_RING_NOTES];
    _Atomic int64_t unpinned; /* open, with no room on the board */

    struct gp_lane lanes[GP_LANE_COUNT];
    unsigned char data[];
};

/* With this as its shape's kind, it is a gp_memory, whose own kind is in `correlation`. */
#define GP_RING_MEMORY 1000

struct gp_ring_work {
    int64_t start_ns, end_ns, bytes, correlation, launch_ns;
    uint32_t thread;
    struct gp_shape shape;
};

enum gp_definition_kind {
    GP_DEFINE_NAME,         /* text */
    GP_DEFINE_NOTICE,       /* text */
    GP_DEFINE_DEVICE,       /* struct gp_ring_device */
    GP_DEFINE_COMMUNICATOR, /* struct gp_ring_communicator */
    GP_DEFINE_VARIABLES,    /* all that are set now, each as NAME=VALUE and a zero */
    GP_DEFINE_VERSION,      /* struct gp_ring_version; the id is a gp_component */
};

enum gp_component {
    GP_COMPONENT_DRIVER,
    GP_COMPONENT_CUPTI,
    GP_COMPONENT_NCCL,
    GP_COMPONENT_MPI,
};

struct gp_ring_definition {
    uint32_t kind, id, payload_bytes;
};

struct gp_ring_device {
    char name[128], uuid[48], pci_address[32];
};

struct gp_ring_communicator {
    uint64_t hash;
    uint32_t library, size, rank, nodes; /* as in gpuprof.proto */
    char name[64];
};

/* As the library gives it: a number or a text. */
struct gp_ring_version {
    int64_t number;
    char text[128];
};

/* These two take NAME=VALUE. */
static inline bool gp_ring_is_named(const char *variable, const char *name)
{
    return strncmp(variable, name, strlen(name)) == 0 && variable[strlen(name)] == '=';
}

/* Any other may hold a secret, and runs are passed around. */
static inline bool gp_ring_is_recorded(const char *variable)
{
    return strncmp(variable, "NCCL_", 5) == 0 || gp_ring_is_named(variable, "OMP_NUM_THREADS");
}

/* One end's view of a lane. It is private, so that stray writes to the ring cannot misdirect it. */
struct gp_lane_view {
    struct gp_lane *lane;
    unsigned char *data;
    size_t size;
};

static inline size_t gp_ring_bytes(size_t lane_bytes)
{
    return sizeof(struct gp_ring) + GP_LANE_DEFINITIONS * lane_bytes +
           GP_RING_DEFINITION_LANE_BYTES;
}

static inline struct gp_lane_view gp_ring_view(struct gp_ring *ring, size_t lane_bytes,
                                               enum gp_lane_id id)
{
    return (struct gp_lane_view){
        .lane = &ring->lanes[id],
        .data = ring->data + id * lane_bytes,
        .size = id == GP_LANE_DEFINITIONS ? GP_RING_DEFINITION_LANE_BYTES : lane_bytes,
    };
}

static inline void gp_lane_copy_in(const struct gp_lane_view *view, uint64_t position,
                                   const void *data, size_t size)
{
    size_t at = position % view->size;
    size_t first = size < view->size - at ? size : view->size - at;
    memcpy(view->data + at, data, first);
    memcpy(view->data, (const char *)data + first, size - first);
}

/* Writes both parts or neither. */
static inline bool gp_lane_push(const struct gp_lane_view *view, const void *head, size_t head_size,
                                const void *rest, size_t rest_size)
{
    uint64_t written = atomic_load_explicit(&view->lane->written, memory_order_relaxed);
    uint64_t read = atomic_load_explicit(&view->lane->read, memory_order_acquire);
    if (written - read + head_size + rest_size > view->size)
        return false;
    gp_lane_copy_in(view, written, head, head_size);
    if (rest_size)
        gp_lane_copy_in(view, written + head_size, rest, rest_size);
    atomic_store_explicit(&view->lane->written, written + head_size + rest_size,
                          memory_order_release);
    return true;
}

/* The agent's socket is abstract: it vanishes with the agent. */
static inline socklen_t gp_ring_address(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%.100s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Room for the one descriptor that the tracer's greeting carries. */
union gp_ring_greeting {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

#endif
