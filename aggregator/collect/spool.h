/* Adds what agents could not deliver to a run. */
#ifndef GP_COLLECT_SPOOL_H
#define GP_COLLECT_SPOOL_H

#include <stddef.h>

#include "proto/error.h"

/* Makes the run if need be. Importing a spool twice changes nothing, and the spools are left as
 * they are. *added counts the frames that were new. */
GP_NODISCARD bool gp_spool_import(char *const *paths, size_t count, const char *run,
                                  bool of_any_job, size_t *added, struct gp_error *err);

#endif
