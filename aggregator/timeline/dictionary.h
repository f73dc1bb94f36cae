/* Enters a source's definitions into it. */
#ifndef GP_TIMELINE_DICTIONARY_H
#define GP_TIMELINE_DICTIONARY_H

#include <regex.h>

#include "aggregator/timeline/source.h"
#include "proto/gpuprof.pb-c.h"

/* Each definition comes twice, and the first one counts. */
void gp_dictionary_add(struct gp_source *source, const Gp__Definitions *definitions);

/* Demangles the names, and names and classifies the shapes. A kernel that matches `communicates`,
 * if that is not NULL, is communication. Call it once, after the last definition. */
void gp_dictionary_finish(struct gp_source *source, const regex_t *communicates);

void gp_dictionary_free(struct gp_source *source);

#endif
