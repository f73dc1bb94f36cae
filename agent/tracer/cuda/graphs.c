/* A captured NCCL kernel is a node of a graph. Instantiating the graph clones its nodes, and the
 * records of a replay carry the clones' ids. */
#include <pthread.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "agent/tracer/lookup.h"
#include "agent/tracer/nccl/plans.h"

struct node {
    uint64_t id;
    struct gp_plan *capture;
};

/* The NCCL kernels of an executable graph, in the order of their capture. */
struct instance {
    struct node *nodes;
    size_t count, capacity;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gp_lookup captures = {.value_bytes = sizeof(struct gp_plan *)}; /* by node */
static struct gp_lookup instances = {.value_bytes = sizeof(struct instance)};

static _Thread_local struct instance building;
static _Thread_local bool is_building;

static void run_out_of_memory(void)
{
    gp_plans_lose_track("there was no memory to follow a CUDA graph");
}

void gp_graphs_capture(uint64_t node, struct gp_plan *capture)
{
    pthread_mutex_lock(&lock);
    struct gp_plan **entry = capture ? gp_lookup_get(&captures, node) : NULL;
    if (entry) {
        gp_plan_release(*entry);
        *entry = capture;
    }
    pthread_mutex_unlock(&lock);
    if (!entry) {
        gp_plan_release(capture);
        run_out_of_memory();
    }
}

static void add_to_instance(struct node node)
{
    if (building.count == building.capacity) {
        size_t capacity = 2 * building.capacity + 8;
        struct node *nodes = realloc(building.nodes, capacity * sizeof *nodes);
        if (!nodes) {
            gp_plan_release(node.capture);
            run_out_of_memory();
            return;
        }
        building.nodes = nodes;
        building.capacity = capacity;
    }
    size_t at = building.count++;
    for (; at && gp_plan_precedes(node.capture, building.nodes[at - 1].capture); at--)
        building.nodes[at] = building.nodes[at - 1];
    building.nodes[at] = node;
}

void gp_graphs_clone_node(uint64_t original, uint64_t clone)
{
    pthread_mutex_lock(&lock);
    struct gp_plan **entry = gp_lookup_find(&captures, original);
    struct gp_plan *capture = entry ? gp_plan_retain(*entry) : NULL;
    pthread_mutex_unlock(&lock);
    if (capture && is_building)
        add_to_instance((struct node){clone, capture});
    else if (capture)
        gp_graphs_capture(clone, capture);
}

void gp_graphs_destroy_node(uint64_t node)
{
    pthread_mutex_lock(&lock);
    struct gp_plan **entry = gp_lookup_find(&captures, node);
    if (entry) {
        gp_plan_release(*entry);
        gp_lookup_remove(&captures, entry);
    }
    pthread_mutex_unlock(&lock);
}

static void empty(struct instance *instance)
{
    for (size_t i = 0; i < instance->count; i++)
        gp_plan_release(instance->nodes[i].capture);
    free(instance->nodes);
    *instance = (struct instance){0};
}

void gp_graphs_begin_instance(void)
{
    is_building = true;
}

void gp_graphs_end_instance(CUgraphExec handle)
{
    is_building = false;
    if (handle && building.count) {
        pthread_mutex_lock(&lock);
        struct instance *instance = gp_lookup_get(&instances, (uintptr_t)handle);
        if (instance) {
            empty(instance);
            *instance = building;
            building = (struct instance){0};
        }
        pthread_mutex_unlock(&lock);
        if (!instance)
            run_out_of_memory();
    }
    empty(&building);
}

bool gp_graphs_forget_instance(CUgraphExec handle)
{
    pthread_mutex_lock(&lock);
    struct instance *instance = gp_lookup_find(&instances, (uintptr_t)handle);
    if (instance) {
        empty(instance);
        gp_lookup_remove(&instances, instance);
    }
    pthread_mutex_unlock(&lock);
    return instance != NULL;
}

void gp_graphs_launch(CUgraphExec handle, uint32_t correlation)
{
    pthread_mutex_lock(&lock);
    const struct instance *instance = gp_lookup_find(&instances, (uintptr_t)handle);
    for (size_t i = 0; instance && i < instance->count; i++)
        gp_plans_replay(instance->nodes[i].capture,
                        gp_launch_id(correlation, instance->nodes[i].id));
    pthread_mutex_unlock(&lock);
}
