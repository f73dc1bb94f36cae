#include "aggregator/timeline/dictionary.h"

#include <string.h>

#include "proto/terms.h"
#include "proto/text.h"

/* From libstdc++, whose header is for C++ only. */
char *demangle(const char *name, char *buffer, size_t *size, int *status) __asm__("__cxa_demangle");

enum {
    MAX_ID_GAP = 1 << 16, /* ids count up, so a larger leap is damage */
    MAX_COMMUNICATOR_SIZE = 1 << 20,
};

/* Extends an array with zeroes so that it has this id. False if the id cannot be right. */
#define MAKE_ROOM(array, id)                                                                       \
    make_room((void **)&(array).items, &(array).count, &(array).capacity, sizeof *(array).items, id)

static bool make_room(void **items, size_t *count, size_t *capacity, size_t size, size_t id)
{
    if (id == 0 || id > *count + MAX_ID_GAP)
        return false;
    if (id >= *count) {
        *items = gp_grow(*items, capacity, id + 1, size);
        memset((char *)*items + *count * size, 0, (id + 1 - *count) * size);
        *count = id + 1;
    }
    return true;
}

/* NULL for no text. */
static char *text_of(ProtobufCBinaryData bytes)
{
    return bytes.len ? gp_text_clean_bytes(bytes.data, bytes.len) : NULL;
}

static int64_t count_or(int64_t value, int64_t otherwise)
{
    return value >= 0 && value <= INT32_MAX ? value : otherwise;
}

static void identify(struct gp_source *source, const Gp__Identity *identity)
{
    source->identified = true;
    source->simulated = identity->simulated;
    source->imported = identity->imported;
    source->windowed = identity->windowed;
    source->work_per_step = GP_MAX(0, identity->work_per_step);
    source->host = text_of(identity->host);
    source->command = text_of(identity->command);
    source->label = text_of(identity->label);
    source->pid = identity->pid;
    source->rank = count_or(identity->rank, -1);
    source->world_size = count_or(identity->world_size, -1);
    source->attempt = count_or(identity->attempt, 0);
    source->host_cpus = identity->host_cpus;
    source->start_ns = GP_MAX(0, GP_MIN(identity->start_ns, GP_SANE_LIMIT));
}

static void add_shape(struct gp_source *source, const Gp__Shape *given)
{
    if (given->kind < GP_WORK_KERNEL || given->kind > GP_WORK_MEMSET ||
        !MAKE_ROOM(source->shapes, given->id))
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
    uint32_t limit = given->size ? given->size : MAX_COMMUNICATOR_SIZE;
    if (given->rank >= limit || limit > MAX_COMMUNICATOR_SIZE ||
        !MAKE_ROOM(source->memberships, given->id) || source->memberships.items[given->id].defined)
        return;
    source->memberships.items[given->id] = (struct gp_membership){
        .defined = true,
        .hash = given->hash,
        .library = given->library,
        .size = given->size,
        .rank = given->rank,
        .nodes = given->nodes,
        .name = text_of(given->name),
    };
}

static void add_window(struct gp_source *source, const Gp__Window *given)
{
    if (given->start_ns < 0 || given->start_ns > GP_SANE_LIMIT || given->end_ns < 0 ||
        given->end_ns > GP_SANE_LIMIT || !MAKE_ROOM(source->windows, given->id))
        return;
    struct gp_interval *window = &source->windows.items[given->id];
    if (given->end_ns || !window->end_ns)
        *window = (struct gp_interval){given->start_ns, given->end_ns ? given->end_ns : INT64_MAX};
}

static void add_notice(gp_strings *notices, ProtobufCBinaryData given)
{
    char *text = gp_text_clean_bytes(given.data, given.len);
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
    if (!given->name.len)
        return;
    struct gp_setting *setting =
        gp_map_get(&source->settings, given->name.data, given->name.len, sizeof *setting);
    free(setting->value);
    setting->name = setting->name ? setting->name : text_of(given->name);
    setting->value = gp_text_clean_bytes(given->value.data, given->value.len);
}

void gp_dictionary_add(struct gp_source *source, const Gp__Definitions *definitions)
{
    if (definitions->identity && !source->identified)
        identify(source, definitions->identity);
    for (size_t i = 0; i < definitions->n_names; i++) {
        const Gp__Name *name = definitions->names[i];
        if (MAKE_ROOM(source->names, name->id) && !source->names.items[name->id])
            source->names.items[name->id] = text_of(name->text);
    }
    for (size_t i = 0; i < definitions->n_devices; i++) {
        const Gp__Device *device = definitions->devices[i];
        if (!gp_source_borrow_device(source, device->index))
            GP_PUSH(source->devices) =
                (struct gp_device){device->index, text_of(device->name), text_of(device->uuid),
                                   text_of(device->pci_address)};
    }
    for (size_t i = 0; i < definitions->n_shapes; i++)
        add_shape(source, definitions->shapes[i]);
    for (size_t i = 0; i < definitions->n_communicators; i++)
        add_membership(source, definitions->communicators[i]);
    for (size_t i = 0; i < definitions->n_windows; i++)
        add_window(source, definitions->windows[i]);
    for (size_t i = 0; i < definitions->n_notices; i++)
        add_notice(&source->notices, definitions->notices[i]);
    for (size_t i = 0; i < definitions->n_remarks; i++)
        add_notice(&source->remarks, definitions->remarks[i]);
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
    known->activity = strstr(known->name, "nccl") || strstr(known->name, "rccl") ||
                              (communicates && regexec(communicates, known->name, 0, NULL, 0) == 0)
                          ? GP_COMMUNICATION
                          : GP_COMPUTE;
}

void gp_dictionary_finish(struct gp_source *source, const regex_t *communicates)
{
    GP_EACH (name, source->names) {
        char *plain =
            *name && strncmp(*name, "_Z", 2) == 0 ? demangle(*name, NULL, NULL, &(int){0}) : NULL;
        if (plain) {
            free(*name);
            *name = gp_text_clean(plain);
            free(plain);
        }
    }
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
    gp_strings_free(&source->names);
    gp_strings_free(&source->notices);
    gp_strings_free(&source->remarks);
    free(source->host);
    free(source->command);
    free(source->label);
}

const char *gp_source_borrow_name(const struct gp_source *source, int64_t id)
{
    return (uint64_t)id < source->names.count ? source->names.items[id] : NULL;
}

const struct gp_known_shape *gp_source_borrow_shape(const struct gp_source *source, int64_t id)
{
    bool known = (uint64_t)id < source->shapes.count && source->shapes.items[id].shape.kind;
    return known ? &source->shapes.items[id] : NULL;
}

const struct gp_membership *gp_source_borrow_membership(const struct gp_source *source, int64_t id)
{
    bool known = (uint64_t)id < source->memberships.count && source->memberships.items[id].defined;
    return known ? &source->memberships.items[id] : NULL;
}

const struct gp_device *gp_source_borrow_device(const struct gp_source *source, uint32_t index)
{
    GP_EACH (device, source->devices)
        if (device->index == index)
            return device;
    return NULL;
}
