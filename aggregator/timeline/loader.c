#include "aggregator/timeline/loader.h"

#include "aggregator/timeline/handover.h"
#include "proto/clock.h"
#include "proto/progress.h"

#define CLOSING_WAIT_NS (2 * GP_SECOND)

struct loader {
    struct gp_run *run;
    uint64_t reference;
    bool ok;
    struct gp_error *err;
};

/* When a job is killed, its agents are still delivering as the user's next command starts. */
static bool is_live(const char *folder, bool at_once)
{
    int64_t deadline_ns = gp_clock_now() + (at_once ? 0 : CLOSING_WAIT_NS);
    while (gp_folder_is_live(folder)) {
        if (gp_clock_now() >= deadline_ns)
            return true;
        gp_clock_sleep(10 * GP_MS);
    }
    return false;
}

/* The leader looks, for all. */
static bool list_sources(struct loader *loader, const char *folder, bool at_once)
{
    struct gp_run *run = loader->run;
    const struct gp_team *team = run->team;
    gp_numbers ids = {0};
    bool leads = gp_team_leads(team);
    bool ok = !leads || gp_folder_open(folder, &loader->reference, loader->err);
    run->live = ok && leads && is_live(folder, at_once);
    ok = ok && (!leads || gp_folder_list_sources(folder, &ids, loader->err));
    gp_team_announce(team, &run->live, sizeof run->live);
    gp_team_announce(team, &loader->reference, sizeof loader->reference);
    gp_team_announce(team, &ids.count, sizeof ids.count);
    GP_RESERVE(ids, ids.count);
    gp_team_announce(team, ids.items, ids.count * sizeof *ids.items);
    for (size_t i = 0; i < ids.count; i++) {
        uint64_t id = (uint64_t)ids.items[i];
        GP_PUSH(run->sources) = (struct gp_source){
            id, .stream.path = gp_folder_source_path(folder, id), .owner = i % team->size};
    }
    free(ids.items);
    return gp_team_agree(team, ok, loader->err);
}

static void index_source(void *context, const struct gp_source *source, struct gp_parcel *result)
{
    (void)context;
    struct gp_index index;
    struct gp_error err = {0};
    bool ok = gp_stream_index(&source->stream, &index, &err);
    GP_CARRY(result, ok);
    if (ok)
        gp_index_carry(result, &index);
    else
        GP_CARRY(result, err);
    gp_index_free(&index);
    gp_progress_add(1);
}

static void read_source(void *context, const struct gp_source *listed, struct gp_parcel *result)
{
    struct loader *loader = context;
    struct gp_source *source = &loader->run->sources.items[listed - loader->run->sources.items];
    struct gp_index index = {0};
    if (!loader->ok)
        return;
    GP_CARRY(result, loader->ok);
    if (!loader->ok) {
        GP_CARRY(result, *loader->err);
        return;
    }
    gp_index_carry(result, &index);
    gp_source_read(source, &index, &loader->reference);
    gp_index_free(&index);
    if (!gp_run_owns(loader->run, source))
        gp_source_shed(source, gp_team_leads(loader->run->team));
}

bool gp_loader_load(struct gp_run *run, const char *folder, bool at_once, struct gp_error *err)
{
    struct loader loader = {run, .ok = true, .err = err};
    if (!list_sources(&loader, folder, at_once))
        return false;
    gp_progress_begin("opening the run",
                      run->shows_progress ? (int64_t)(run->sources.count / run->team->size) : 0);
    gp_run_share_out(run, index_source, read_source, &loader, true);
    gp_progress_end();
    gp_handover_join_clocks(run, loader.reference);
    return loader.ok;
}
