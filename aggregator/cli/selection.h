/* The options that choose a part of a run. */
#ifndef GP_CLI_SELECTION_H
#define GP_CLI_SELECTION_H

#include "aggregator/analysis/report.h"

/* "5-9", "5-" or "5". NULL changes nothing. */
GP_NODISCARD bool gp_selection_parse_steps(const char *text, struct gp_cover_request *request,
                                           struct gp_error *err);

/* "0,4-7". Sets the entry in `chosen` of each source that has one of these ranks. */
GP_NODISCARD bool gp_selection_parse_ranks(const char *text, const struct gp_run *run, bool *chosen,
                                           struct gp_error *err);

/* A table's name, or its last part where no other name ends so. NULL changes nothing. */
GP_NODISCARD bool gp_selection_parse_table(const char *text, enum gp_table_id *id,
                                           struct gp_error *err);

#endif
