/* Gives each communicator a hash on which its members agree without talking: that of its world
 * ranks, and of how many communicators with those ranks came before it. */
#include <pthread.h>

#include "agent/tracer/lookup.h"
#include "agent/tracer/mpi/wrappers.h"
#include "proto/hash.h"

/* Members make a communicator in the same order, but need not first use it in the same order. One
 * whose making we did not see is counted apart, so that it cannot disturb the others. */
enum origin {
    SEEN_MADE,
    FIRST_USED,
};

static int attribute_key;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gp_lookup earlier = {.value_bytes = sizeof(uint64_t)};
static struct gp_lookup promised = {.value_bytes = sizeof(uint64_t)}; /* hashes, by handle */

static uint64_t hash_members(MPI_Comm handle, int size)
{
    enum {
        CHUNK = 256
    };
    MPI_Group group, world;
    uint64_t hash = 0;
    gp_mpi.Comm_group(handle, &group);
    gp_mpi.Comm_group(gp_mpi.world, &world);
    for (int first = 0; first < size; first += CHUNK) {
        int ranks[CHUNK], world_ranks[CHUNK], count = size - first < CHUNK ? size - first : CHUNK;
        for (int i = 0; i < count; i++)
            ranks[i] = world_ranks[i] = first + i;
        if (group != world) /* translation takes time quadratic in the ranks */
            gp_mpi.Group_translate_ranks(group, count, ranks, world, world_ranks);
        hash = gp_hash_bytes(hash, world_ranks, (size_t)count * sizeof *world_ranks);
    }
    gp_mpi.Group_free(&group);
    gp_mpi.Group_free(&world);
    return hash;
}

static struct gp_mpi_communicator *find(MPI_Comm handle)
{
    void *value = NULL;
    int found = 0;
    gp_mpi.Comm_get_attr(handle, attribute_key, &value, &found);
    return found ? value : NULL;
}

/* The hash of the next communicator with these members; 0 if there is no room to count it. */
static uint64_t next_hash(MPI_Comm members, enum origin origin)
{
    int size;
    gp_mpi.Comm_size(members, &size);
    uint64_t key = gp_hash_add(hash_members(members, size), origin);
    uint64_t *count = gp_lookup_get(&earlier, key);
    return count ? gp_hash_add(key, (*count)++) : 0;
}

static uint64_t hash_of(MPI_Comm handle, enum origin origin)
{
    uint64_t *promise = gp_lookup_find(&promised, (uintptr_t)handle);
    uint64_t hash = promise && origin == FIRST_USED ? *promise : next_hash(handle, origin);
    if (promise) /* kept, or left by a communicator that was freed unused */
        gp_lookup_remove(&promised, promise);
    return hash;
}

static struct gp_mpi_communicator *add(MPI_Comm handle, enum origin origin)
{
    int size, rank;
    gp_mpi.Comm_size(handle, &size);
    gp_mpi.Comm_rank(handle, &rank);
    uint64_t hash = hash_of(handle, origin);
    struct gp_mpi_communicator *communicator = hash ? calloc(1, sizeof *communicator) : NULL;
    if (!communicator)
        return NULL;
    communicator->common.definition = (struct gp_ring_communicator){
        .hash = hash,
        .library = GP_LIBRARY_MPI,
        .size = (uint32_t)size,
        .rank = (uint32_t)rank,
    };
    if (handle == gp_mpi.world)
        stpcpy(communicator->common.definition.name, "world");
    gp_tracer_open(&communicator->common);
    gp_mpi.Comm_set_attr(handle, attribute_key, communicator);
    return communicator;
}

static struct gp_mpi_communicator *find_or_add(MPI_Comm handle, enum origin origin)
{
    struct gp_mpi_communicator *communicator = find(handle);
    int inter = 0;
    if (communicator || gp_mpi.Comm_test_inter(handle, &inter) != MPI_SUCCESS || inter)
        return communicator;
    pthread_mutex_lock(&lock);
    communicator = find(handle);
    if (!communicator)
        communicator = add(handle, origin);
    pthread_mutex_unlock(&lock);
    return communicator;
}

struct gp_mpi_communicator *gp_mpi_communicator(MPI_Comm handle)
{
    return find_or_add(handle, FIRST_USED);
}

static int on_copy(MPI_Comm handle, int key, void *state, void *value, void *copy, int *copied)
{
    (void)handle, (void)key, (void)state, (void)value, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

static int on_free(MPI_Comm handle, int key, void *value, void *state)
{
    (void)handle, (void)key, (void)state;
    free(value);
    return MPI_SUCCESS;
}

bool gp_mpi_communicators_start(void)
{
    return gp_mpi.Comm_create_keyval(on_copy, on_free, &attribute_key, NULL) == MPI_SUCCESS &&
           find_or_add(gp_mpi.world, SEEN_MADE);
}

#define MAKER(function, parameters, arguments)                                                     \
    GP_EXPORT int function(GP_MPI_LIST parameters, MPI_Comm *made)                                 \
    {                                                                                              \
        GP_MPI_SITE(function);                                                                     \
        struct gp_call call = gp_mpi_start(&site);                                                 \
        int result = next(GP_MPI_LIST arguments, made);                                            \
        if (gp_mpi_stop(&call, result)) {                                                          \
            gp_mpi_record(&call, GP_ROLE_BLOCKING);                                                \
            if (*made != gp_mpi.null_communicator)                                                 \
                find_or_add(*made, SEEN_MADE);                                                     \
        }                                                                                          \
        return result;                                                                             \
    }

MAKER(MPI_Comm_dup, (MPI_Comm comm), (comm))
MAKER(MPI_Comm_dup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info))
MAKER(MPI_Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group))
MAKER(MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag), (comm, group, tag))
MAKER(MPI_Comm_split, (MPI_Comm comm, int color, int key), (comm, color, key))
MAKER(MPI_Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info),
      (comm, type, key, info))
MAKER(MPI_Cart_create, (MPI_Comm comm, int n, const int sizes[], const int periods[], int reorder),
      (comm, n, sizes, periods, reorder))
MAKER(MPI_Cart_sub, (MPI_Comm comm, const int kept[]), (comm, kept))
MAKER(MPI_Intercomm_merge, (MPI_Comm comm, int high), (comm, high))
MAKER(MPI_Graph_create, (MPI_Comm comm, int n, const int index[], const int edges[], int reorder),
      (comm, n, index, edges, reorder))
MAKER(MPI_Dist_graph_create,
      (MPI_Comm comm, int n, const int sources[], const int degrees[], const int targets[],
       const int weights[], MPI_Info info, int reorder),
      (comm, n, sources, degrees, targets, weights, info, reorder))
MAKER(MPI_Dist_graph_create_adjacent,
      (MPI_Comm comm, int in, const int sources[], const int in_weights[], int out,
       const int targets[], const int out_weights[], MPI_Info info, int reorder),
      (comm, in, sources, in_weights, out, targets, out_weights, info, reorder))

/* The copy may not be touched until the request is done, so its hash is kept for its first use. */
static void promise_hash(MPI_Comm original, MPI_Comm copy)
{
    pthread_mutex_lock(&lock);
    uint64_t *promise = gp_lookup_get(&promised, (uintptr_t)copy);
    if (promise)
        *promise = next_hash(original, SEEN_MADE);
    pthread_mutex_unlock(&lock);
}

GP_EXPORT int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *made, MPI_Request *request)
{
    GP_MPI_SITE(MPI_Comm_idup);
    struct gp_call call = gp_mpi_start(&site);
    int result = next(comm, made, request);
    if (gp_mpi_stop(&call, result)) {
        if (gp_mpi_communicator(comm))
            promise_hash(comm, *made);
        gp_mpi_post(&call, *request);
    }
    return result;
}
