/* An aggregator's hold on its run: the folder, the key, its address and the store. */
#ifndef GP_COLLECT_TENURE_H
#define GP_COLLECT_TENURE_H

#include "aggregator/collect/collector.h"
#include "aggregator/collect/listener.h"
#include "aggregator/collect/store.h"

/* Set the settings, and `hold` to -1; zero the rest. End it even if it did not begin. */
struct gp_tenure {
    const struct gp_collector_settings *settings;
    struct gp_key key;
    struct gp_listener listener;
    struct gp_store *store;
    int hold;
    bool resumed; /* it carries on for an aggregator that was killed */
    bool owns_folder;
};

/* Takes the folder, or a share of it, and listens. */
GP_NODISCARD bool gp_tenure_begin(struct gp_tenure *tenure, struct gp_error *err);

/* Tells agents where it listens, and opens the store. `reference` names this process's clock. */
GP_NODISCARD bool gp_tenure_publish(struct gp_tenure *tenure, uint64_t reference,
                                    struct gp_error *err);

/* Stops writing. The first aggregator also leaves the folder as it will stay. */
void gp_tenure_close_folder(struct gp_tenure *tenure);
void gp_tenure_end(struct gp_tenure *tenure);

#endif
