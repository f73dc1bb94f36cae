/* Which part is which rank, and which cycle of it. */
#ifndef GP_IMPORT_LINEUP_H
#define GP_IMPORT_LINEUP_H

#include "aggregator/import/part.h"

/* Sets the job's parts and world size, and each part's rank and shift. Fails if the files cannot
 * all be from one job. */
GP_NODISCARD bool gp_lineup_settle(struct gp_trace_job *job, struct gp_error *err);

#endif
