/* Gives a source's ids to what its files define, and packs the definitions. */
#ifndef GP_IMPORT_GLOSSARY_H
#define GP_IMPORT_GLOSSARY_H

#include "aggregator/import/part.h"

/* All zeroes is an empty glossary. */
struct gp_glossary {
    gp_bytes packed;                 /* the latest definitions, */
    GP_ARRAY(gp_bytes) frames_worth; /* and the earlier ones */
    struct gp_map names, shapes, devices, communicators;
    const struct gp_trace_file *file; /* at hand, */
    uint32_t *name_ids, *shape_ids;   /* and what its ids have become */
};

void gp_glossary_turn_to(struct gp_glossary *glossary, const struct gp_trace_file *file);
void gp_glossary_free(struct gp_glossary *glossary);

/* These take the file's id, and return the source's. */
uint32_t gp_glossary_name(struct gp_glossary *glossary, int64_t id);
uint32_t gp_glossary_shape(struct gp_glossary *glossary, int64_t id);

uint32_t gp_glossary_communicator(struct gp_glossary *glossary,
                                  const struct gp_trace_operation *operation);

#endif
