/* A source's set-up, from what its tracer sends. Only changes are stored, up to a limit. */
#ifndef GP_AGENT_SETTINGS_H
#define GP_AGENT_SETTINGS_H

#include "agent/ring.h"
#include "proto/map.h"

/* All zeroes to begin with. */
struct gp_settings {
    struct gp_map by_name;
    size_t stored, snapshots;
    bool full; /* something was left out */
};

void gp_settings_free(struct gp_settings *settings);

/* These append to a Definitions message. */
void gp_settings_add(struct gp_settings *settings, gp_bytes *packed, const char *name,
                     const char *value);
void gp_settings_add_variables(struct gp_settings *settings, gp_bytes *packed, const char *snapshot,
                               size_t size);
void gp_settings_add_version(struct gp_settings *settings, gp_bytes *packed, uint32_t component,
                             const struct gp_ring_version *version);

#endif
