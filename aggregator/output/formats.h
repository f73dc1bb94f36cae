/* The forms in which a report can be written out. Callers check the stream for write errors. */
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

#endif
