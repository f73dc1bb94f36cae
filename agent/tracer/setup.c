/* A setenv() on another thread may free the environment while it is being read. So the kernel does
 * the reading, through a pipe: a stale pointer then gives an error, and not a fault. */
#include "agent/tracer/setup.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/tracer/tracer.h"

enum {
    PIECE_BYTES = 256, /* it divides a page, so an aligned piece is readable whole or not at all */
    MAX_TRIES = 8,
};

struct snapshot {
    int pipe[2];
    size_t size;
    char text[GP_RING_MAX_TEXT_BYTES];
};

/* It reads past a text's end. In a job that is built with ASan, write() would abort for that. */
static bool peek(const struct snapshot *snapshot, void *out, const void *address, size_t size)
{
    return syscall(SYS_write, snapshot->pipe[1], address, size) == (long)size &&
           read(snapshot->pipe[0], out, size) == (ssize_t)size;
}

/* Cuts the text to fit. */
static bool peek_text(const struct snapshot *snapshot, char *out, size_t size, const char *text)
{
    out[size - 1] = '\0';
    for (size_t at = 0, piece; at < size - 1; at += piece) {
        piece = PIECE_BYTES - (uintptr_t)(text + at) % PIECE_BYTES;
        piece = piece < size - 1 - at ? piece : size - 1 - at;
        if (!peek(snapshot, out + at, text + at, piece))
            return false;
        if (memchr(out + at, '\0', piece))
            break;
    }
    return true;
}

static bool add_if_wanted(struct snapshot *snapshot, const char *variable)
{
    char text[GP_RING_MAX_VARIABLE_BYTES + 2]; /* one more, so that the agent sees the cut */
    if (!peek_text(snapshot, text, sizeof text, variable))
        return false;
    if (!gp_ring_is_recorded(text) && !gp_ring_is_named(text, GP_RING_PLUGIN_VARIABLE))
        return true;
    size_t size = strlen(text) + 1;
    if (size > sizeof snapshot->text - snapshot->size)
        return false;
    memcpy(snapshot->text + snapshot->size, text, size);
    snapshot->size += size;
    return true;
}

static bool take(struct snapshot *snapshot)
{
    char **list = __atomic_load_n(&environ, __ATOMIC_ACQUIRE), *variable = NULL;
    snapshot->size = 0;
    for (char **entry = list; entry; entry++) {
        if (!peek(snapshot, (void *)&variable, (const void *)entry, sizeof variable))
            return false;
        if (!variable)
            break;
        if (!add_if_wanted(snapshot, variable))
            return false;
    }
    return list == __atomic_load_n(&environ, __ATOMIC_ACQUIRE);
}

static bool send_snapshot(struct snapshot *snapshot)
{
    if (pipe2(snapshot->pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    bool taken = false;
    for (int tries = 0; !taken && tries < MAX_TRIES; tries++)
        taken = take(snapshot);
    close(snapshot->pipe[0]);
    close(snapshot->pipe[1]);
    return taken && gp_tracer_define(GP_DEFINE_VARIABLES, 0, snapshot->text, snapshot->size);
}

void gp_setup_send_variables(void)
{
    if (!gp_tracer_active())
        return;
    int saved = errno;
    struct snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot || !send_snapshot(snapshot))
        GP_NOTICE_ONCE("the run's set-up may lack NCCL_* variables: they are over 64 KiB in all, "
                       "or could not be read");
    free(snapshot);
    errno = saved;
}

void gp_setup_send_version(enum gp_component component, int64_t number, const char *text)
{
    struct gp_ring_version version = {.number = number};
    if (text)
        memcpy(version.text, text, strnlen(text, sizeof version.text));
    gp_tracer_define(GP_DEFINE_VERSION, component, &version, sizeof version);
}

/* A process may hold several NCCLs, and one that is linked statically may export nothing. Another's
 * version would be wrong, so the function must be in the same file as the caller. */
static bool send_nccl_version(void *scope, const Dl_info *caller)
{
    void *function = dlsym(scope, "ncclGetVersion");
    Dl_info owner;
    int number = 0;
    if (!function || !dladdr(function, &owner) || owner.dli_fbase != caller->dli_fbase ||
        ((int (*)(int *))function)(&number) != 0)
        return false;
    gp_setup_send_version(GP_COMPONENT_NCCL, number, NULL);
    return true;
}

void gp_setup_send_nccl(const void *address)
{
    Dl_info caller;
    gp_setup_send_variables();
    if (!gp_tracer_active() || !dladdr(address, &caller))
        return;
    if (!send_nccl_version(RTLD_DEFAULT, &caller)) { /* it may have been loaded with RTLD_LOCAL */
        void *library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            send_nccl_version(library, &caller);
            dlclose(library);
        }
    }
    dlerror(); /* the job must not find our failures there */
}
