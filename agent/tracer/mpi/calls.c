/* The start and end of MPI tracing, and the timing of each call. */
#include "agent/tracer/mpi/wrappers.h"
#include "proto/clock.h"

#define POLL_GAP_NS GP_US         /* less than this between polls is no compute */
#define POLL_RUN_NS (100 * GP_MS) /* an endless poll must still reach the agent */

static atomic_bool initialised;
static _Thread_local struct gp_call polls;
static _Thread_local struct {
    struct gp_note *note;
    bool pinned;
} inside;

bool gp_mpi_tracing(void)
{
    return initialised && gp_tracer_active();
}

static struct gp_call call_at(struct gp_mpi_site *site)
{
    if (!site->name_id)
        site->name_id = gp_tracer_name(site->name);
    return (struct gp_call){
        .name = site->name_id, .thread = gp_tracer_thread(), .start_ns = gp_clock_now()};
}

static void unpin(void)
{
    if (inside.pinned)
        gp_tracer_unpin(inside.note);
    inside.pinned = false;
}

void gp_mpi_show(const struct gp_call *call, enum gp_role role)
{
    unpin();
    inside.pinned = call->start_ns != 0;
    inside.note = inside.pinned ? gp_tracer_pin(call, role) : NULL;
}

struct gp_call gp_mpi_start_unshown(struct gp_mpi_site *site)
{
    return gp_mpi_tracing() ? call_at(site) : (struct gp_call){0};
}

struct gp_call gp_mpi_start(struct gp_mpi_site *site)
{
    struct gp_call call = gp_mpi_start_unshown(site);
    gp_mpi_show(&call, GP_ROLE_BLOCKING);
    return call;
}

bool gp_mpi_stop(struct gp_call *call, int result)
{
    unpin();
    if (!call->start_ns || result != MPI_SUCCESS)
        return false;
    call->end_ns = gp_clock_now();
    return true;
}

static void flush_polls(void)
{
    if (polls.start_ns)
        gp_tracer_call(&polls);
    polls.start_ns = 0;
}

void gp_mpi_record(struct gp_call *call, enum gp_role role)
{
    flush_polls();
    call->role = role;
    gp_tracer_call(call);
}

void gp_mpi_record_poll(struct gp_call *call)
{
    if (polls.start_ns && polls.name == call->name && call->start_ns - polls.end_ns < POLL_GAP_NS &&
        call->end_ns - polls.start_ns < POLL_RUN_NS) {
        polls.end_ns = call->end_ns;
        return;
    }
    flush_polls();
    polls = *call;
    polls.role = GP_ROLE_WAIT;
}

void gp_mpi_set_size(struct gp_call *call, int64_t count, MPI_Datatype type)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Count bytes = 0;
    /* With no count the type need not be a valid one. The call itself refuses a bad one. */
    if (count <= 0 || !type || type == gp_mpi.null_type)
        return;
    gp_mpi.Type_size_x(type, &bytes);
    gp_mpi.Type_get_name(type, name, &length);
    call->bytes = count * bytes;
    call->type = length ? gp_tracer_name(name) : 0;
}

static struct gp_call before_init(struct gp_mpi_site *site)
{
    bool traced = site->next && gp_tracer_attach() && gp_mpi_load();
    return traced ? call_at(site) : (struct gp_call){0};
}

static int after_init(struct gp_call *call, int result)
{
    if (call->start_ns && result == MPI_SUCCESS && gp_mpi_communicators_start()) {
        gp_mpi_stop(call, result);
        gp_mpi_record(call, GP_ROLE_BEGIN);
        initialised = true;
    }
    return result;
}

GP_EXPORT int MPI_Init(int *argc, char ***argv)
{
    GP_MPI_SITE(MPI_Init);
    struct gp_call call = before_init(&site);
    return after_init(&call, next(argc, argv));
}

GP_EXPORT int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    GP_MPI_SITE(MPI_Init_thread);
    struct gp_call call = before_init(&site);
    return after_init(&call, next(argc, argv, required, provided));
}

GP_EXPORT int MPI_Finalize(void)
{
    GP_MPI_SITE(MPI_Finalize);
    struct gp_call call = gp_mpi_start(&site);
    initialised = false;
    int result = next();
    if (gp_mpi_stop(&call, result))
        gp_mpi_record(&call, GP_ROLE_END);
    return result;
}
