/* The forms in which a run can be written out. Callers check the stream for write errors. */
#ifndef GP_OUTPUT_FORMATS_H
#define GP_OUTPUT_FORMATS_H

#include <stdio.h>

#include "aggregator/analysis/report.h"

/* text.c. The summary is the report's opening: its findings and warnings. */
void gp_output_text(FILE *out, const struct gp_report *report);
void gp_output_summary(FILE *out, const struct gp_report *report);

/* json.c */
void gp_output_json(FILE *out, const struct gp_report *report);

/* csv.c */
void gp_output_csv(FILE *out, const struct gp_report *report, enum gp_table_id id);

struct gp_export {
    const struct gp_run *run;
    const struct gp_cover *cover; /* of chosen steps; NULL for every record */
    const bool *shown;            /* by source; NULL for all */
};

/* perfetto.c. Returns the number of slices, and adds what it left out to `warnings`. */
size_t gp_output_perfetto(FILE *out, const struct gp_export *what, gp_strings *warnings);

#endif
