/* What outlives a drainer, so that another can carry on: the ring and the ledger of each guest.
 *
 * Their descriptors lie in the queue of a pair of sockets, which the wrapper holds open and never
 * reads. One drainer at a time uses a vault. */
#ifndef GP_AGENT_VAULT_H
#define GP_AGENT_VAULT_H

#include "agent/feed.h"

struct gp_vault {
    int ends[2];
};

/* False, with errno set, if it cannot be made. */
GP_NODISCARD bool gp_vault_open(struct gp_vault *vault);

/* Keeps the ring, whose descriptor stays the caller's, and gives a ledger that is kept with it.
 * NULL if there is no room. */
struct gp_ledger *gp_vault_deposit(const struct gp_vault *vault, int ring, uint64_t source,
                                   pid_t pid);

/* Lets go of a ledger and its ring. Accepts NULL. */
void gp_vault_release(const struct gp_vault *vault, struct gp_ledger *ledger);

/* Calls `adopt` for each guest of an earlier drainer. It owns the ledger, and borrows the ring. */
void gp_vault_inherit(const struct gp_vault *vault,
                      void (*adopt)(void *state, int ring, struct gp_ledger *ledger), void *state);

#endif
