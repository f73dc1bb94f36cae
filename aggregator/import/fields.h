/* The values of one JSON object, as text. A list is spelled as Python would: "[[1, 2], []]". */
#ifndef GP_IMPORT_FIELDS_H
#define GP_IMPORT_FIELDS_H

#include <string.h>

#include "proto/array.h"
#include "proto/record.h"

enum gp_field {
    /* Of an event. */
    GP_FIELD_PHASE,
    GP_FIELD_CATEGORY,
    GP_FIELD_NAME,
    GP_FIELD_PID,
    GP_FIELD_TID,
    GP_FIELD_START,
    GP_FIELD_DURATION,

    /* Of its arguments. */
    GP_FIELD_CORRELATION,
    GP_FIELD_EXTERNAL_ID,
    GP_FIELD_DEVICE,
    GP_FIELD_STREAM,
    GP_FIELD_GRID,
    GP_FIELD_BLOCK,
    GP_FIELD_BYTES,
    GP_FIELD_LABEL,
    GP_FIELD_RANK,
    GP_FIELD_INPUT_DIMS,
    GP_FIELD_INPUT_TYPES,
    GP_FIELD_COLLECTIVE,
    GP_FIELD_TYPE,
    GP_FIELD_IN_ELEMENTS,
    GP_FIELD_OUT_ELEMENTS,
    GP_FIELD_GROUP_SIZE,
    GP_FIELD_GROUP_NAME,
    GP_FIELD_GROUP_ABOUT,
    GP_FIELD_GROUP_RANKS,
    GP_FIELD_PEER,
    GP_FIELD_MATCH_KEY,
    GP_FIELD_DEVICE_TYPE,
    GP_FIELD_ALLOCATED,
    GP_FIELD_RESERVED,

    /* Of the file, which also has a rank. */
    GP_FIELD_BASE_TIME,
    GP_FIELD_HOST,
    GP_FIELD_WORLD_SIZE,
    GP_FIELD_SIMULATED,
    GP_FIELD_WARNINGS,
    GP_FIELD_COUNT,
};

/* All zeroes has no values. */
struct gp_fields {
    uint64_t present;
    gp_bytes texts[GP_FIELD_COUNT]; /* each has a NUL after it, and may have some inside */
};

/* The field must have been set. */
static inline void gp_fields_append(struct gp_fields *fields, enum gp_field field, const void *text,
                                    size_t size)
{
    gp_bytes *own = &fields->texts[field];
    if (own->count + size >= own->capacity)
        GP_RESERVE(*own, own->count + size + 1);
    *(char *)mempcpy(own->items + own->count, text, size) = '\0';
    own->count += size;
}

static inline void gp_fields_set(struct gp_fields *fields, enum gp_field field, const void *text,
                                 size_t size)
{
    fields->present |= UINT64_C(1) << field;
    fields->texts[field].count = 0;
    gp_fields_append(fields, field, text, size);
}

void gp_fields_free(struct gp_fields *fields);

/* These give "" and 0 for a field that is absent. */
static inline const char *gp_fields_borrow(const struct gp_fields *fields, enum gp_field field)
{
    return fields->present >> field & 1 ? (const char *)fields->texts[field].items : "";
}

static inline size_t gp_fields_measure(const struct gp_fields *fields, enum gp_field field)
{
    return fields->present >> field & 1 ? fields->texts[field].count : 0;
}

int64_t gp_fields_integer(const struct gp_fields *fields, enum gp_field field, int64_t otherwise);

/* Reads microseconds exactly, which a double cannot. False if the field is no sane number. */
bool gp_fields_time(const struct gp_fields *fields, enum gp_field field, int64_t *ns);

/* Takes the next number from a text such as "[1, 2]" or "stream 7". False if it has no more. */
bool gp_fields_next_number(const char **text, int64_t *number);

/* The 3 of "RANK 3 - GPU" or "rank_3.json"; -1 if the text names no rank. */
int64_t gp_fields_find_rank(const char *text);

#endif
