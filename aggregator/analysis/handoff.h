/* What the owner of a source hands to the leader of its team. The leader has a reducer and workers
 * for every source, and these fill in the parts that reading the source would have. */
#ifndef GP_ANALYSIS_HANDOFF_H
#define GP_ANALYSIS_HANDOFF_H

#include "aggregator/analysis/profile.h"

/* Its latest window. */
void gp_handoff_window(struct gp_parcel *parcel, struct gp_reducer *reducer);

/* All that the member's reducers have, once they have finished. */
void gp_handoff_totals(void *profile, size_t member, struct gp_parcel *parcel);

#endif
