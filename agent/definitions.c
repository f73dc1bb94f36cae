#include "agent/definitions.h"

#include "proto/define.h"
#include "proto/wire.h"

enum {
    FRAME_WORTH_BYTES = 128 << 10,
    MAX_REMEMBERED_SHAPES = 1 << 16, /* dynamic shapes must not grow the agent without bound */
    MAX_LANE_TOTAL_BYTES = 1 << 30,  /* definitions are never dropped, so they need an end */
    MAX_NEW_GPUS = 64,
    MAX_NOTICES = 256,
    MAX_NOTICE_BYTES = 1024,
};

void gp_definitions_free(struct gp_definitions *definitions)
{
    free(definitions->packed.items);
    free(definitions->gpus.items);
    gp_strings_free(&definitions->notices);
    gp_settings_free(&definitions->settings);
    gp_map_clear(&definitions->shapes);
}

void gp_definitions_identify(struct gp_definitions *definitions, Gp__Identity *identity,
                             const gp_strings *notices)
{
    gp_define_identity(&definitions->packed, identity);
    gp_settings_add(&definitions->settings, &definitions->packed, "gpuprof version", GP_VERSION);
    GP_EACH (notice, *notices)
        GP_DEFINE(&definitions->packed, notices, gp_wire_text(*notice));
}

void gp_definitions_notice(struct gp_definitions *definitions, const char *text)
{
    GP_DEFINE(&definitions->packed, notices, gp_wire_text(text));
    gp_strings_add(&definitions->notices, "%s", text);
}

#define FIELD_TEXT(field) gp_wire_bytes(field, strnlen(field, sizeof(field)))

static void add_device(struct gp_definitions *definitions, uint32_t index,
                       const struct gp_ring_device *given)
{
    Gp__Device device = GP__DEVICE__INIT;
    device.index = index;
    device.name = FIELD_TEXT(given->name);
    device.uuid = FIELD_TEXT(given->uuid);
    device.pci_address = FIELD_TEXT(given->pci_address);
    GP_DEFINE(&definitions->packed, devices, &device);
    if (definitions->gpus.count < MAX_NEW_GPUS)
        GP_PUSH(definitions->gpus) = (struct gp_new_gpu){index, *given};
}

static void add_communicator(struct gp_definitions *definitions, uint32_t id,
                             const struct gp_ring_communicator *given)
{
    Gp__Communicator communicator = GP__COMMUNICATOR__INIT;
    communicator.id = id;
    communicator.hash = given->hash;
    communicator.library = given->library;
    communicator.size = given->size;
    communicator.rank = given->rank;
    communicator.nodes = given->nodes;
    communicator.name = FIELD_TEXT(given->name);
    GP_DEFINE(&definitions->packed, communicators, &communicator);
}

static void add_variables(struct gp_definitions *definitions, const char *snapshot, size_t size)
{
    static const char notice[] = "the run's set-up is incomplete: the job has too many NCCL_* "
                                 "variables, or changes them too often";
    if (definitions->settings.full)
        return;
    gp_settings_add_variables(&definitions->settings, &definitions->packed, snapshot, size);
    if (definitions->settings.full)
        GP_DEFINE(&definitions->packed, notices, gp_wire_text(notice));
}

static void add_notice(struct gp_definitions *definitions, const char *given, size_t size)
{
    char *text = gp_format("%.*s", (int)GP_MIN(size, MAX_NOTICE_BYTES), given);
    if (definitions->notice_count++ < MAX_NOTICES)
        gp_definitions_notice(definitions, text);
    else if (definitions->notice_count == MAX_NOTICES + 1)
        gp_definitions_notice(definitions, "the tracer's further notices are left out");
    free(text);
}

static void add(struct gp_definitions *definitions, const struct gp_ring_definition *head,
                const union gp_intake_payload *payload)
{
    Gp__Name name = GP__NAME__INIT;
    name.id = head->id;
    name.text = gp_wire_bytes(payload->text, head->payload_bytes);
    switch (head->kind) {
    case GP_DEFINE_NAME:
        GP_DEFINE(&definitions->packed, names, &name);
        break;
    case GP_DEFINE_NOTICE:
        add_notice(definitions, payload->text, head->payload_bytes);
        break;
    case GP_DEFINE_DEVICE:
        add_device(definitions, head->id, &payload->device);
        break;
    case GP_DEFINE_COMMUNICATOR:
        add_communicator(definitions, head->id, &payload->communicator);
        break;
    case GP_DEFINE_VARIABLES:
        add_variables(definitions, payload->text, head->payload_bytes);
        break;
    case GP_DEFINE_VERSION:
        gp_settings_add_version(&definitions->settings, &definitions->packed, head->id,
                                &payload->version);
        break;
    default:
        break;
    }
}

void gp_definitions_read(struct gp_definitions *definitions, struct gp_intake *intake)
{
    const struct gp_bookmark *mark = intake->bookmark;
    struct gp_ring_definition head;
    union gp_intake_payload payload;
    while (!definitions->full && definitions->packed.count < FRAME_WORTH_BYTES &&
           gp_intake_take_definition(intake, &head, &payload)) {
        add(definitions, &head, &payload);
        definitions->full = mark->read[GP_LANE_DEFINITIONS] - mark->skipped[GP_LANE_DEFINITIONS] >
                            MAX_LANE_TOTAL_BYTES;
        if (definitions->full)
            gp_definitions_notice(definitions, "the job has too many names and communicators; "
                                               "the later ones are left out");
    }
}

uint32_t gp_definitions_shape(struct gp_definitions *definitions, const struct gp_shape *given)
{
    if (gp_map_count(&definitions->shapes) > MAX_REMEMBERED_SHAPES)
        gp_map_clear(&definitions->shapes);
    uint32_t *id = gp_map_get(&definitions->shapes, given, sizeof *given, sizeof *id);
    if (*id)
        return *id;
    *id = ++definitions->last_shape;
    gp_define_shape(&definitions->packed, *id, given, 0);
    return *id;
}
