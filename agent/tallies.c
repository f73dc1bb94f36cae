#include "agent/tallies.h"

#include "proto/frame.h"
#include "proto/gpuprof.pb-c.h"

enum {
    MAX_TALLIES = 1 << 18,
    MAX_BYTES = 128 << 10, /* of one status */
};

struct total {
    Gp__Tally tally;
    bool changed;
};

bool gp_tallies_add(struct gp_tallies *tallies, const struct gp_call *operation)
{
    const int64_t key[] = {operation->communicator, operation->op};
    if (gp_map_count(&tallies->totals) >= MAX_TALLIES &&
        !gp_map_find(&tallies->totals, key, sizeof key))
        return false;
    struct total *total = gp_map_get(&tallies->totals, key, sizeof key, sizeof *total);
    Gp__Tally *tally = &total->tally;
    if (!tally->count) {
        gp__tally__init(tally);
        tally->communicator = (uint32_t)operation->communicator;
        tally->op = (uint32_t)operation->op;
        tally->shares = (operation->flags & GP_CALL_SHARE) != 0;
    }
    tally->count++;
    tally->bytes += (uint64_t)operation->bytes;
    total->changed = true;
    return true;
}

bool gp_tallies_pack(struct gp_tallies *tallies, gp_bytes *status)
{
    size_t limit = status->count + MAX_BYTES;
    for (struct total *total = gp_map_first(&tallies->totals); total; total = gp_map_next(total)) {
        if (!total->changed)
            continue;
        if (status->count >= limit)
            return true;
        Gp__Status message = GP__STATUS__INIT;
        message.n_tallies = 1;
        message.tallies = (Gp__Tally *[]){&total->tally};
        gp_message_append(status, &message.base);
        total->changed = false;
    }
    return false;
}

void gp_tallies_free(struct gp_tallies *tallies)
{
    gp_map_clear(&tallies->totals);
}
