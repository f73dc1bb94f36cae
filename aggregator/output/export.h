/* The part of a run that is exported, and the formats that can hold it. */
#ifndef GP_OUTPUT_EXPORT_H
#define GP_OUTPUT_EXPORT_H

#include "aggregator/output/destination.h"
#include "aggregator/steps/cover.h"

struct gp_export {
    const struct gp_run *run;
    const struct gp_steps *steps; /* NULL if they were not looked for */
    const struct gp_cover *cover; /* likewise */
    gp_strings *warnings;         /* is added to */

    bool *shown;                   /* by source */
    size_t first_step, step_count; /* from 0; with a count of 0, steps cut nothing */
    int64_t until_ns;              /* cuts only if steps do not; INT64_MAX for the end */

    bool was_cut;   /* by gp_export_fit() */
    size_t records; /* that have been written */
};

/* fit.c. Narrows an export of everything to at most so many records, using its steps. Returns a
 * sentence on what is left, which the caller frees, or NULL if everything fits. */
char *gp_export_fit(struct gp_export *what, size_t limit);

/* Whether the run could have more records than this. It reads none of them. */
bool gp_export_may_exceed(const struct gp_run *run, size_t limit);

/* These write the destination's draft. Each is in the file of its name. */
GP_NODISCARD bool gp_export_perfetto(struct gp_export *what, struct gp_destination *to,
                                     struct gp_error *err);
GP_NODISCARD bool gp_export_chrome(struct gp_export *what, struct gp_destination *to,
                                   struct gp_error *err);
GP_NODISCARD bool gp_export_sqlite(struct gp_export *what, struct gp_destination *to,
                                   struct gp_error *err);
GP_NODISCARD bool gp_export_tensorboard(struct gp_export *what, struct gp_destination *to,
                                        struct gp_error *err);

#endif
