#include "aggregator/output/kineto.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "aggregator/output/facts.h"
#include "proto/terms.h"

enum {
    RANKS_LISTED = 30 /* on a kernel; the header lists them all */
};

/* For pinned, pageable and unknown host memory. Which end of a copy inside the host is which is not
 * known. */
static const char *const copies[GP_LINK_COUNT][3] = {
    [GP_LINK_UNKNOWN] = {"Memcpy Unknown"},
    [GP_LINK_HOST_TO_DEVICE] = {"Memcpy HtoD (Pinned -> Device)",
                                "Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Host -> Device)"},
    [GP_LINK_DEVICE_TO_HOST] = {"Memcpy DtoH (Device -> Pinned)",
                                "Memcpy DtoH (Device -> Pageable)", "Memcpy DtoH (Device -> Host)"},
    [GP_LINK_IN_DEVICE] = {"Memcpy DtoD (Device -> Device)"},
    [GP_LINK_PEER] = {"Memcpy PtoP (Device -> Device)"},
    [GP_LINK_IN_HOST] = {"Memcpy HtoH (Pinned -> Pinned)", "Memcpy HtoH (Pageable -> Pageable)",
                         "Memcpy HtoH (Host -> Host)"},
};

/* The first serves for all others. */
static const struct type {
    const char *ours, *theirs;
    int64_t bytes;
} types[] = {
    {"uint8", "Byte", 1},
    {"int8", "Char", 1},
    {"int32", "Int", 4},
    {"uint32", "UInt32", 4},
    {"int64", "Long", 8},
    {"uint64", "UInt64", 8},
    {"float16", "Half", 2},
    {"bfloat16", "BFloat16", 2},
    {"float32", "Float", 4},
    {"float64", "Double", 8},
    {"float8e4m3", "Float8_e4m3fn", 1},
    {"float8e5m2", "Float8_e5m2", 1},
};

static const struct {
    const char *name;         /* NULL where it is gpuprof's */
    bool share_in, share_out; /* this buffer holds one member's part */
} collectives[GP_OP_COUNT] = {
    [GP_OP_ALLGATHER] = {"all_gather", .share_in = true},
    [GP_OP_REDUCESCATTER] = {"reduce_scatter", .share_out = true},
    [GP_OP_ALLTOALL] = {.name = "all_to_all"},
    [GP_OP_GATHER] = {.share_in = true},
    [GP_OP_SCATTER] = {.share_out = true},
};

struct gp_kineto_work gp_kineto_work(const struct gp_known_shape *known)
{
    const struct gp_shape *shape = &known->shape;
    if (shape->kind == GP_WORK_KERNEL)
        return (struct gp_kineto_work){"kernel", known->name, "cudaLaunchKernel"};
    if (shape->kind == GP_WORK_MEMSET)
        return (struct gp_kineto_work){"gpu_memset", "Memset (Device)", "cudaMemsetAsync"};
    size_t memory = known->unknowns & GP_UNKNOWN_PINNING ? 2 : shape->pageable;
    const char *name = copies[shape->link][memory];
    return (struct gp_kineto_work){"gpu_memcpy", name ? name : copies[shape->link][0],
                                   "cudaMemcpyAsync"};
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

const char *gp_kineto_borrow_range_category(const struct gp_label *label, const char *name)
{
    bool annotates = label->owner == GP_LABEL_PROGRAM || strchr(name, '#') ||
                     starts_with(name, "nccl:") || strstr(name, "DataParallel.");
    return annotates ? "user_annotation" : "cpu_op";
}

static void flip_case(char *letter)
{
    int c = (unsigned char)*letter;
    *letter = (char)(isupper(c) ? tolower(c) : toupper(c));
}

static void flip_each(char *name, const char *word)
{
    for (char *found = name; (found = strstr(found, word));)
        flip_case(found);
}

static char *keep_if_changed(char *respelt, const char *name)
{
    if (strcmp(respelt, name) != 0)
        return respelt;
    free(respelt);
    return NULL;
}

char *gp_kineto_respell_kernel(const char *name, enum gp_activity activity)
{
    bool looks_nccl = starts_with(name, "nccl") && strstr(name, "Kernel");
    bool communicates = activity == GP_COMMUNICATION;
    char *respelt = gp_format("%s%s", communicates && !looks_nccl ? "ncclKernel: " : "", name);
    flip_each(respelt, GP_KINETO_STEP);
    if (!communicates) {
        flip_each(respelt, "Memcpy");
        flip_each(respelt, "Sync");
        if (starts_with(name, "Memset") || starts_with(name, "dma"))
            flip_case(respelt);
    }
    return keep_if_changed(respelt, name);
}

char *gp_kineto_respell_range(const char *name)
{
    char *respelt = gp_format("%s", name);
    flip_each(respelt, GP_KINETO_STEP);
    return keep_if_changed(respelt, name);
}

static bool has_known_members(const struct gp_communicator *communicator)
{
    return !communicator->ambiguous && communicator->present == communicator->size;
}

static void write_group(struct gp_trace_file *file, const struct gp_communicator *communicator)
{
    gp_trace_begin_object(file, NULL);
    gp_trace_text(file, "pg_name", communicator->label);
    gp_trace_text(file, "pg_desc", communicator->name);
    if (!communicator->unsized)
        gp_trace_integer(file, "pg_size", communicator->size);
    if (has_known_members(communicator)) {
        gp_trace_begin_list(file, "ranks");
        for (uint32_t i = 0; i < communicator->size; i++)
            gp_trace_integer(file, NULL, communicator->members[i]->rank);
        gp_trace_end_list(file);
    }
    gp_trace_end_object(file);
}

static void write_distribution(struct gp_trace_file *file, const struct gp_run *run,
                               const struct gp_source *source)
{
    gp_trace_begin_object(file, "distributedInfo");
    if (source)
        gp_trace_integer(file, "rank", source->rank);
    gp_trace_integer(file, "world_size", run->world_size);
    gp_trace_begin_list(file, "pg_config");
    for (const struct gp_communicator *c = gp_map_first(&run->communicators); c;
         c = gp_map_next(c)) {
        bool shown = !source;
        for (uint32_t i = 0; i < c->size && !shown; i++)
            shown = c->members[i] == source;
        if (shown && c->library == GP_LIBRARY_NCCL)
            write_group(file, c);
    }
    gp_trace_end_list(file);
    gp_trace_end_object(file);
}

static void write_machine(struct gp_trace_file *file, const struct gp_source *source)
{
    gp_trace_text(file, "host_name", source->host);
    gp_trace_begin_list(file, "deviceProperties");
    GP_EACH (device, source->devices) {
        gp_trace_begin_object(file, NULL);
        gp_trace_integer(file, "id", device->index);
        gp_trace_text(file, "name", device->name);
        gp_trace_text(file, "uuid", device->uuid);
        gp_trace_end_object(file);
    }
    gp_trace_end_list(file);
}

void gp_kineto_open(struct gp_trace_file *file, const char *path, const struct gp_export *what,
                    const struct gp_source *source, bool compressed)
{
    gp_trace_open(file, path, compressed);
    gp_trace_begin_object(file, "gpuprof"); /* first, for GP_DESTINATION_SIGNATURE */
    gp_trace_text(file, "version", GP_VERSION);
    gp_trace_flag(file, "simulated", what->run->simulated);
    gp_trace_begin_list(file, "warnings");
    GP_EACH (warning, *what->warnings)
        gp_trace_text(file, NULL, *warning);
    gp_trace_end_list(file);
    gp_trace_end_object(file);
    gp_trace_integer(file, "schemaVersion", 1);
    write_distribution(file, what->run, source);
    if (source)
        write_machine(file, source);
    gp_trace_text(file, "displayTimeUnit", "ms");
    gp_trace_end_header(file);
}

static void describe_size(struct gp_trace_file *file, const struct gp_carried *carried)
{
    const struct type *type = types;
    for (size_t i = 0; carried->type && i < GP_COUNT(types); i++)
        if (strcmp(types[i].ours, carried->type) == 0 && carried->bytes % types[i].bytes == 0)
            type = &types[i];
    int64_t count = carried->bytes / type->bytes, share = count / carried->communicator->size;
    gp_trace_integer(file, "In msg nelems", collectives[carried->op].share_in ? share : count);
    gp_trace_integer(file, "Out msg nelems", collectives[carried->op].share_out ? share : count);
    gp_trace_text(file, "dtype", type->theirs);
}

static void describe_members(struct gp_trace_file *file, const struct gp_communicator *c)
{
    char list[RANKS_LISTED * sizeof ", -9223372036854775808" + sizeof "[..., ]"] = "[";
    char *end = list + 1;
    for (uint32_t i = 0; i + 1 < GP_MIN(c->size, RANKS_LISTED); i++)
        end += sprintf(end, "%" PRId64 ", ", c->members[i]->rank);
    sprintf(end, "%s%" PRId64 "]", c->size > RANKS_LISTED ? "..., " : "",
            c->members[c->size - 1]->rank);
    gp_trace_text(file, "Process Group Ranks", list);
}

/* PyTorch gives a peer's world rank. */
static const struct gp_source *find_peer(const struct gp_communicator *communicator,
                                         const struct gp_call *message)
{
    return (uint64_t)message->peer < communicator->size ? communicator->members[message->peer]
                                                        : NULL;
}

/* As text, since a double would round it. Two ends of a message need not fuse it with the same. */
static void describe_key(struct gp_trace_file *file, const struct gp_source *source,
                         const struct gp_event *event)
{
    uint64_t key;
    if ((event->operation_count > 1 && gp_op_is_message(event->operations->op)) ||
        !gp_facts_key(source, event->operations, &key))
        return;
    char *text = gp_format("%" PRIu64, key >> 1);
    gp_trace_text(file, "match_key", text);
    free(text);
}

void gp_kineto_describe_operations(struct gp_trace_file *file, const struct gp_source *source,
                                   const struct gp_event *event)
{
    struct gp_carried carried = gp_facts_carried(source, event);
    const char *name = collectives[carried.op].name;
    gp_trace_text(file, "Collective name", name ? name : gp_ops[carried.op].name);
    if (carried.bytes != GP_BYTES_UNKNOWN)
        describe_size(file, &carried);
    if (!carried.communicator->unsized)
        gp_trace_integer(file, "Group size", carried.communicator->size);
    gp_trace_text(file, "Process Group Name", carried.communicator->label);
    gp_trace_text(file, "Process Group Description", carried.communicator->name);
    if (has_known_members(carried.communicator))
        describe_members(file, carried.communicator);
    describe_key(file, source, event);
    if (event->operation_count > 1)
        gp_trace_integer(file, "operations", (int64_t)event->operation_count);
    else if (gp_op_is_message(carried.op) && find_peer(carried.communicator, event->operations))
        gp_trace_integer(file, carried.op == GP_OP_SEND ? "Dst Rank" : "Src Rank",
                         find_peer(carried.communicator, event->operations)->rank);
}
