#include "aggregator/import/glossary.h"

#include "proto/define.h"
#include "proto/wire.h"

enum {
    FRAME_WORTH_BYTES = 512 << 10
};

/* Where the next definition goes. */
static gp_bytes *room(struct gp_glossary *glossary)
{
    if (glossary->packed.count > FRAME_WORTH_BYTES) {
        GP_PUSH(glossary->frames_worth) = glossary->packed;
        glossary->packed = (gp_bytes){0};
    }
    return &glossary->packed;
}

/* Gives the key's id, and whether it is new. */
static bool intern(struct gp_map *ids, const void *key, size_t size, uint32_t *id)
{
    uint32_t *kept = gp_map_get(ids, key, size, sizeof *kept);
    bool fresh = !*kept;
    *id = *kept = fresh ? (uint32_t)gp_map_count(ids) : *kept;
    return fresh;
}

static ProtobufCBinaryData text_of(const struct gp_trace_file *file, uint32_t name)
{
    return name ? gp_wire_bytes(file->names.items[name - 1].text, file->names.items[name - 1].size)
                : gp_wire_bytes("", 0);
}

void gp_glossary_turn_to(struct gp_glossary *glossary, const struct gp_trace_file *file)
{
    free(glossary->name_ids);
    free(glossary->shape_ids);
    glossary->file = file;
    glossary->name_ids = gp_alloc(file->names.count + 1, sizeof *glossary->name_ids);
    glossary->shape_ids = gp_alloc(file->shapes.count + 1, sizeof *glossary->shape_ids);
}

void gp_glossary_free(struct gp_glossary *glossary)
{
    GP_EACH (packed, glossary->frames_worth)
        free(packed->items);
    free(glossary->frames_worth.items);
    free(glossary->packed.items);
    free(glossary->name_ids);
    free(glossary->shape_ids);
    gp_map_clear(&glossary->names);
    gp_map_clear(&glossary->shapes);
    gp_map_clear(&glossary->devices);
    gp_map_clear(&glossary->communicators);
}

uint32_t gp_glossary_name(struct gp_glossary *glossary, int64_t id)
{
    if (!id || glossary->name_ids[id])
        return glossary->name_ids[id];
    Gp__Name name = GP__NAME__INIT;
    name.text = text_of(glossary->file, (uint32_t)id);
    if (intern(&glossary->names, name.text.data, name.text.len, &name.id))
        GP_DEFINE(room(glossary), names, &name);
    return glossary->name_ids[id] = name.id;
}

/* A trace lists all the GPUs of its host. */
static void define_device(struct gp_glossary *glossary, uint32_t index)
{
    if (!intern(&glossary->devices, &index, sizeof index, &(uint32_t){0}))
        return;
    Gp__Device device = GP__DEVICE__INIT;
    device.index = index;
    GP_EACH (listed, glossary->file->devices)
        if (listed->index == index)
            device.name = text_of(glossary->file, listed->name);
    GP_DEFINE(room(glossary), devices, &device);
}

uint32_t gp_glossary_shape(struct gp_glossary *glossary, int64_t id)
{
    uint32_t *own = &glossary->shape_ids[id];
    if (*own)
        return *own;
    struct gp_trace_shape given = glossary->file->shapes.items[id - 1];
    given.shape.name = gp_glossary_name(glossary, given.shape.name);
    define_device(glossary, given.shape.device);
    if (intern(&glossary->shapes, &given, sizeof given, own))
        gp_define_shape(room(glossary), *own, &given.shape, given.unknowns);
    return *own;
}

uint32_t gp_glossary_communicator(struct gp_glossary *glossary,
                                  const struct gp_trace_operation *operation)
{
    Gp__Communicator communicator = GP__COMMUNICATOR__INIT;
    communicator.hash = operation->communicator;
    communicator.library = GP_LIBRARY_NCCL;
    communicator.size = (uint32_t)operation->group_size;
    communicator.rank = (uint32_t)operation->group_rank;
    communicator.name = text_of(glossary->file, operation->group_name);
    if (intern(&glossary->communicators, &communicator.hash, sizeof communicator.hash,
               &communicator.id))
        GP_DEFINE(room(glossary), communicators, &communicator);
    return communicator.id;
}
