#include "agent/tracer/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/clock.h"

enum {
    LEAST_LANE_BYTES = 64 << 10
};

static struct gp_ring *_Atomic ring;
static struct gp_lane_view views[GP_LANE_COUNT];
static pthread_mutex_t locks[GP_LANE_COUNT] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                                               PTHREAD_MUTEX_INITIALIZER,
                                               PTHREAD_MUTEX_INITIALIZER};

/* Stays open and silent. Its closing tells the agent that the process is gone. */
static int agent_socket = -1;
static struct stat agent_socket_identity;

static int connect_to_agent(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = gp_ring_address(&address, name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Sends the ring's descriptor, or else the errno that explains why there is none. */
static bool greet(int memory, int error)
{
    union gp_ring_greeting control = {.header = {.cmsg_len = CMSG_LEN(sizeof memory),
                                                 .cmsg_level = SOL_SOCKET,
                                                 .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &memory, sizeof memory);
    struct msghdr message = {
        .msg_iov = &(struct iovec){&error, sizeof error},
        .msg_iovlen = 1,
        .msg_control = error ? NULL : &control,
        .msg_controllen = error ? 0 : sizeof control,
    };
    return sendmsg(agent_socket, &message, MSG_NOSIGNAL) > 0 && !error;
}

static struct gp_ring *map_ring(int memory, size_t size)
{
    /* Growing a file past this limit would kill the job with SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return NULL;
    }
    if (ftruncate(memory, (off_t)size) != 0)
        return NULL;
    /* Populated now, so that no record takes a page fault. */
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memory, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    madvise(mapped, size, MADV_DONTFORK);
    return mapped;
}

/* Makes the lanes smaller if memory is short. */
static struct gp_ring *offer_ring(size_t *lane_bytes)
{
    int memory = memfd_create("gpuprof-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct gp_ring *made = NULL;
    while (memory >= 0 && !(made = map_ring(memory, gp_ring_bytes(*lane_bytes))) &&
           *lane_bytes > LEAST_LANE_BYTES)
        *lane_bytes /= 2;
    int error = made ? 0 : errno;
    if (made) {
        made->magic = GP_RING_MAGIC;
        made->lane_bytes = *lane_bytes;
        made->start_ns = gp_clock_now();
        made->namespace_offset_ns = gp_clock_namespace_offset();
        made->rank = gp_rank_from_environment();
        made->wanted_until_ns = gp_rank_variable(GP_RING_WAIT_VARIABLE) > 0 ? 0 : INT64_MAX;
    }
    if (!greet(memory, error) && made) {
        munmap(made, gp_ring_bytes(*lane_bytes));
        made = NULL;
    }
    if (memory >= 0)
        close(memory);
    return made;
}

/* The program may have closed the socket, and given its number to a file of its own. */
static bool socket_is_still_ours(void)
{
    struct stat now;
    return fstat(agent_socket, &now) == 0 && now.st_dev == agent_socket_identity.st_dev &&
           now.st_ino == agent_socket_identity.st_ino;
}

static void leave_child_untraced(void)
{
    if (ring && socket_is_still_ours())
        close(agent_socket);
    ring = NULL;
}

static void attach(void)
{
    const char *name = getenv(GP_RING_SOCKET_VARIABLE);
    int64_t wanted_bytes = gp_rank_variable(GP_RING_SIZE_VARIABLE);
    agent_socket = name && wanted_bytes > 0 ? connect_to_agent(name) : -1;
    if (agent_socket < 0)
        return;
    size_t lane_bytes = (size_t)wanted_bytes;
    struct gp_ring *made = offer_ring(&lane_bytes);
    if (!made) {
        close(agent_socket);
        return;
    }
    for (enum gp_lane_id id = 0; id < GP_LANE_COUNT; id++)
        views[id] = gp_ring_view(made, lane_bytes, id);
    fstat(agent_socket, &agent_socket_identity);
    pthread_atfork(NULL, NULL, leave_child_untraced);
    ring = made;
    if (lane_bytes < (size_t)wanted_bytes)
        gp_tracer_notice(
            "shared memory is short, so the ring has %zu KiB for records; see ulimit -f and -v",
            lane_bytes * GP_LANE_DEFINITIONS >> 10);
}

bool gp_tracer_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;
    pthread_once(&once, attach);
    errno = saved;
    return gp_tracer_active();
}

bool gp_tracer_active(void)
{
    return atomic_load_explicit(&ring, memory_order_acquire) != NULL;
}

struct gp_ring *gp_tracer_borrow_ring(void)
{
    return ring;
}

int64_t gp_tracer_start(void)
{
    return gp_tracer_active() ? ring->start_ns : 0;
}

/* Runs after every atexit() handler, and so after CUPTI's last flush. */
__attribute__((destructor)) static void mark_closed(void)
{
    if (gp_tracer_active())
        ring->closed = true;
}

static bool push(enum gp_lane_id id, const void *head, size_t head_size, const void *rest,
                 size_t rest_size)
{
    if (!gp_tracer_active())
        return false;
    pthread_mutex_lock(&locks[id]);
    bool pushed = gp_lane_push(&views[id], head, head_size, rest, rest_size);
    pthread_mutex_unlock(&locks[id]);
    return pushed;
}

void gp_tracer_drop(enum gp_lane_id lane, uint64_t records)
{
    if (gp_tracer_active())
        atomic_fetch_add_explicit(&views[lane].lane->dropped, records, memory_order_relaxed);
}

void gp_tracer_work(const struct gp_ring_work *work)
{
    if (!push(GP_LANE_WORK, work, sizeof *work, NULL, 0))
        gp_tracer_drop(GP_LANE_WORK, 1);
}

int64_t gp_tracer_wanted_until(void)
{
    return gp_tracer_active() ? atomic_load_explicit(&ring->wanted_until_ns, memory_order_relaxed)
                              : 0;
}

void gp_tracer_mark_gpu(bool traced, int64_t since_ns)
{
    if (gp_tracer_active())
        ring->gpu_since_ns = traced ? since_ns : -since_ns;
}

void gp_tracer_call(const struct gp_call *call)
{
    struct gp_call unwanted;
    if (call->start_ns > gp_tracer_wanted_until() && call->role < GP_ROLE_BEGIN) {
        if (!call->op)
            return;
        unwanted = *call;
        unwanted.flags |= GP_RING_CALL_UNWANTED;
        call = &unwanted;
    }
    /* An operation whose communicator could not be defined would be of no use. */
    if ((call->op && !call->communicator) || !push(GP_LANE_CALLS, call, sizeof *call, NULL, 0))
        gp_tracer_drop(GP_LANE_CALLS, 1);
}

void gp_tracer_range(const struct gp_range *range)
{
    if (range->start_ns <= gp_tracer_wanted_until() &&
        !push(GP_LANE_RANGES, range, sizeof *range, NULL, 0))
        gp_tracer_drop(GP_LANE_RANGES, 1);
}

bool gp_tracer_define(enum gp_definition_kind kind, uint32_t id, const void *payload, size_t size)
{
    struct gp_ring_definition head = {.kind = kind, .id = id, .payload_bytes = (uint32_t)size};
    return push(GP_LANE_DEFINITIONS, &head, sizeof head, payload, size);
}

void gp_tracer_notice(const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    gp_tracer_define(GP_DEFINE_NOTICE, 0, text, strlen(text));
}

uint32_t gp_tracer_thread(void)
{
    static _Thread_local uint32_t thread;
    if (!thread)
        thread = (uint32_t)syscall(SYS_gettid);
    return thread;
}
