#include "aggregator/import/part.h"

uint32_t gp_trace_file_name(struct gp_trace_file *file, const char *text, size_t size)
{
    if (!size)
        return 0;
    uint32_t *id = gp_map_get(&file->name_ids, text, size, sizeof *id);
    if (!*id) {
        GP_PUSH(file->names) = (struct gp_trace_name){gp_map_borrow_key(id), size};
        *id = (uint32_t)file->names.count;
    }
    return *id;
}

uint32_t gp_trace_file_shape(struct gp_trace_file *file, const struct gp_trace_shape *shape)
{
    uint32_t *id = gp_map_get(&file->shape_ids, shape, sizeof *shape, sizeof *id);
    if (!*id) {
        GP_PUSH(file->shapes) = *shape;
        *id = (uint32_t)file->shapes.count;
    }
    return *id;
}

void gp_trace_file_free(struct gp_trace_file *file)
{
    GP_EACH (part, file->parts) {
        free(part->host);
        free(part->frames.items);
        free(part->operations.items);
    }
    gp_map_clear(&file->name_ids);
    gp_map_clear(&file->shape_ids);
    free(file->names.items);
    free(file->shapes.items);
    free(file->devices.items);
    free(file->parts.items);
    free(file->trouble);
    free(file->warnings);
    free(file->gaps.items);
}
