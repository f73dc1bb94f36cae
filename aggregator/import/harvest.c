#include "aggregator/import/harvest.h"

#include <string.h>

#include "aggregator/import/describe.h"
#include "proto/clock.h"
#include "proto/hash.h"
#include "proto/numbered.h"

#define LONGEST_EVENT_NS (24 * 3600 * GP_SECOND)

enum {
    MAX_NAME_KIB = 256,
    MAX_DIMS_BYTES = 1024, /* as for NVTX; an optimizer's operator lists every parameter */
};

enum category {
    KERNEL = GP_WORK_KERNEL,
    COPY = GP_WORK_COPY,
    MEMSET = GP_WORK_MEMSET,
    LAUNCH,
    OPERATOR,
    ANNOTATION,
    OTHER, /* PyTorch's, but not wanted */
    FOREIGN,
};

static enum category category_of(const char *text)
{
    static const struct {
        const char *text;
        enum category category;
    } all[] = {
        {"cpu_op", OPERATOR},     {"python_function", OTHER},
        {"cuda_runtime", LAUNCH}, {"kernel", KERNEL},
        {"gpu_memcpy", COPY},     {"gpu_memset", MEMSET},
        {"cuda_driver", LAUNCH},  {"user_annotation", ANNOTATION},
        {"hip_runtime", LAUNCH},  {"operator", OPERATOR},
        {"runtime", LAUNCH},      {"memcpy", COPY},
        {"memset", MEMSET},       {"trace", OTHER},
    };
    for (size_t i = 0; i < GP_COUNT(all); i++)
        if (strcasecmp(text, all[i].text) == 0)
            return all[i].category;
    return FOREIGN;
}

/* Processes and threads may have names in place of numbers. */
static int64_t id_of(const struct gp_fields *event, enum gp_field field)
{
    int64_t id = gp_fields_integer(event, field, INT64_MIN);
    return id != INT64_MIN ? id : (int64_t)(gp_hash_text(0, gp_fields_borrow(event, field)) >> 34);
}

static struct gp_pile *pile_of(struct gp_harvest *harvest, const struct gp_fields *event)
{
    int64_t rank = gp_fields_integer(event, GP_FIELD_RANK, -1);
    const int64_t key[] = {id_of(event, GP_FIELD_PID),
                           rank >= 0 && rank < GP_MAX_RANKS ? rank : -1};
    size_t before = gp_map_count(&harvest->piles);
    struct gp_pile *pile = gp_map_get(&harvest->piles, key, sizeof key, sizeof *pile);
    if (gp_map_count(&harvest->piles) > before) {
        pile->pid = key[0];
        pile->rank =
            key[1] >= 0 ? key[1] : gp_fields_find_rank(gp_fields_borrow(event, GP_FIELD_PID));
    }
    return pile;
}

static void read_times(const struct gp_fields *event, int64_t *start_ns, int64_t *end_ns)
{
    int64_t duration_ns = 0;
    bool sane = gp_fields_time(event, GP_FIELD_START, start_ns) &&
                gp_fields_time(event, GP_FIELD_DURATION, &duration_ns) && duration_ns >= 0 &&
                duration_ns <= LONGEST_EVENT_NS && *start_ns > -LONGEST_EVENT_NS;
    if (sane)
        *end_ns = *start_ns + duration_ns;
    else
        *start_ns = *end_ns = GP_TRACE_NO_TIME;
}

static uint32_t number_in(const struct gp_fields *event, enum gp_field field, enum gp_field other)
{
    const char *text = gp_fields_borrow(event, gp_fields_measure(event, field) ? field : other);
    int64_t number = 0;
    return gp_fields_next_number(&text, &number) ? (uint32_t)number : 0;
}

static void read_triple(const char *text, uint32_t *triple)
{
    int64_t number;
    for (size_t i = 0; i < 3 && gp_fields_next_number(&text, &number); i++)
        triple[i] = (uint32_t)number;
}

static void add_work(struct gp_harvest *harvest, const struct gp_fields *event, uint32_t kind)
{
    struct gp_pile *pile = pile_of(harvest, event);
    const char *name = gp_fields_borrow(event, GP_FIELD_NAME);
    struct gp_pile_work work = {
        .bytes = kind == KERNEL ? 0 : gp_fields_integer(event, GP_FIELD_BYTES, -1),
        .correlation = gp_fields_integer(event, GP_FIELD_CORRELATION, -1),
        .external_id = gp_fields_integer(event, GP_FIELD_EXTERNAL_ID, -1),
        .shape.shape = {.kind = kind,
                        .device = number_in(event, GP_FIELD_DEVICE, GP_FIELD_PID),
                        .stream = number_in(event, GP_FIELD_STREAM, GP_FIELD_TID)},
    };
    read_times(event, &work.start_ns, &work.end_ns);
    if (kind == COPY)
        gp_describe_copy(name, &work.shape);
    if (kind == KERNEL) {
        struct gp_shape *shape = &work.shape.shape;
        struct gp_trace_operation operation;
        shape->name =
            gp_trace_file_name(harvest->file, name, gp_fields_measure(event, GP_FIELD_NAME));
        read_triple(gp_fields_borrow(event, GP_FIELD_GRID), shape->grid);
        read_triple(gp_fields_borrow(event, GP_FIELD_BLOCK), shape->block);
        if (gp_describe_kernel(harvest->file, event, &operation)) {
            GP_PUSH(pile->operations) = operation;
            work.operation = (int64_t)pile->operations.count;
        }
    }
    GP_PUSH(pile->work) = work;
}

static void add_launch(struct gp_harvest *harvest, const struct gp_fields *event)
{
    struct gp_pile_launch launch = {
        .correlation = gp_fields_integer(event, GP_FIELD_CORRELATION, -1),
        .thread = id_of(event, GP_FIELD_TID),
        .bytes = gp_fields_integer(event, GP_FIELD_BYTES, -1),
    };
    struct gp_pile *pile = pile_of(harvest, event);
    if (launch.correlation >= 0 && gp_fields_time(event, GP_FIELD_START, &launch.start_ns))
        GP_PUSH(pile->launches) = launch;
}

/* An operator gets the text that emit_nvtx would give it. */
static uint32_t name_with_dims(struct gp_harvest *harvest, const struct gp_fields *event)
{
    gp_bytes *text = &harvest->scratch;
    size_t size = gp_fields_measure(event, GP_FIELD_INPUT_DIMS);
    text->count = 0;
    gp_bytes_append(text, gp_fields_borrow(event, GP_FIELD_NAME),
                    gp_fields_measure(event, GP_FIELD_NAME));
    gp_bytes_append(text, GP_RANGE_SIZES, strlen(GP_RANGE_SIZES));
    gp_bytes_append(text, gp_fields_borrow(event, GP_FIELD_INPUT_DIMS),
                    GP_MIN(size, MAX_DIMS_BYTES));
    gp_bytes_append(text, "...", size > MAX_DIMS_BYTES ? strlen("...") : 0);
    return gp_trace_file_name(harvest->file, (const char *)text->items, text->count);
}

static void add_range(struct gp_harvest *harvest, const struct gp_fields *event, bool is_operator)
{
    struct gp_pile *pile = pile_of(harvest, event);
    const char *name = gp_fields_borrow(event, GP_FIELD_NAME);
    size_t size = gp_fields_measure(event, GP_FIELD_NAME);
    struct gp_pile_range range = {
        .thread = id_of(event, GP_FIELD_TID),
        .external_id = gp_fields_integer(event, GP_FIELD_EXTERNAL_ID, -1),
        .is_step = strncmp(name, GP_RANGE_PROFILER_STEP, strlen(GP_RANGE_PROFILER_STEP)) == 0,
    };
    range.is_operator = is_operator && !range.is_step;
    read_times(event, &range.start_ns, &range.end_ns);
    if (is_operator && strncmp(gp_fields_borrow(event, GP_FIELD_INPUT_DIMS), "[[", 2) == 0) {
        range.name = name_with_dims(harvest, event);
    } else {
        range.number = gp_numbered_take(name, &size);
        range.name = gp_trace_file_name(harvest->file, name, size);
    }
    GP_PUSH(pile->ranges) = range;
    harvest->has_annotations |= !is_operator;

    struct gp_trace_operation request;
    if (range.start_ns != GP_TRACE_NO_TIME && gp_describe_request(harvest->file, event, &request)) {
        request.call.start_ns = range.start_ns;
        request.call.end_ns = range.end_ns;
        request.call.thread = range.thread;
        GP_PUSH(pile->requests) = request;
    }
}

static void add_memory(struct gp_harvest *harvest, const struct gp_fields *event)
{
    enum {
        CUDA = 1, /* PyTorch's numbers for kinds of device */
        HIP = 6
    };
    int64_t type = gp_fields_integer(event, GP_FIELD_DEVICE_TYPE, 0);
    if (type != CUDA && type != HIP)
        return;
    struct gp_memory memory = {
        .kind = GP_MEMORY_TENSOR,
        .device = gp_fields_integer(event, GP_FIELD_DEVICE, -1),
        .bytes = gp_fields_integer(event, GP_FIELD_BYTES, INT64_MIN),
        .total = GP_MAX(gp_fields_integer(event, GP_FIELD_ALLOCATED, -1), -1) + 1,
        .reserved = GP_MAX(gp_fields_integer(event, GP_FIELD_RESERVED, -1), -1) + 1,
    };
    if (!gp_fields_time(event, GP_FIELD_START, &memory.start_ns) ||
        memory.start_ns <= -LONGEST_EVENT_NS)
        memory.start_ns = GP_TRACE_NO_TIME;
    memory.end_ns = memory.start_ns;
    struct gp_pile *pile = pile_of(harvest, event);
    GP_PUSH(pile->memory) = memory;
}

static void add_label(struct gp_harvest *harvest, const struct gp_fields *event)
{
    int64_t pid = id_of(event, GP_FIELD_PID);
    int64_t rank = gp_fields_find_rank(gp_fields_borrow(event, GP_FIELD_LABEL));
    if (rank >= 0 && strcmp(gp_fields_borrow(event, GP_FIELD_NAME), "process_name") == 0)
        *(int64_t *)gp_map_get(&harvest->labelled_ranks, &pid, sizeof pid, sizeof rank) = rank;
}

static void add_gap(struct gp_harvest *harvest, const struct gp_fields *event)
{
    int64_t start_ns, length_ns; /* days, perhaps, unlike that of any other event */
    if (gp_fields_time(event, GP_FIELD_START, &start_ns) &&
        gp_fields_time(event, GP_FIELD_DURATION, &length_ns) && start_ns > -LONGEST_EVENT_NS &&
        length_ns > 0 && length_ns < GP_SANE_LIMIT - start_ns)
        GP_PUSH(harvest->file->gaps) = (struct gp_interval){start_ns, start_ns + length_ns};
}

bool gp_harvest_add_event(void *context, const struct gp_fields *event, struct gp_error *err)
{
    struct gp_harvest *harvest = context;
    const char *phase = gp_fields_borrow(event, GP_FIELD_PHASE);
    if (gp_fields_measure(event, GP_FIELD_NAME) > MAX_NAME_KIB << 10)
        return gp_fail(err, "an event's name is longer than %d KiB, which is the limit",
                       MAX_NAME_KIB);
    if (*phase == 'M')
        add_label(harvest, event);
    if (*phase == 'i' && strcmp(gp_fields_borrow(event, GP_FIELD_NAME), "[memory]") == 0)
        add_memory(harvest, event);
    if (*phase != 'X')
        return true;
    enum category category = category_of(gp_fields_borrow(event, GP_FIELD_CATEGORY));
    if (category <= MEMSET)
        add_work(harvest, event, category);
    else if (category == LAUNCH)
        add_launch(harvest, event);
    else if (category <= ANNOTATION)
        add_range(harvest, event, category == OPERATOR);
    else if (category == FOREIGN &&
             strcmp(gp_fields_borrow(event, GP_FIELD_NAME), GP_GAP_NAME) == 0)
        add_gap(harvest, event);
    harvest->has_foreign_events |= category == FOREIGN;
    return true;
}

void gp_harvest_add_listed(void *context, const struct gp_fields *item)
{
    struct gp_trace_file *file = ((struct gp_harvest *)context)->file;
    int64_t members = gp_fields_integer(item, GP_FIELD_GROUP_SIZE, 0);
    if (members > 1 && (!file->smallest_group || members < file->smallest_group))
        file->smallest_group = members;
    size_t size = GP_MIN(gp_fields_measure(item, GP_FIELD_NAME), MAX_DIMS_BYTES);
    if (!size)
        return;
    uint32_t name = gp_trace_file_name(file, gp_fields_borrow(item, GP_FIELD_NAME), size);
    int64_t index = gp_fields_integer(item, GP_FIELD_DEVICE, (int64_t)file->devices.count);
    GP_PUSH(file->devices) = (struct gp_trace_device){(uint32_t)index, name};
}

#define MOVE(into, from)                                                                           \
    do {                                                                                           \
        __auto_type given = from;                                                                  \
        if (!(into).count) {                                                                       \
            from = into;                                                                           \
            into = given;                                                                          \
        } else {                                                                                   \
            GP_EACH (item, given)                                                                  \
                GP_PUSH(into) = *item;                                                             \
        }                                                                                          \
    } while (0)

void gp_pile_merge(struct gp_pile *into, struct gp_pile *from)
{
    GP_EACH (work, from->work)
        work->operation += work->operation ? (int64_t)into->operations.count : 0;
    MOVE(into->work, from->work);
    MOVE(into->launches, from->launches);
    MOVE(into->ranges, from->ranges);
    MOVE(into->memory, from->memory);
    MOVE(into->operations, from->operations);
    MOVE(into->requests, from->requests);
    gp_pile_free(from);
}

void gp_pile_free(struct gp_pile *pile)
{
    free(pile->work.items);
    free(pile->launches.items);
    free(pile->ranges.items);
    free(pile->memory.items);
    free(pile->operations.items);
    free(pile->requests.items);
    *pile = (struct gp_pile){0};
}

void gp_harvest_free(struct gp_harvest *harvest)
{
    for (struct gp_pile *pile = gp_map_first(&harvest->piles); pile; pile = gp_map_next(pile))
        gp_pile_free(pile);
    gp_map_clear(&harvest->piles);
    gp_map_clear(&harvest->labelled_ranks);
    free(harvest->scratch.items);
}
