#include "aggregator/timeline/dictionary.h"

#include <string.h>

#include "aggregator/timeline/demangle.h"
#include "proto/terms.h"
#include "proto/text.h"

enum {
    MAX_TEXT_BYTES = 256 << 10,
    MAX_DEVICES = 1024,
    MAX_NOTICES = 1024,
    LEAST_TABLE_MIB = 1,
    ENTRY_BYTES = 128, /* about what a map or the heap adds to an entry */
};

static size_t room_left(const struct gp_source *source)
{
    size_t allowance = gp_source_allowance(source, LEAST_TABLE_MIB);
    return allowance - GP_MIN(allowance, source->table_bytes);
}

/* Counts what is past a limit, for a warning. */
static bool within(struct gp_source *source, bool is_within)
{
    source->refused += !is_within;
    return is_within;
}

static bool afford(struct gp_source *source, size_t bytes)
{
    if (!within(source, bytes <= room_left(source)))
        return false;
    source->table_bytes += bytes;
    return true;
}

/* Extends one of the source's arrays with zeroes so that it has this id. False if it cannot. */
#define MAKE_ROOM(source, array, id)                                                               \
    make_room(source, (void **)&(source)->array.items, &(source)->array.count,                     \
              &(source)->array.capacity, sizeof *(source)->array.items, id)

static bool make_room(struct gp_source *source, void **items, size_t *count, size_t *capacity,
                      size_t size, size_t id)
{
    if (id == 0 || (id >= *count && !afford(source, (id + 1 - *count) * size)))
        return false;
    if (id >= *count) {
        *items = gp_reserve(*items, capacity, id + 1, size);
        memset((char *)*items + *count * size, 0, (id + 1 - *count) * size);
        *count = id + 1;
    }
    return true;
}

/* NULL for no text, or too much. */
static char *text_of(struct gp_source *source, ProtobufCBinaryData bytes)
{
    if (!bytes.len || !within(source, bytes.len <= GP_MIN(MAX_TEXT_BYTES, room_left(source))))
        return NULL;
    char *text = gp_text_clean_bytes(bytes.data, bytes.len);
    source->table_bytes += strlen(text);
    return text;
}

static int64_t count_or(struct gp_source *source, int64_t value, int64_t most, int64_t otherwise)
{
    return value >= 0 && within(source, value <= most) ? value : otherwise;
}

static void identify(struct gp_source *source, const Gp__Identity *identity)
{
    source->identified = true;
    source->simulated = identity->simulated;
    source->imported = identity->imported;
    source->windowed = identity->windowed;
    source->work_per_step = GP_MAX(0, identity->work_per_step);
    source->host = text_of(source, identity->host);
    source->command = text_of(source, identity->command);
    source->label = text_of(source, identity->label);
    source->pid = identity->pid;
    source->rank = count_or(source, identity->rank, GP_MAX_RANKS - 1, -1);
    source->world_size = count_or(source, identity->world_size, GP_MAX_RANKS, -1);
    source->attempt = count_or(source, identity->attempt, INT32_MAX, 0);
    source->host_cpus = identity->host_cpus;
    source->start_ns = GP_MAX(0, GP_MIN(identity->start_ns, GP_SANE_LIMIT));
}

static void add_shape(struct gp_source *source, const Gp__Shape *given)
{
    if (given->kind < GP_WORK_KERNEL || given->kind > GP_WORK_MEMSET ||
        !MAKE_ROOM(source, shapes, given->id))
        return;
    source->shapes.items[given->id].unknowns = given->unknowns;
    struct gp_shape *shape = &source->shapes.items[given->id].shape;
    *shape = (struct gp_shape){
        .kind = given->kind,
        .name = given->name,
        .device = given->device,
        .stream = given->stream,
        .link = given->link < GP_LINK_COUNT ? given->link : GP_LINK_UNKNOWN,
        .pageable = given->pageable != 0,
        .peer_device = given->peer_device,
    };
    for (size_t i = 0; i < GP_COUNT(shape->grid); i++) {
        shape->grid[i] = i < given->n_grid ? given->grid[i] : 0;
        shape->block[i] = i < given->n_block ? given->block[i] : 0;
    }
}

static void add_membership(struct gp_source *source, const Gp__Communicator *given)
{
    size_t slots = given->size ? given->size : (size_t)given->rank + 1;
    if (given->rank >= slots || gp_source_borrow_membership(source, given->id) ||
        !within(source, slots <= GP_MAX_RANKS) || !MAKE_ROOM(source, memberships, given->id))
        return;
    source->memberships.items[given->id] = (struct gp_membership){
        .defined = true,
        .hash = given->hash,
        .library = given->library,
        .size = given->size,
        .rank = given->rank,
        .nodes = given->nodes,
        .name = text_of(source, given->name),
    };
}

static void add_window(struct gp_source *source, const Gp__Window *given)
{
    if (given->start_ns < 0 || given->start_ns > GP_SANE_LIMIT || given->end_ns < 0 ||
        given->end_ns > GP_SANE_LIMIT || !MAKE_ROOM(source, windows, given->id))
        return;
    struct gp_interval *window = &source->windows.items[given->id];
    if (given->end_ns || !window->end_ns)
        *window = (struct gp_interval){given->start_ns, given->end_ns ? given->end_ns : INT64_MAX};
}

static void add_notice(struct gp_source *source, gp_strings *notices, ProtobufCBinaryData given)
{
    char *text = within(source, notices->count < MAX_NOTICES) ? text_of(source, given) : NULL;
    if (!text)
        return;
    bool known = false;
    GP_EACH (notice, *notices)
        known |= strcmp(*notice, text) == 0;
    if (known)
        free(text);
    else
        GP_PUSH(*notices) = text;
}

static void add_setting(struct gp_source *source, const Gp__Setting *given)
{
    if (!given->name.len || !within(source, given->name.len + given->value.len <= MAX_TEXT_BYTES) ||
        !afford(source, ENTRY_BYTES + 2 * given->name.len + given->value.len))
        return;
    struct gp_setting *setting =
        gp_map_get(&source->settings, given->name.data, given->name.len, sizeof *setting);
    free(setting->value);
    setting->name =
        setting->name ? setting->name : gp_text_clean_bytes(given->name.data, given->name.len);
    setting->value = gp_text_clean_bytes(given->value.data, given->value.len);
}

void gp_dictionary_add(struct gp_source *source, const Gp__Definitions *definitions)
{
    if (definitions->identity && !source->identified)
        identify(source, definitions->identity);
    for (size_t i = 0; i < definitions->n_names; i++) {
        const Gp__Name *name = definitions->names[i];
        if (MAKE_ROOM(source, names, name->id) && !source->names.items[name->id])
            source->names.items[name->id] = text_of(source, name->text);
    }
    for (size_t i = 0; i < definitions->n_devices; i++) {
        const Gp__Device *device = definitions->devices[i];
        if (!gp_source_borrow_device(source, device->index) &&
            within(source, source->devices.count < MAX_DEVICES))
            GP_PUSH(source->devices) = (struct gp_device){
                device->index, text_of(source, device->name), text_of(source, device->uuid),
                text_of(source, device->pci_address)};
    }
    for (size_t i = 0; i < definitions->n_shapes; i++)
        add_shape(source, definitions->shapes[i]);
    for (size_t i = 0; i < definitions->n_communicators; i++)
        add_membership(source, definitions->communicators[i]);
    for (size_t i = 0; i < definitions->n_windows; i++)
        add_window(source, definitions->windows[i]);
    for (size_t i = 0; i < definitions->n_notices; i++)
        add_notice(source, &source->notices, definitions->notices[i]);
    for (size_t i = 0; i < definitions->n_remarks; i++)
        add_notice(source, &source->remarks, definitions->remarks[i]);
    for (size_t i = 0; i < definitions->n_settings; i++)
        add_setting(source, definitions->settings[i]);
}

static void classify(const struct gp_source *source, struct gp_known_shape *known,
                     const regex_t *communicates)
{
    if (known->shape.kind != GP_WORK_KERNEL) {
        known->activity = GP_MEMORY;
        known->name =
            known->shape.kind == GP_WORK_COPY ? gp_links[known->shape.link].work : "memset";
        return;
    }
    const char *name = gp_source_borrow_name(source, known->shape.name);
    known->name = name ? name : "(unnamed)";
    known->activity = gp_kernel_communicates(known->name) ||
                              (communicates && regexec(communicates, known->name, 0, NULL, 0) == 0)
                          ? GP_COMMUNICATION
                          : GP_COMPUTE;
}

void gp_dictionary_demangle(struct gp_source *source)
{
    GP_EACH (name, source->names) {
        size_t limit_bytes = GP_MIN(MAX_TEXT_BYTES, room_left(source));
        char *plain = *name ? gp_demangle(*name, limit_bytes, &source->table_bytes) : NULL;
        if (plain) {
            free(*name);
            *name = gp_text_clean(plain);
            free(plain);
        }
    }
}

void gp_dictionary_share(struct gp_source *source, struct gp_map *names)
{
    GP_EACH (name, source->names) {
        char *own = *name;
        if (own)
            *name = (char *)gp_map_borrow_key(gp_map_get(names, own, strlen(own) + 1, 0));
        free(own);
    }
    source->borrows_names = true;
}

void gp_dictionary_classify(struct gp_source *source, const regex_t *communicates)
{
    GP_EACH (known, source->shapes)
        if (known->shape.kind)
            classify(source, known, communicates);
}

void gp_dictionary_free(struct gp_source *source)
{
    GP_EACH (device, source->devices) {
        free(device->name);
        free(device->uuid);
        free(device->pci_address);
    }
    GP_EACH (membership, source->memberships)
        free(membership->name);
    for (struct gp_setting *one = gp_map_first(&source->settings); one; one = gp_map_next(one)) {
        free(one->name);
        free(one->value);
    }
    gp_map_clear(&source->settings);
    free(source->devices.items);
    free(source->memberships.items);
    free(source->shapes.items);
    free(source->windows.items);
    if (source->borrows_names)
        source->names.count = 0;
    gp_strings_free(&source->names);
    gp_strings_free(&source->notices);
    gp_strings_free(&source->remarks);
    free(source->host);
    free(source->command);
    free(source->label);
}

const struct gp_device *gp_source_borrow_device(const struct gp_source *source, uint32_t index)
{
    GP_EACH (device, source->devices)
        if (device->index == index)
            return device;
    return NULL;
}

const char *gp_source_borrow_setting(const struct gp_source *source, const char *name)
{
    const struct gp_setting *setting = gp_map_find(&source->settings, name, strlen(name));
    return setting ? setting->value : NULL;
}
