#include "aggregator/collect/kinship.h"

#include "proto/file.h"
#include "proto/folder.h"
#include "proto/frame.h"
#include "proto/wire.h"

struct contents {
    gp_numbers sources, jobs;
};

/* 0 if it does not say, as when its beginning was delivered and the rest spooled. */
static uint64_t read_job(const char *folder, uint64_t source)
{
    char *path = gp_folder_source_path(folder, source);
    struct gp_mapping file = {0};
    struct gp_error ignored; /* whoever reads its records tells of that */
    uint64_t job = 0;
    bool searching = gp_file_map(path, &file, &ignored);
    struct gp_frame_scan scan = {.data = file.data, .size = file.size};
    for (struct gp_frame frame; searching && gp_frame_next(&scan, &frame);) {
        Gp__Definitions *defined = frame.kind == GP_FRAME_DEFINITIONS
                                       ? gp_frame_unpack(&frame, &gp__definitions__descriptor)
                                       : NULL;
        searching = !defined || !defined->identity;
        job = searching ? 0 : defined->identity->job;
        gp_message_free(defined);
    }
    gp_file_unmap(&file);
    free(path);
    return job;
}

static bool holds(const gp_numbers *numbers, int64_t number)
{
    GP_EACH (one, *numbers)
        if (*one == number)
            return true;
    return false;
}

static bool meet(const gp_numbers *a, const gp_numbers *b)
{
    GP_EACH (one, *a)
        if (holds(b, *one))
            return true;
    return false;
}

static bool survey(const char *folder, struct contents *out, struct gp_error *err)
{
    bool ok = gp_folder_list_sources(folder, &out->sources, err);
    GP_EACH (source, out->sources) {
        int64_t job = (int64_t)read_job(folder, (uint64_t)*source);
        if (job && !holds(&out->jobs, job))
            GP_PUSH(out->jobs) = job;
    }
    return ok;
}

static void free_contents(struct contents *contents)
{
    free(contents->sources.items);
    free(contents->jobs.items);
}

static bool keep_those_of(const struct contents *run, gp_strings *spools, struct gp_error *err)
{
    size_t kept = 0;
    bool ok = true;
    GP_EACH (spool, *spools) {
        struct contents own = {0};
        ok = ok && survey(*spool, &own, err);
        if (!ok || meet(&own.jobs, &run->jobs) || meet(&own.sources, &run->sources)) {
            spools->items[kept++] = *spool;
        } else {
            gp_say("%s is left out: it is another job's", *spool);
            free(*spool);
        }
        free_contents(&own);
    }
    spools->count = kept;
    return ok && (kept || gp_fail(err, "no spool is of the run's job; --any-job adds them anyway"));
}

static bool check_agreement(const gp_strings *spools, struct gp_error *err)
{
    struct contents first = {0};
    const char *named = NULL;
    bool ok = true;
    GP_EACH (spool, *spools) {
        struct contents own = {0};
        ok = ok && survey(*spool, named ? &own : &first, err);
        if (ok && own.jobs.count && !meet(&own.jobs, &first.jobs))
            ok = gp_fail(err,
                         "%s and %s are of different jobs. Import one spool of the job that you "
                         "want, and then all again; or give --any-job",
                         named, *spool);
        named = !named && first.jobs.count ? *spool : named;
        free_contents(&own);
    }
    free_contents(&first);
    return ok;
}

bool gp_kinship_sift(gp_strings *spools, const char *run, struct gp_error *err)
{
    struct contents own = {0};
    bool ok = (!gp_folder_has(run, GP_FOLDER_MANIFEST) || survey(run, &own, err)) &&
              (own.jobs.count ? keep_those_of(&own, spools, err) : check_agreement(spools, err));
    free_contents(&own);
    return ok;
}
