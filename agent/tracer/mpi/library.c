/* Finds the job's MPI library, wherever and however it was loaded. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#include "agent/tracer/mpi/wrappers.h"
#include "agent/tracer/setup.h"

struct gp_mpi gp_mpi;

struct object_search {
    size_t skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct object_search *search = data;
    if (search->skip-- > 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

static bool is_ours(const void *symbol)
{
    Dl_info own, other;
    return dladdr(&gp_mpi, &own) && dladdr(symbol, &other) && own.dli_fbase == other.dli_fbase;
}

/* Interpreters load MPI with RTLD_LOCAL, which hides it from RTLD_DEFAULT and RTLD_NEXT. Objects
 * are opened one at a time outside dl_iterate_phdr(), which holds one of the loader's locks. */
static void *find(void *scope, const char *name)
{
    void *symbol = dlsym(scope, name);
    for (size_t index = 0; !symbol; index++) {
        struct object_search search = {.skip = index};
        if (!dl_iterate_phdr(copy_path, &search))
            break;
        void *object = search.path[0] ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        symbol = object ? dlsym(object, name) : NULL;
        if (symbol && is_ours(symbol))
            symbol = NULL;
        if (object && !symbol) /* the one that has it is kept loaded */
            dlclose(object);
    }
    dlerror(); /* the job must not find our failures there */
    return symbol;
}

bool gp_mpi_is_unbacked(const void *address, const char *name)
{
    bool unbacked = address && is_ours(address) && !dlsym(RTLD_NEXT, name);
    dlerror();
    return unbacked;
}

/* A library with weak references to MPI was loaded too late for weak.c to mend them. */
static int no_mpi(void)
{
    if (gp_tracer_attach())
        GP_NOTICE_ONCE("the program has no MPI, but called gpuprof's MPI wrappers, which failed; "
                       "run it as `gpuprof-agent env -u LD_PRELOAD PROGRAM`");
    return MPI_ERR_OTHER;
}

void *gp_mpi_next(struct gp_mpi_site *site)
{
    void *next = atomic_load_explicit(&site->next, memory_order_relaxed);
    if (!next)
        site->next = next = find(RTLD_NEXT, site->name);
    return next ? next : (void *)no_mpi;
}

static void *require(const char *name, bool *found_all)
{
    /* RTLD_DEFAULT first: a C program has its own copy of the library's variables. */
    void *symbol = *found_all ? find(RTLD_DEFAULT, name) : NULL;
    *found_all = symbol != NULL;
    return symbol;
}

/* Every MPI answers this before MPI_Init(). The buffer suits any, whatever our mpi.h says. */
static void send_version(void *library)
{
    int (*get_version)(char *, int *) = dlsym(library, "PMPI_Get_library_version");
    char *text = get_version ? calloc(1 << 16, 1) : NULL;
    if (text && get_version(text, &(int){0}) == MPI_SUCCESS)
        gp_setup_send_version(GP_COMPONENT_MPI, 0, text);
    free(text);
}

/* A process may hold two MPIs, so it is the one that will get the calls that must be Open MPI. */
static bool is_open_mpi(void)
{
    Dl_info owner = {0};
    void *init = find(RTLD_DEFAULT, "PMPI_Init");
    const char *path = init && dladdr(init, &owner) ? owner.dli_fname : NULL;
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    bool is = library && dlsym(library, "ompi_mpi_comm_world");
    if (library) {
        send_version(library);
        dlclose(library);
    }
    dlerror();
    if (!is)
        gp_tracer_notice(
            "MPI calls are not traced: gpuprof's wrappers are built for Open MPI, and "
            "the program's MPI is not Open MPI but %s. GPU work and NCCL are not affected",
            path ? path : "another");
    return is;
}

bool gp_mpi_load(void)
{
    gp_setup_send_variables();
    if (!is_open_mpi())
        return false;
    bool found_all = true;
    gp_mpi.world = require("ompi_mpi_comm_world", &found_all);
    gp_mpi.null_communicator = require("ompi_mpi_comm_null", &found_all);
    gp_mpi.byte = require("ompi_mpi_byte", &found_all);
    gp_mpi.null_type = require("ompi_mpi_datatype_null", &found_all);
    gp_mpi.finished_request = require("ompi_request_empty", &found_all);
#define LOAD(name) gp_mpi.name = require("PMPI_" #name, &found_all);
    GP_MPI_HELPERS(LOAD)
    if (!found_all)
        gp_tracer_notice("MPI calls are not traced: this release of Open MPI is not supported");
    return found_all;
}
