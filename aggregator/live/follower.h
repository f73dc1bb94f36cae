/* Follows a run folder, and gives views of its latest stretch. The first view reads all the files;
 * a later one only what is new, and the stretch. Not thread-safe. */
#ifndef GP_LIVE_FOLLOWER_H
#define GP_LIVE_FOLLOWER_H

#include "aggregator/live/view.h"

struct gp_follower;

/* Borrows both arguments. */
struct gp_follower *gp_follower_new(const char *folder, const struct gp_run_options *options);
void gp_follower_free(struct gp_follower *follower);

/* Replaces the view, which must not outlive the follower. On failure it is untouched. */
GP_NODISCARD bool gp_follower_refresh(struct gp_follower *follower, struct gp_view *view,
                                      struct gp_error *err);

/* Opens the run's last moments, which is enough to find stalls. Free it before the next call. */
GP_NODISCARD bool gp_follower_glance(struct gp_follower *follower, struct gp_run **out,
                                     struct gp_error *err);

#endif
