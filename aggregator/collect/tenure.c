#include "aggregator/collect/tenure.h"

#include <inttypes.h>
#include <unistd.h>

#include "aggregator/collect/succession.h"
#include "proto/file.h"
#include "proto/folder.h"
#include "proto/lobby.h"

#define FIRST_AGGREGATOR_WAIT_NS (10 * GP_SECOND) /* a script may start them all at once */

static bool claim_folder(struct gp_tenure *tenure, struct gp_error *err)
{
    const char *folder = tenure->settings->folder;
    tenure->resumed = gp_succession_is_open(folder, tenure->settings->claimed);
    if (tenure->resumed) /* whoever has the store is the one successor */
        return !gp_folder_has(folder, GP_FOLDER_MANIFEST) ||
               gp_store_open(folder, true, &tenure->store, err);
    tenure->owns_folder = tenure->settings->claimed;
    if (!tenure->owns_folder && gp_folder_is_empty(folder) &&
        !(gp_file_make_folder(folder, err) &&
          gp_folder_claim(folder, GP_FOLDER_ANY_JOB, &tenure->owns_folder, err)))
        return false;
    if (gp_folder_has(folder, GP_FOLDER_MANIFEST))
        tenure->owns_folder = false;
    return tenure->owns_folder ||
           gp_fail(err, "%s is not empty, and a run is never overwritten; name a new folder",
                   folder);
}

static bool claim_share(struct gp_tenure *tenure, struct gp_error *err)
{
    const struct gp_collector_settings *settings = tenure->settings;
    const char *folder = settings->folder;
    int64_t deadline_ns = gp_clock_now() + FIRST_AGGREGATOR_WAIT_NS;
    /* Listing the folder also makes NFS look again for files that it has found missing. */
    while ((gp_folder_is_empty(folder) || !gp_folder_has(folder, GP_FOLDER_MANIFEST)) &&
           gp_clock_now() < deadline_ns && !*settings->stop)
        gp_clock_sleep(20 * GP_MS);
    if (!gp_folder_has(folder, GP_FOLDER_CONTACT))
        return gp_fail(err,
                       "--share: no aggregator is at work in %s. Start the first without --share, "
                       "in a folder that this host shares",
                       folder);
    if (!gp_lobby_open(folder, err))
        return false;
    if (!gp_lobby_hold_share(folder, settings->share, &tenure->hold))
        return gp_fail(err, "another aggregator has share %" PRId64 " of %s", settings->share,
                       folder);
    char *contact = gp_lobby_read_contact(folder, settings->share);
    tenure->resumed = contact;
    free(contact);
    return gp_store_open(folder, false, &tenure->store, err);
}

/* The folder gets a copy of the user's key too, for agents that find us through it. */
static bool prepare_key(struct gp_tenure *tenure, struct gp_error *err)
{
    const char *given = tenure->settings->key_file;
    char *own = gp_format("%s/" GP_FOLDER_KEY, tenure->settings->folder), *text = NULL;
    const char *path = given ? given : own;
    bool ok =
        (access(path, F_OK) == 0 || gp_key_create(path, err)) &&
        gp_key_load(path, &tenure->key, err) &&
        (!given || (gp_file_read(given, &text, err) && gp_file_publish(own, text, 0600, err)));
    free(text);
    free(own);
    return ok;
}

static bool listen_at(struct gp_tenure *tenure, const char *address, struct gp_error *err)
{
    if (gp_listener_open(&tenure->listener, address, &tenure->key, err))
        return true;
    gp_listener_close(&tenure->listener);
    tenure->listener = (struct gp_listener){0};
    return false;
}

static bool listen_for_agents(struct gp_tenure *tenure, struct gp_error *err)
{
    const struct gp_collector_settings *settings = tenure->settings;
    int port = tenure->resumed ? gp_succession_clear(settings->folder, settings->share) : 0;
    if (settings->address)
        return listen_at(tenure, settings->address, err);
    if (settings->local) /* the temporary folder may be full or read-only */
        return listen_at(tenure, NULL, err) || listen_at(tenure, "127.0.0.1:0", err);
    /* Agents that were given an address know no other. */
    char *as_before = gp_format("0.0.0.0:%d", port);
    bool ok = listen_at(tenure, as_before, err) || (port && listen_at(tenure, "0.0.0.0:0", err));
    free(as_before);
    return ok;
}

bool gp_tenure_begin(struct gp_tenure *tenure, struct gp_error *err)
{
    return (tenure->settings->share ? claim_share : claim_folder)(tenure, err) &&
           prepare_key(tenure, err) && listen_for_agents(tenure, err);
}

bool gp_tenure_publish(struct gp_tenure *tenure, uint64_t reference, struct gp_error *err)
{
    const char *folder = tenure->settings->folder;
    int64_t share = tenure->settings->share;
    if (!share)
        tenure->hold = gp_folder_hold(folder);
    /* In this order: to an agent, a manifest without a contact is a run that is over. */
    if (!gp_lobby_write_contact(folder, share, &tenure->listener.published, err) ||
        !(tenure->store || (gp_folder_create(folder, reference, err) &&
                            gp_store_open(folder, true, &tenure->store, err))))
        return false;
    tenure->owns_folder = !share;
    return true;
}

void gp_tenure_close_folder(struct gp_tenure *tenure)
{
    const char *folder = tenure->settings->folder;
    bool begun = tenure->store;
    gp_store_free(tenure->store);
    tenure->store = NULL;
    if (!tenure->owns_folder)
        return;
    tenure->owns_folder = false;
    gp_lobby_close(folder);
    char *log = gp_folder_read(folder, GP_FOLDER_LOG);
    if (begun && log && !*log)
        gp_folder_remove(folder, GP_FOLDER_LOG);
    free(log);
    if (!begun && !tenure->settings->claimed) /* so that the user can try again */
        gp_folder_remove(folder, GP_FOLDER_CLAIM);
}

void gp_tenure_end(struct gp_tenure *tenure)
{
    if (tenure->hold >= 0)
        close(tenure->hold);
    gp_listener_close(&tenure->listener);
}
