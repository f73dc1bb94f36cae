/* The text by which a run folder says whose it is: the job's id, then the names of its master.
 *
 * Nodes need not name the master alike. It may call itself localhost, and others may use its name
 * or one of its addresses. */
#ifndef GP_LAUNCH_CLAIM_H
#define GP_LAUNCH_CLAIM_H

#include "launch/launcher.h"

/* May wait for the name service. The caller frees the text. */
char *gp_claim_make(const struct gp_launcher *launcher);

bool gp_claim_matches(const char *ours, const char *theirs);

#endif
