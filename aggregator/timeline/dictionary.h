/* Enters a source's definitions into it. */
#ifndef GP_TIMELINE_DICTIONARY_H
#define GP_TIMELINE_DICTIONARY_H

#include <regex.h>

#include "aggregator/timeline/source.h"
#include "proto/gpuprof.pb-c.h"

/* Each definition comes twice, and the first one counts. */
void gp_dictionary_add(struct gp_source *source, const Gp__Definitions *definitions);

/* In this order, once all are added. The second replaces its names by keys of the map, which must
 * outlive it. `communicates` matches further kernels that are communication, or is NULL. */
void gp_dictionary_demangle(struct gp_source *source);
void gp_dictionary_share(struct gp_source *source, struct gp_map *names);
void gp_dictionary_classify(struct gp_source *source, const regex_t *communicates);

void gp_dictionary_free(struct gp_source *source);

#endif
