#include "aggregator/collect/spool.h"

#include "aggregator/collect/kinship.h"
#include "aggregator/collect/store.h"
#include "proto/file.h"
#include "proto/folder.h"

static bool import_source(struct gp_store *store, const char *spool, uint64_t source, size_t *added,
                          struct gp_error *err)
{
    char *path = gp_folder_source_path(spool, source);
    struct gp_mapping file = {0};
    bool ok = gp_file_map(path, &file, err);
    struct gp_frame_scan scan = {.data = file.data, .size = file.size};
    ok = ok && gp_store_merge(store, source, &scan, added, err);
    if (ok && scan.damaged_bytes + scan.tail_bytes)
        gp_say("%s: %zu damaged bytes were left out", path, scan.damaged_bytes + scan.tail_bytes);
    gp_file_unmap(&file);
    free(path);
    return ok;
}

static bool import_spool(struct gp_store *store, const char *spool, size_t *added,
                         struct gp_error *err)
{
    gp_numbers sources = {0};
    bool ok = gp_folder_list_sources(spool, &sources, err);
    GP_EACH (source, sources)
        ok = ok && import_source(store, spool, (uint64_t)*source, added, err);
    free(sources.items);
    return ok;
}

/* A folder that has only a claim is that of a job whose aggregator never started. */
static bool prepare(const char *run, struct gp_error *err)
{
    if (gp_folder_has(run, GP_FOLDER_MANIFEST))
        return true;
    if (!gp_folder_is_empty(run) && !gp_folder_has(run, GP_FOLDER_CLAIM))
        return gp_fail(err, "%s is neither a run nor empty; name a new folder", run);
    return gp_folder_create(run, 0, err);
}

bool gp_spool_import(char *const *paths, size_t count, const char *run, bool of_any_job,
                     size_t *added, struct gp_error *err)
{
    gp_strings spools = {0};
    struct gp_store *store = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = gp_folder_open(paths[i], &(uint64_t){0}, err);
        gp_strings_add(&spools, "%s", paths[i]);
    }
    ok = ok && (of_any_job || gp_kinship_sift(&spools, run, err)) && prepare(run, err) &&
         gp_store_open(run, true, &store, err);
    *added = 0;
    GP_EACH (spool, spools)
        ok = ok && import_spool(store, *spool, added, err);
    gp_store_free(store);
    gp_strings_free(&spools);
    return ok;
}
