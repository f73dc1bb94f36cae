#include "proto/define.h"

void gp_define_identity(gp_bytes *packed, Gp__Identity *identity)
{
    Gp__Definitions introduction = GP__DEFINITIONS__INIT;
    introduction.identity = identity;
    gp_message_append(packed, &introduction.base);
}

void gp_define_shape(gp_bytes *packed, uint32_t id, const struct gp_shape *given, uint32_t unknowns)
{
    Gp__Shape shape = GP__SHAPE__INIT;
    shape.id = id;
    shape.kind = given->kind;
    shape.name = given->name;
    shape.device = given->device;
    shape.stream = given->stream;
    shape.n_grid = shape.n_block = given->kind == GP_WORK_KERNEL ? GP_COUNT(given->grid) : 0;
    shape.grid = (uint32_t *)given->grid;
    shape.block = (uint32_t *)given->block;
    shape.link = given->link;
    shape.pageable = given->pageable != 0;
    shape.peer_device = given->peer_device;
    shape.unknowns = unknowns;
    GP_DEFINE(packed, shapes, &shape);
}
