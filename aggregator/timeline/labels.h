/* What a source's NVTX ranges mean, as far as their names tell. */
#ifndef GP_TIMELINE_LABELS_H
#define GP_TIMELINE_LABELS_H

#include "aggregator/timeline/source.h"

enum gp_label_owner {
    GP_LABEL_PROGRAM,
    GP_LABEL_PYTORCH, /* an operator or one of its own labels, under emit_nvtx */
    GP_LABEL_LIBRARY,
};

enum gp_label_meaning {
    GP_MEANS_NOTHING,
    GP_MEANS_STEP,
    GP_MEANS_FORWARD,
    GP_MEANS_BACKWARD,
    GP_MEANS_UPDATE,    /* once for each optimizer update */
    GP_MEANS_OPTIMIZER, /* its other work */
    GP_MEANS_DATA,
};

/* All the ranges of one name. */
struct gp_label {
    enum gp_label_owner owner;
    enum gp_label_meaning meaning;
    int64_t count, marks;      /* marks are among the count */
    int64_t time_ns, first_ns; /* their sum, and the first one's start */
    int64_t least_number, most_number;
    int64_t thread; /* of the first */
};

struct gp_labels {
    const struct gp_source *source;
    struct gp_label *by_name; /* as many as the source has names; NULL if it has no ranges */
    int64_t lead_thread;      /* the one that runs the program's loop */
};

void gp_labels_read(struct gp_labels *labels, const struct gp_source *source);
void gp_labels_free(struct gp_labels *labels);

/* Whether the numbers of these ranges count executions ("step 7"), and do not name parts
 * ("layer 7"). */
bool gp_label_counts_up(const struct gp_label *label);

/* A range's text, with its number if that is not 0. The caller frees it. */
char *gp_label_text(const struct gp_source *source, int64_t name, int64_t number);

/* What the texts of a name's ranges share: "step" for "step #7". The caller frees it. */
char *gp_label_stem(const struct gp_source *source, int64_t name);

#endif
