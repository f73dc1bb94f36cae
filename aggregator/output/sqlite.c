/* The run's records as rows. database.c has the columns. */
#include <string.h>

#include "aggregator/output/database.h"
#include "aggregator/output/facts.h"
#include "aggregator/output/walk.h"
#include "proto/terms.h"

#define INSERT(db, table, ...)                                                                     \
    gp_database_insert(db, table, (const struct gp_value[]){__VA_ARGS__},                          \
                       GP_COUNT(((const struct gp_value[]){__VA_ARGS__})))

struct rows {
    struct gp_database *db;
    struct gp_map name_ids;
    int64_t events;
};

static struct gp_value text(const char *value)
{
    return (struct gp_value){.text = value};
}

static struct gp_value number_if(bool known, int64_t value)
{
    return (struct gp_value){.is_integer = known, .integer = value};
}

static struct gp_value number(int64_t value)
{
    return number_if(true, value);
}

static struct gp_value positive(int64_t value)
{
    return number_if(value > 0, value);
}

static struct gp_value size(int64_t bytes)
{
    return number_if(bytes != GP_BYTES_UNKNOWN, bytes);
}

static struct gp_value moment(const struct gp_walk *walk, int64_t at_ns)
{
    return at_ns == GP_LAUNCH_UNKNOWN ? text(NULL) : number(at_ns - walk->origin_ns);
}

static struct gp_value step_at(const struct gp_walk *walk, int64_t at_ns)
{
    const struct gp_interval *step = gp_intervals_find(walk->steps, at_ns);
    return positive(step ? step - walk->steps->items + 1 : 0);
}

static struct gp_value name_of(const struct gp_walk *walk, int64_t id)
{
    return text(gp_source_borrow_name(walk->source, id));
}

static struct gp_value volume(const uint32_t sizes[3])
{
    return positive((int64_t)((uint64_t)sizes[0] * sizes[1] * sizes[2]));
}

static int64_t intern(struct rows *rows, const char *name)
{
    int64_t *id = gp_map_get(&rows->name_ids, name, strlen(name), sizeof *id);
    if (!*id) {
        *id = (int64_t)gp_map_count(&rows->name_ids);
        INSERT(rows->db, GP_DB_NAMES, number(*id), text(name));
    }
    return *id;
}

/* The columns that begin each table of events. */
#define EVENT(rows, walk, event)                                                                   \
    number((rows)->events), number((walk)->source->rank), step_at(walk, (event)->start_ns),        \
        moment(walk, (event)->start_ns), moment(walk, (event)->end_ns)

static bool add_work(struct gp_walk *walk, const struct gp_event *event, const char *range)
{
    static const char *const kinds[] = {
        [GP_WORK_KERNEL] = "kernel", [GP_WORK_COPY] = "copy", [GP_WORK_MEMSET] = "memset"};
    struct rows *rows = walk->context;
    const struct gp_shape *shape = &event->shape->shape;
    int64_t name_id = intern(rows, event->shape->name);
    return INSERT(rows->db, GP_DB_WORK, EVENT(rows, walk, event), number(shape->device),
                  number(shape->stream), text(kinds[shape->kind]),
                  text(gp_facts_borrow_category(event)), number(name_id),
                  size(gp_facts_work_bytes(event)), volume(shape->grid), volume(shape->block),
                  moment(walk, event->launch_ns), positive(event->thread), text(range));
}

static bool add_call(struct gp_walk *walk, const struct gp_event *event)
{
    static const char *const kinds[] = {
        [GP_ROLE_BLOCKING] = "blocking", [GP_ROLE_POST] = "post",  [GP_ROLE_REQUEST] = "request",
        [GP_ROLE_WAIT] = "wait",         [GP_ROLE_BEGIN] = "init", [GP_ROLE_END] = "finalize"};
    struct rows *rows = walk->context;
    return INSERT(rows->db, GP_DB_MPI_CALLS, EVENT(rows, walk, event), positive(event->thread),
                  text(kinds[event->call->role]), text(gp_facts_borrow_name(walk->source, event)));
}

static struct gp_value peer_of(const struct gp_communicator *c, const struct gp_call *one)
{
    bool known = gp_op_is_message(one->op) && !c->ambiguous && one->peer >= 0 &&
                 one->peer < c->size && c->members[one->peer];
    return number_if(known, known ? c->members[one->peer]->rank : 0);
}

static void add_operation(struct gp_walk *walk, const struct gp_event *event,
                          const struct gp_call *one)
{
    struct rows *rows = walk->context;
    const struct gp_communicator *communicator =
        gp_source_borrow_membership(walk->source, one->communicator)->communicator;
    uint64_t key;
    bool matchable = gp_facts_key(walk->source, one, &key);
    INSERT(rows->db, GP_DB_COLLECTIVES, EVENT(rows, walk, event),
           number_if(matchable, (int64_t)(key >> 1)), text(communicator->label),
           text(gp_ops[one->op].name), number_if(!(one->flags & GP_CALL_UNORDERED), one->sequence),
           size(gp_facts_operation_bytes(walk->source, event, one)), name_of(walk, one->type),
           name_of(walk, one->algorithm), name_of(walk, one->protocol), peer_of(communicator, one));
}

static void add_event(struct gp_walk *walk, const struct gp_event *event, const char *range)
{
    ((struct rows *)walk->context)->events++;
    walk->failed = !(event->shape ? add_work(walk, event, range) : add_call(walk, event));
    for (size_t i = 0; i < event->operation_count; i++)
        add_operation(walk, event, &event->operations[i]);
}

static struct gp_database *database_of(const struct gp_walk *walk)
{
    return ((const struct rows *)walk->context)->db;
}

static void add_range(struct gp_walk *walk, const struct gp_range *range, const char *name)
{
    const char *kind = range->kind == GP_RANGE_MARK   ? "mark"
                       : range->kind == GP_RANGE_FREE ? "start/end"
                                                      : "push/pop";
    walk->failed =
        !INSERT(database_of(walk), GP_DB_RANGES, number(walk->source->rank),
                moment(walk, range->start_ns), moment(walk, range->end_ns), positive(range->thread),
                text(kind), name_of(walk, range->domain), text(name));
}

static void add_gap(struct gp_walk *walk, struct gp_interval gap)
{
    INSERT(database_of(walk), GP_DB_GAPS, number(walk->source->rank), moment(walk, gap.start_ns),
           moment(walk, gap.end_ns));
}

static void add_step(struct gp_walk *walk, size_t index)
{
    const struct gp_interval *step = &walk->steps->items[index];
    INSERT(database_of(walk), GP_DB_STEPS, number(walk->source->rank), number((int64_t)index + 1),
           moment(walk, step->start_ns), moment(walk, step->end_ns),
           number(index < walk->what->steps->warm_up));
}

static void add_point(struct gp_walk *walk, const struct gp_point *point)
{
    walk->failed = !INSERT(database_of(walk), GP_DB_SAMPLES, number(walk->source->rank),
                           moment(walk, point->at_ns), text(point->subject), text(point->title),
                           {.is_real = true, .real = point->value}, text(point->unit));
}

static void add_source(struct gp_walk *walk)
{
    const struct gp_source *source = walk->source;
    INSERT(database_of(walk), GP_DB_RANKS, number(source->rank), text(source->host),
           positive(source->pid), number(gp_source_is_complete(source)),
           number((int64_t)source->dropped));
    GP_EACH (device, source->devices)
        INSERT(database_of(walk), GP_DB_GPUS, number(source->rank), number(device->index),
               text(device->name), text(device->uuid), text(device->pci_address));
}

static void add_communicators(struct gp_database *db, const struct gp_run *run)
{
    for (const struct gp_communicator *c = gp_map_first(&run->communicators); c;
         c = gp_map_next(c)) {
        INSERT(db, GP_DB_COMMUNICATORS, text(c->label),
               text(c->library == GP_LIBRARY_MPI ? "mpi" : "nccl"), text(c->name),
               number_if(!c->unsized, c->size), positive(c->nodes));
        for (uint32_t i = 0; i < c->size; i++)
            if (c->members[i])
                INSERT(db, GP_DB_MEMBERS, text(c->label), number(i), number(c->members[i]->rank));
    }
}

static void add_run(struct gp_database *db, const struct gp_export *what)
{
    const struct gp_run *run = what->run;
    const struct gp_source *first = run->sources.count ? run->sources.items : NULL;
    int64_t before = (int64_t)what->first_step, steps = (int64_t)what->step_count;
    INSERT(db, GP_DB_RUN, text(GP_VERSION), text(run->path), text(first ? first->label : NULL),
           text(first ? first->command : NULL), number(run->simulated), positive(run->world_size),
           number(run->attempt), number_if(steps, before + 1), number_if(steps, before + steps));
    GP_EACH (warning, *what->warnings)
        INSERT(db, GP_DB_WARNINGS, text(*warning));
}

bool gp_export_sqlite(struct gp_export *what, struct gp_destination *to, struct gp_error *err)
{
    static const struct gp_visitor visitor = {add_source,     add_event,        .range = add_range,
                                              .gap = add_gap, .step = add_step, .point = add_point};
    if (to->is_stream)
        return gp_destination_fail(to, "a database needs a regular file", err);
    struct rows rows = {.db = gp_database_create(to->draft)};
    gp_export_walk(what, &visitor, &rows);
    add_communicators(rows.db, what->run);
    add_run(rows.db, what);
    char *failure = gp_database_close(rows.db);
    bool ok = !failure || gp_destination_fail(to, failure, err);
    free(failure);
    gp_map_clear(&rows.name_ids);
    return ok;
}
