#include "aggregator/timeline/levels.h"

static bool has_every_record(const struct gp_source *source)
{
    return !source->windowed && !source->windows.count && !source->digest && !source->dropped &&
           !source->damaged_bytes && !source->overwritten && source->produced == source->stored;
}

static void apply(struct gp_level *level, const struct gp_memory *record, bool whole)
{
    int64_t reserved_bytes = record->reserved - 1;
    level->at_ns = record->start_ns;
    level->kind = (enum gp_memory_kind)record->kind;
    level->change_bytes = record->bytes;
    level->driver_change_bytes = record->kind == GP_MEMORY_DIRECT ? record->bytes : 0;
    if (reserved_bytes >= 0 && level->reserved_bytes >= 0)
        level->driver_change_bytes = reserved_bytes - level->reserved_bytes;
    level->reserved_bytes = reserved_bytes;
    if (record->total) {
        level->bytes = record->total - 1;
        level->certainty = GP_LEVEL_EXACT;
        return;
    }
    level->bytes += record->bytes;
    bool relative = record->kind == GP_MEMORY_TENSOR;
    if (!whole || level->certainty == GP_LEVEL_UNKNOWN || llabs(level->bytes) > GP_SANE_LIMIT ||
        (!relative && level->bytes < 0)) {
        level->certainty = GP_LEVEL_UNKNOWN;
        level->bytes = 0;
    } else if (relative) {
        level->certainty = GP_LEVEL_RELATIVE;
    }
}

void gp_levels_visit(const struct gp_source *source,
                     void (*visit)(void *context, const struct gp_level *level), void *context,
                     struct gp_omissions *omissions)
{
    if (!source->memory_batches.count)
        return;
    struct gp_cursor *cursor = gp_cursor_new_memory(source);
    GP_ARRAY(struct gp_level) by_device = {0};
    bool whole = has_every_record(source);
    for (struct gp_memory record; gp_cursor_next_memory(cursor, &record);) {
        for (size_t device = by_device.count; device <= (size_t)record.device; device++)
            GP_PUSH(by_device) = (struct gp_level){.device = (int64_t)device, .reserved_bytes = -1};
        apply(&by_device.items[record.device], &record, whole && !gp_cursor_has_omitted(cursor));
        visit(context, &by_device.items[record.device]);
    }
    gp_cursor_free(cursor, omissions);
    free(by_device.items);
}
