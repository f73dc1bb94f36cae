/* The forms in which a report can be written out. Callers check the stream for write errors. */
#ifndef GP_OUTPUT_FORMATS_H
#define GP_OUTPUT_FORMATS_H

#include <stdio.h>

#include "aggregator/analysis/report.h"
#include "aggregator/analysis/whatif.h"
#include "aggregator/live/view.h"
#include "aggregator/roofline/roofline.h"
#include "aggregator/study/study.h"

/* text.c. The summary is the report's opening: its findings and warnings. */
void gp_output_text(FILE *out, const struct gp_report *report);
void gp_output_summary(FILE *out, const struct gp_report *report);

/* study_text.c */
void gp_output_study_text(FILE *out, const struct gp_study *study);
void gp_output_whatif_text(FILE *out, const struct gp_whatif *whatif);

/* roofline_text.c */
void gp_output_roofline_text(FILE *out, const struct gp_roofline *roofline);

/* json.c */
void gp_output_json(FILE *out, const struct gp_report *report);
void gp_output_study_json(FILE *out, const struct gp_study *study);
void gp_output_whatif_json(FILE *out, const struct gp_whatif *whatif);
void gp_output_roofline_json(FILE *out, const struct gp_roofline *roofline);
void gp_output_view_json(FILE *out, const struct gp_view *view);

/* live/prometheus.c. Its text format, version 0.0.4. */
void gp_output_prometheus(FILE *out, const struct gp_view *view);

/* machine_text.c: a part of the report's text. */
void gp_output_machine_text(FILE *out, const struct gp_report *report);

/* csv.c */
void gp_output_csv(FILE *out, const struct gp_report *report, enum gp_table_id id);

#endif
