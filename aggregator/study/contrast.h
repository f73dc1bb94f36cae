/* One configuration against the baseline. */
#ifndef GP_STUDY_CONTRAST_H
#define GP_STUDY_CONTRAST_H

#include "aggregator/study/entries.h"

enum gp_verdict {
    GP_VERDICT_BASELINE,
    GP_VERDICT_FASTER,
    GP_VERDICT_SLOWER,
    GP_VERDICT_NOISE,
    GP_VERDICT_TOO_SHORT,    /* from here, no verdict */
    GP_VERDICT_OTHER_PASSES, /* and no speed-up either */
};

enum gp_step_part {
    GP_PART_COMPUTE,
    GP_PART_TRANSFER,
    GP_PART_WAITING,
    GP_PART_IDLE,
    GP_PART_COPIES,
    GP_PART_UNMATCHED,
    GP_PARTS,
};

struct gp_contrast {
    const struct gp_configuration *of, *baseline;
    struct gp_ratio speedup;
    enum gp_verdict verdict;
    double scale;               /* of its step, to the baseline's work */
    double change_ns[GP_PARTS]; /* for that work */
};

/* verdicts.c: the sentences, from contrasts that are in order with the best first. */
void gp_contrasts_tell(struct gp_study *study, const struct gp_contrast *all, size_t count);

/* compare.c */
struct gp_contrast gp_contrast_of(const struct gp_configuration *of,
                                  const struct gp_configuration *baseline);

#endif
