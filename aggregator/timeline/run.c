#include "aggregator/timeline/run.h"

#include <inttypes.h>
#include <string.h>

#include "aggregator/timeline/attempts.h"
#include "aggregator/timeline/dictionary.h"
#include "aggregator/timeline/handover.h"
#include "aggregator/timeline/health.h"
#include "aggregator/timeline/loader.h"
#include "aggregator/timeline/members.h"
#include "aggregator/timeline/traced.h"
#include "proto/progress.h"
#include "proto/text.h"

/* Drops the sources of other attempts, and those of which nothing can be read. */
static bool choose_attempt(struct gp_run *run, int64_t wanted, struct gp_error *err)
{
    int64_t latest = 0;
    gp_attempts_number(run);
    GP_EACH (source, run->sources)
        latest = GP_MAX(latest, source->attempt);
    run->attempt = wanted < 0 ? latest : wanted;

    size_t kept = 0, others = 0;
    GP_EACH (source, run->sources) {
        if (!source->identified)
            gp_strings_add(&run->warnings,
                           "%s is left out: its beginning is missing or damaged. "
                           "If it is from a spool, `gpuprof import` it into its run",
                           source->stream.path);
        others += source->identified && source->attempt != run->attempt;
        if (source->identified && source->attempt == run->attempt)
            run->sources.items[kept++] = *source;
        else
            gp_source_free(source);
    }
    run->sources.count = kept;
    if (!kept && wanted > 0)
        return gp_misuse(err, "%s has no attempt %" PRId64 "; its latest is %" PRId64, run->path,
                         wanted, latest);
    if (others)
        gp_strings_add(&run->warnings,
                       "The job was restarted. This is attempt %" PRId64
                       "; --attempt chooses another",
                       run->attempt);
    return true;
}

static int64_t wall_ahead_of_reference(const struct gp_source *source)
{
    const struct gp_offset *first = source->wall.points.items;
    return first->offset_ns + gp_clock_fit_offset(&source->clock, first->at_ns - first->offset_ns);
}

/* A source that never reached the aggregator has only its wall clock to go by. */
static void place_unmeasured(struct gp_run *run)
{
    const struct gp_source *anchor = NULL;
    GP_EACH (source, run->sources)
        if (source->wall.points.count &&
            (!anchor || (source->clock.measured && !anchor->clock.measured)))
            anchor = source;
    int64_t ahead_ns = anchor ? wall_ahead_of_reference(anchor) : 0;
    GP_EACH (source, run->sources)
        if (!source->clock.measured && source->wall.points.count)
            GP_PUSH(source->clock.knots) =
                (struct gp_offset){0, ahead_ns - source->wall.points.items[0].offset_ns};
}

static bool name_kernels(struct gp_run *run, const char *pattern, struct gp_error *err)
{
    regex_t regex;
    int failure = pattern ? regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) : 0;
    if (failure) {
        char cause[128];
        regerror(failure, &regex, cause, sizeof cause);
        return gp_misuse(err, "--comm-kernel: '%s' is not a regular expression: %s", pattern,
                         cause);
    }
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < run->sources.count; i++)
        gp_dictionary_demangle(&run->sources.items[i]);
    GP_EACH (source, run->sources)
        gp_dictionary_share(source, &run->names);
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < run->sources.count; i++)
        gp_dictionary_classify(&run->sources.items[i], pattern ? &regex : NULL);
    if (pattern)
        regfree(&regex);
    return true;
}

/* Frees the run on failure. */
static bool settle(struct gp_run *run, bool loaded, const struct gp_run_options *options,
                   struct gp_run **out, struct gp_error *err)
{
    if (!loaded || !choose_attempt(run, options->attempt, err) ||
        !name_kernels(run, options->comm_kernel, err)) {
        gp_run_free(run);
        return false;
    }
    GP_EACH (source, run->sources) {
        run->simulated |= source->simulated;
        run->imported |= source->imported;
    }
    gp_members_settle(run);
    if (!run->imported)
        place_unmeasured(run);
    gp_traced_find(run);
    gp_health_check(run);
    *out = run;
    return true;
}

static struct gp_run *new_run(const char *path, const struct gp_team *team)
{
    struct gp_run *run = gp_alloc(1, sizeof *run);
    run->path = gp_text_clean(path);
    run->team = team ? team : &gp_team_of_one;
    return run;
}

bool gp_run_open(const char *folder, const struct gp_run_options *options, struct gp_run **out,
                 struct gp_error *err)
{
    struct gp_run *run = new_run(folder, options->team);
    run->shows_progress = !options->at_once;
    return settle(run, gp_loader_load(run, folder, options->at_once, err), options, out, err);
}

bool gp_run_adopt(const char *path, gp_source_images *sources, const struct gp_run_options *options,
                  struct gp_run **out, struct gp_error *err)
{
    struct gp_run *run = new_run(path, NULL);
    run->shows_progress = true;
    GP_EACH (image, *sources)
        gp_source_adopt(&GP_PUSH(run->sources), image, run->path);
    return settle(run, true, options, out, err);
}

bool gp_run_adopt_excerpts(const char *folder, bool live, uint64_t reference, gp_excerpts *excerpts,
                           const struct gp_run_options *options, struct gp_run **out,
                           struct gp_error *err)
{
    struct gp_run *run = new_run(folder, NULL);
    run->live = live;
    GP_RESERVE(run->sources, excerpts->count);
    run->sources.count = excerpts->count;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < excerpts->count; i++)
        gp_source_adopt_excerpt(&run->sources.items[i], &excerpts->items[i], folder, reference);
    gp_handover_join_clocks(run, reference);
    return settle(run, true, options, out, err);
}

void gp_run_free(struct gp_run *run)
{
    if (!run)
        return;
    GP_EACH (source, run->sources)
        gp_source_free(source);
    for (struct gp_communicator *c = gp_map_first(&run->communicators); c; c = gp_map_next(c))
        free(c->members);
    gp_map_clear(&run->communicators);
    gp_map_clear(&run->names);
    gp_strings_free(&run->warnings);
    free(run->sources.items);
    free(run->traced.items);
    free(run->windows.items);
    free(run->path);
    free(run);
}

struct sharing {
    const struct gp_source *sources;
    gp_run_worker *work, *take;
    void *context;
};

static size_t owner_of(void *context, size_t source)
{
    return ((const struct sharing *)context)->sources[source].owner;
}

static void work_on(void *context, size_t source, struct gp_parcel *result)
{
    const struct sharing *sharing = context;
    sharing->work(sharing->context, &sharing->sources[source], result);
}

static void take_from(void *context, size_t source, struct gp_parcel *result)
{
    const struct sharing *sharing = context;
    sharing->take(sharing->context, &sharing->sources[source], result);
}

void gp_run_share_out(const struct gp_run *run, gp_run_worker *work, gp_run_worker *take,
                      void *context, bool for_all)
{
    struct sharing sharing = {run->sources.items, work, take, context};
    gp_team_do(run->team, &(struct gp_chore){run->sources.count, owner_of, work_on, take_from,
                                             &sharing, for_all});
}

void gp_run_begin_progress(const struct gp_run *run, const char *activity)
{
    uint64_t records = 0;
    GP_EACH (source, run->sources)
        records += gp_run_owns(run, source) ? source->stored : 0;
    gp_progress_begin(activity, run->shows_progress ? (int64_t)records : 0);
}

int64_t gp_run_find_work_per_step(const struct gp_run *run)
{
    GP_EACH (source, run->sources)
        if (source->work_per_step)
            return source->work_per_step;
    return 0;
}

bool gp_run_has_every_rank(const struct gp_run *run)
{
    int64_t next = 0;
    GP_EACH (source, run->sources) {
        if (source->rank > next)
            return false;
        next = source->rank + 1;
    }
    return next == run->world_size;
}

int64_t gp_run_find_latest(const struct gp_run *run)
{
    int64_t last_ns = INT64_MIN;
    GP_EACH (source, run->sources)
        last_ns = GP_MAX(last_ns, gp_source_correct(source, source->last_ns));
    return last_ns;
}

size_t gp_run_count_hosts(const struct gp_source *const *sources, size_t count)
{
    struct gp_map hosts = {0};
    for (size_t i = 0; i < count; i++)
        if (sources[i] && sources[i]->host)
            gp_map_get(&hosts, sources[i]->host, strlen(sources[i]->host), 0);
    size_t different = gp_map_count(&hosts);
    gp_map_clear(&hosts);
    return different;
}
