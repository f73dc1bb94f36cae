/* Follows each non-blocking operation from its post to the call that sees it complete. */
#include <pthread.h>

#include "agent/tracer/lookup.h"
#include "agent/tracer/mpi/wrappers.h"
#include "proto/terms.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct request {
    struct gp_call call;
    struct gp_note *note; /* of a collective */
};
static struct gp_lookup pending = {.value_bytes = sizeof(struct request)};

static bool is_collective(const struct gp_call *call)
{
    return call->op && !gp_op_is_message(call->op);
}

/* Records an operation whose end no call will report. What a receive got is then unknown. */
static void record_unseen(struct gp_call *operation)
{
    if (operation->op == GP_OP_RECV) {
        operation->flags |= GP_CALL_UNORDERED;
        if (operation->peer == MPI_ANY_SOURCE || operation->tag == MPI_ANY_TAG)
            gp_tracer_lose_order(operation->communicator);
    }
    gp_mpi_record(operation, GP_ROLE_REQUEST);
}

void gp_mpi_post(struct gp_call *call, MPI_Request request)
{
    gp_mpi_record(&(struct gp_call){.start_ns = call->start_ns,
                                    .end_ns = call->end_ns,
                                    .name = call->name,
                                    .thread = call->thread},
                  GP_ROLE_POST);
    if (request == gp_mpi.finished_request) {
        record_unseen(call);
        return;
    }
    struct gp_call displaced = {0};
    pthread_mutex_lock(&lock);
    struct request *slot = gp_lookup_get(&pending, (uintptr_t)request);
    if (slot) {
        displaced = slot->call;
        if (is_collective(&displaced))
            gp_tracer_unpin(slot->note);
        *slot = (struct request){*call,
                                 is_collective(call) ? gp_tracer_pin(call, GP_ROLE_REQUEST) : NULL};
    }
    pthread_mutex_unlock(&lock);
    if (!slot)
        gp_tracer_drop(GP_LANE_CALLS, 1);
    if (displaced.start_ns) { /* another thread has just completed it, and MPI reused the handle */
        displaced.end_ns = call->end_ns;
        record_unseen(&displaced);
    }
}

/* An operation posted after `call` began is another thread's, on a reused handle. */
static bool take(MPI_Request request, const struct gp_call *call, struct gp_call *operation)
{
    pthread_mutex_lock(&lock);
    struct request *slot = gp_lookup_find(&pending, (uintptr_t)request);
    bool found = slot && slot->call.end_ns <= call->start_ns;
    if (found) {
        *operation = slot->call;
        if (is_collective(operation))
            gp_tracer_unpin(slot->note);
        operation->end_ns = call->end_ns;
        gp_lookup_remove(&pending, slot);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

enum {
    ON_STACK = 64
};

/* One call that may complete requests. MPI overwrites their handles, so it keeps copies. */
struct completion {
    struct gp_call call;
    MPI_Request *requests;
    MPI_Status *statuses; /* to pass to MPI */
    void *heap;
    MPI_Request stack_requests[ON_STACK];
    MPI_Status stack_statuses[ON_STACK];
};

static void begin(struct completion *c, struct gp_mpi_site *site, int count,
                  const MPI_Request requests[], MPI_Status statuses[])
{
    c->call.start_ns = 0;
    c->heap = NULL;
    c->statuses = statuses;
    if (!gp_mpi_tracing() || count <= 0 || !requests)
        return;
    MPI_Status *own = c->stack_statuses;
    c->requests = c->stack_requests;
    if (count > ON_STACK) {
        c->heap = malloc((size_t)count * (sizeof(MPI_Request) + sizeof(MPI_Status)));
        if (!c->heap)
            return;
        c->requests = c->heap;
        own = (MPI_Status *)(c->requests + count);
    }
    memcpy(c->requests, requests, (size_t)count * sizeof(MPI_Request));
    if (statuses == MPI_STATUSES_IGNORE)
        c->statuses = own;
    c->call = gp_mpi_start_unshown(site);
    gp_mpi_show(&c->call, GP_ROLE_WAIT);
}

/* Records the call and the `done` requests that it completed: the first ones, unless `indices`
 * says which. */
static void record(struct completion *c, int done, const int indices[])
{
    for (int i = 0; i < done; i++) {
        struct gp_call operation;
        if (take(c->requests[indices ? indices[i] : i], &c->call, &operation)) {
            gp_mpi_received(&operation, &c->statuses[i]);
            gp_mpi_record(&operation, GP_ROLE_REQUEST);
        }
    }
    if (done > 0)
        gp_mpi_record(&c->call, GP_ROLE_WAIT);
    else
        gp_mpi_record_poll(&c->call);
}

/* The last parameter of each is its status or statuses. MPI_UNDEFINED is negative. */
#define COMPLETER(function, parameters, arguments, count, done, indices)                           \
    GP_EXPORT int function(GP_MPI_LIST parameters, MPI_Status *statuses)                           \
    {                                                                                              \
        GP_MPI_SITE(function);                                                                     \
        struct completion c;                                                                       \
        begin(&c, &site, count, requests, statuses);                                               \
        int result = next(GP_MPI_LIST arguments, c.statuses);                                      \
        if (gp_mpi_stop(&c.call, result))                                                          \
            record(&c, done, indices);                                                             \
        free(c.heap);                                                                              \
        return result;                                                                             \
    }

COMPLETER(MPI_Wait, (MPI_Request * requests), (requests), 1, 1, NULL)
COMPLETER(MPI_Test, (MPI_Request * requests, int *flag), (requests, flag), 1, *flag != 0, NULL)
COMPLETER(MPI_Waitall, (int n, MPI_Request *requests), (n, requests), n, n, NULL)
COMPLETER(MPI_Testall, (int n, MPI_Request *requests, int *flag), (n, requests, flag), n,
          *flag ? n : 0, NULL)
COMPLETER(MPI_Waitany, (int n, MPI_Request *requests, int *index), (n, requests, index), n,
          *index >= 0, index)
COMPLETER(MPI_Testany, (int n, MPI_Request *requests, int *index, int *flag),
          (n, requests, index, flag), n, *flag &&*index >= 0, index)
COMPLETER(MPI_Waitsome, (int n, MPI_Request *requests, int *done, int *indices),
          (n, requests, done, indices), n, *done, indices)
COMPLETER(MPI_Testsome, (int n, MPI_Request *requests, int *done, int *indices),
          (n, requests, done, indices), n, *done, indices)

/* Ends an operation that the program has given up on. A cancelled message used a number that its
 * partner may never use. */
static int abandon(struct gp_mpi_site *site, int (*next)(MPI_Request *), MPI_Request *request,
                   bool cancelled)
{
    struct gp_call call = gp_mpi_start(site), operation;
    MPI_Request handle = call.start_ns && request ? *request : NULL;
    int result = next(request);
    if (gp_mpi_stop(&call, result) && take(handle, &call, &operation)) {
        if (cancelled) {
            gp_tracer_lose_order(operation.communicator);
            operation.flags |= GP_CALL_UNORDERED;
        }
        record_unseen(&operation);
    }
    return result;
}

GP_EXPORT int MPI_Request_free(MPI_Request *request)
{
    GP_MPI_SITE(MPI_Request_free);
    return abandon(&site, next, request, false);
}

GP_EXPORT int MPI_Cancel(MPI_Request *request)
{
    GP_MPI_SITE(MPI_Cancel);
    return abandon(&site, next, request, true);
}
