/* Spells libraries' versions as people do. */
#ifndef GP_AGENT_VERSIONS_H
#define GP_AGENT_VERSIONS_H

#include "agent/ring.h"

const char *gp_version_borrow_name(uint32_t component); /* NULL if there is no such component */

/* The caller frees the result. */
char *gp_version_spell(enum gp_component component, const struct gp_ring_version *version);

#endif
