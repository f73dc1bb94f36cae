#include "aggregator/import/describe.h"

#include <ctype.h>
#include <string.h>

#include "proto/hash.h"
#include "proto/terms.h"

#define MAX_BYTES (INT64_C(1) << 47)

enum {
    MAX_GROUP_NAME_BYTES = 256,
};

void gp_describe_copy(const char *name, struct gp_trace_shape *shape)
{
    static const struct {
        const char *part;
        enum gp_link link;
    } links[] = {
        {"HtoD", GP_LINK_HOST_TO_DEVICE},
        {"HtoA", GP_LINK_HOST_TO_DEVICE},
        {"DtoH", GP_LINK_DEVICE_TO_HOST},
        {"AtoH", GP_LINK_DEVICE_TO_HOST},
        {"DtoD", GP_LINK_IN_DEVICE},
        {"AtoD", GP_LINK_IN_DEVICE},
        {"DtoA", GP_LINK_IN_DEVICE},
        {"AtoA", GP_LINK_IN_DEVICE},
        {"PtoP", GP_LINK_PEER},
        {"HtoH", GP_LINK_IN_HOST},
        {"HostToDevice", GP_LINK_HOST_TO_DEVICE},
        {"DeviceToHost", GP_LINK_DEVICE_TO_HOST},
        {"DeviceToDevice", GP_LINK_IN_DEVICE},
    };
    for (size_t i = 0; i < GP_COUNT(links) && !shape->shape.link; i++)
        if (strstr(name, links[i].part))
            shape->shape.link = links[i].link;
    shape->shape.pageable = strstr(name, "Pageable") != NULL;
    if (!shape->shape.pageable && !strstr(name, "Pinned") && shape->shape.link != GP_LINK_IN_DEVICE)
        shape->unknowns |= GP_UNKNOWN_PINNING;
}

/* Of "_allgather_base", "nccl:all_reduce" or "ncclKernel_AllReduce_RING_LL". The first that fits
 * counts. A kernel of sends and receives does not tell what they add up to. */
static enum gp_op op_in(const char *name)
{
    static const struct {
        const char *part;
        enum gp_op op;
    } ops[] = {
        {"barrier", GP_OP_BARRIER},     {"allreduce", GP_OP_ALLREDUCE},
        {"allgather", GP_OP_ALLGATHER}, {"reducescatter", GP_OP_REDUCESCATTER},
        {"alltoall", GP_OP_ALLTOALL},   {"broadcast", GP_OP_BROADCAST},
        {"sendrecv", GP_OP_NONE},       {"onerankreduce", GP_OP_NONE},
        {"send", GP_OP_SEND},           {"recv", GP_OP_RECV},
        {"gather", GP_OP_GATHER},       {"scatter", GP_OP_SCATTER},
        {"reduce", GP_OP_REDUCE},
    };
    char letters[64] = "";
    for (size_t size = 0; *name && *name != '(' && size < sizeof letters - 1; name++)
        if (isalpha((unsigned char)*name))
            letters[size++] = (char)tolower((unsigned char)*name);
    for (size_t i = 0; i < GP_COUNT(ops); i++)
        if (strstr(letters, ops[i].part))
            return ops[i].op;
    return GP_OP_NONE;
}

struct type {
    const char *scalar, *native; /* as "dtype" and "Input type" spell it */
    const char *name;
    int64_t bytes;
};

static const struct type *find_type(const char *text, size_t size)
{
    static const struct type types[] = {
        {"Float", "float", "float32", 4},
        {"BFloat16", "c10::BFloat16", "bfloat16", 2},
        {"Half", "c10::Half", "float16", 2},
        {"Double", "double", "float64", 8},
        {"Long", "long int", "int64", 8},
        {"Long", "long", "int64", 8},
        {"Int", "int", "int32", 4},
        {"Short", "short int", "int16", 2},
        {"Short", "short", "int16", 2},
        {"Char", "signed char", "int8", 1},
        {"Byte", "unsigned char", "uint8", 1},
        {"Bool", "bool", "bool", 1},
        {"UInt32", "unsigned int", "uint32", 4},
        {"UInt64", "long unsigned int", "uint64", 8},
        {"Float8_e4m3fn", "c10::Float8_e4m3fn", "float8e4m3", 1},
        {"Float8_e4m3fnuz", "c10::Float8_e4m3fnuz", "float8e4m3", 1},
        {"Float8_e5m2", "c10::Float8_e5m2", "float8e5m2", 1},
        {"Float8_e5m2fnuz", "c10::Float8_e5m2fnuz", "float8e5m2", 1},
        {"ComplexFloat", "c10::complex<float>", "complex64", 8},
        {"ComplexDouble", "c10::complex<double>", "complex128", 16},
    };
    for (const struct type *type = types; type < types + GP_COUNT(types); type++)
        if ((strlen(type->scalar) == size && memcmp(type->scalar, text, size) == 0) ||
            (strlen(type->native) == size && memcmp(type->native, text, size) == 0))
            return type;
    return NULL;
}

static struct gp_trace_operation blank(enum gp_op op)
{
    return (struct gp_trace_operation){.call = {.op = op, .peer = -1, .flags = GP_CALL_UNSIZED}};
}

static void set_size(struct gp_trace_file *file, struct gp_call *call, const struct type *type,
                     int64_t elements)
{
    if (!type || elements < 0 || elements > MAX_BYTES / type->bytes)
        return;
    call->flags &= ~GP_CALL_UNSIZED;
    call->bytes = elements * type->bytes;
    call->type = gp_trace_file_name(file, type->name, strlen(type->name));
}

/* Groups that were split from one may share a name, and older traces give only their ranks. */
static void set_group(struct gp_trace_file *file, const struct gp_fields *event,
                      struct gp_trace_operation *operation)
{
    const char *ranks = gp_fields_borrow(event, GP_FIELD_GROUP_RANKS);
    const char *name = gp_fields_borrow(event, GP_FIELD_GROUP_NAME);
    const char *about = gp_fields_borrow(event, GP_FIELD_GROUP_ABOUT);
    int64_t size = gp_fields_integer(event, GP_FIELD_GROUP_SIZE, 0);
    if (size < 1 || size > GP_MAX_RANKS)
        return;
    operation->group = gp_hash_text(gp_hash_text((uint64_t)size, name), ranks) | 1;
    operation->group_size = size;
    if (!*about || strcmp(about, "undefined") == 0)
        about = name;
    operation->group_name = gp_trace_file_name(file, about, strnlen(about, MAX_GROUP_NAME_BYTES));
}

static struct gp_trace_operation from_arguments(struct gp_trace_file *file,
                                                const struct gp_fields *event)
{
    struct gp_trace_operation operation =
        blank(op_in(gp_fields_borrow(event, GP_FIELD_COLLECTIVE)));
    int64_t in = gp_fields_integer(event, GP_FIELD_IN_ELEMENTS, -1);
    int64_t out = gp_fields_integer(event, GP_FIELD_OUT_ELEMENTS, -1);
    const struct type *type =
        find_type(gp_fields_borrow(event, GP_FIELD_TYPE), gp_fields_measure(event, GP_FIELD_TYPE));
    if (operation.call.op)
        set_size(file, &operation.call, type, GP_MAX(in, out));
    operation.call.peer = gp_fields_integer(event, GP_FIELD_PEER, -1);
    set_group(file, event, &operation);
    return operation;
}

/* The elements of the one tensor in "[[8, 1024]]"; -1 if there is anything else. */
static int64_t count_elements(const char *dims)
{
    int64_t elements = 1;
    if (strncmp(dims, "[[", 2) != 0 || strchr(dims + 2, '[') || strchr(dims, '-'))
        return -1;
    for (int64_t length; gp_fields_next_number(&dims, &length);)
        if (__builtin_mul_overflow(elements, length, &elements))
            return -1;
    return elements;
}

/* An annotation has the input alone. That of a scatter is not the same on all ranks. */
static struct gp_trace_operation from_annotation(struct gp_trace_file *file,
                                                 const struct gp_fields *event)
{
    struct gp_trace_operation operation = blank(op_in(gp_fields_borrow(event, GP_FIELD_NAME)));
    struct gp_call *call = &operation.call;
    const char *types = gp_fields_borrow(event, GP_FIELD_INPUT_TYPES);
    types += *types == '[';
    if (call->op && call->op != GP_OP_SCATTER)
        set_size(file, call, find_type(types, strcspn(types, "]")),
                 count_elements(gp_fields_borrow(event, GP_FIELD_INPUT_DIMS)));
    if (call->op == GP_OP_ALLGATHER || call->op == GP_OP_GATHER)
        call->flags |= GP_CALL_SHARE;
    return operation;
}

bool gp_describe_kernel(struct gp_trace_file *file, const struct gp_fields *event,
                        struct gp_trace_operation *operation)
{
    const char *name = gp_fields_borrow(event, GP_FIELD_NAME);
    bool named = gp_kernel_communicates(name);
    if (!named && !gp_fields_measure(event, GP_FIELD_COLLECTIVE))
        return false;
    *operation = from_arguments(file, event);
    if (gp_fields_measure(event, GP_FIELD_MATCH_KEY))
        operation->key = gp_hash_text(0, gp_fields_borrow(event, GP_FIELD_MATCH_KEY));
    operation->kernel_op = named ? op_in(name) : GP_OP_NONE;
    return true;
}

bool gp_describe_request(struct gp_trace_file *file, const struct gp_fields *event,
                         struct gp_trace_operation *operation)
{
    if (gp_fields_measure(event, GP_FIELD_COLLECTIVE))
        *operation = from_arguments(file, event);
    else if (strncmp(gp_fields_borrow(event, GP_FIELD_NAME), "nccl:", strlen("nccl:")) == 0)
        *operation = from_annotation(file, event);
    else
        return false;
    return true;
}

void gp_describe_further(struct gp_trace_operation *into, const struct gp_trace_operation *more)
{
    struct gp_call *call = &into->call;
    if (!call->op)
        call->op = more->call.op;
    if (call->flags & GP_CALL_UNSIZED && call->op == more->call.op) {
        call->flags = more->call.flags;
        call->bytes = more->call.bytes;
        call->type = more->call.type;
    }
    if (call->peer < 0)
        call->peer = more->call.peer;
    if (!into->group) {
        into->group = more->group;
        into->group_size = more->group_size;
        into->group_name = more->group_name;
    }
}
