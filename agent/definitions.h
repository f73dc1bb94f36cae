/* The definitions of one source that are still to be framed. */
#ifndef GP_AGENT_DEFINITIONS_H
#define GP_AGENT_DEFINITIONS_H

#include "agent/intake.h"
#include "agent/settings.h"
#include "proto/gpuprof.pb-c.h"
#include "proto/map.h"

struct gp_new_gpu {
    uint32_t index;
    struct gp_ring_device device;
};

/* All zeroes to begin with. */
struct gp_definitions {
    gp_bytes packed;                  /* a Definitions message; the caller empties it */
    gp_strings notices;               /* copies of the tracer's, to show the user; likewise */
    GP_ARRAY(struct gp_new_gpu) gpus; /* likewise, to be sampled */
    struct gp_settings settings;
    struct gp_map shapes;
    uint32_t last_shape;
    size_t notice_count;
    bool full; /* the ring has given too much, and is read no further */
};

void gp_definitions_free(struct gp_definitions *definitions);
void gp_definitions_identify(struct gp_definitions *definitions, Gp__Identity *identity,
                             const gp_strings *notices);

/* Adds a notice, for both the report and the user. */
void gp_definitions_notice(struct gp_definitions *definitions, const char *text);

/* Takes definitions from the ring, until it is empty or there is a frame's worth. */
void gp_definitions_read(struct gp_definitions *definitions, struct gp_intake *intake);

/* The shape's id, defining it if it is new. */
uint32_t gp_definitions_shape(struct gp_definitions *definitions, const struct gp_shape *shape);

#endif
