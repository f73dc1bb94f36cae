#include "aggregator/analysis/profile.h"

#include <inttypes.h>

#include "aggregator/analysis/pass.h"
#include "proto/text.h"

/* More would make the report's memory grow with the run. */
#define MAX_STEPS_LISTED 10000

#define NOTABLE_SHARE 0.05 /* of a span */

static bool uses_nccl(const struct gp_run *run)
{
    for (const struct gp_communicator *c = gp_map_first(&run->communicators); c; c = gp_map_next(c))
        if (c->library == GP_LIBRARY_NCCL && c->size > 1)
            return true;
    return false;
}

static void choose_peers(struct gp_profile *profile)
{
    bool gpus = false;
    struct gp_interval all = {INT64_MAX, INT64_MIN}, worked = all;
    gp_intervals covered = {0};
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers)
            gpus |= worker->is_gpu && worker->sweep.used;
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers) {
            if (!worker->sweep.used || worker->is_gpu != gpus)
                continue;
            GP_PUSH(profile->peers) = worker;
            gp_interval_widen(&all, worker->extent);
            gp_interval_widen(&worked,
                              (struct gp_interval){worker->sweep.first_ns, worker->sweep.last_ns});
            GP_EACH (interval, *worker->covered)
                GP_PUSH(covered) = *interval;
            gp_intervals_unite(&covered);
        }
    profile->covered_ns = gp_intervals_measure(&covered, all.start_ns, all.end_ns);
    profile->traced_ns =
        gp_intervals_measure(&profile->run->traced, worked.start_ns, worked.end_ns);
    free(covered.items);
}

/* The warm-up is listed too, unless the user chose the steps. */
static void list_steps(struct gp_profile *profile)
{
    const struct gp_cover *cover = profile->cover;
    struct gp_reducer *leader = &profile->reducers.items[cover->steps.leader];
    profile->pattern.steps = gp_cover_borrow_steps(cover, leader->source);
    leader->pattern = &profile->pattern;
    profile->first_listed = cover->chosen ? cover->first_step : 0;
    profile->listed_count =
        GP_MIN(cover->first_step + cover->step_count - profile->first_listed, MAX_STEPS_LISTED);
    profile->step_totals = gp_alloc(profile->listed_count, sizeof *profile->step_totals);
    bool gpus = false;
    GP_EACH (source, cover->run->sources)
        gpus |= source->has_gpu_work;
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers) {
            worker->step_totals = profile->step_totals;
            worker->steps.items =
                gp_cover_borrow_steps(cover, reducer->source)->items + profile->first_listed;
            worker->steps.count = worker->is_gpu == gpus ? profile->listed_count : 0;
        }
}

void gp_profile_take(struct gp_profile *profile, const struct gp_cover *cover,
                     size_t replayed_nodes, struct gp_scene *scene)
{
    const struct gp_run *run = cover->run;
    *profile = (struct gp_profile){.run = run,
                                   .cover = cover,
                                   .ledger.host_waits_count = !uses_nccl(run),
                                   .ledger.traced = &run->traced};
    gp_attribution_take(&profile->attribution, cover);
    GP_EACH (source, run->sources)
        gp_reducer_init(&GP_PUSH(profile->reducers), source, cover, &profile->durations);
    if (cover->steps.count)
        list_steps(profile);
    if (scene)
        gp_scene_attend(scene, profile);

    gp_pass_make(profile, replayed_nodes);
    bool leads = gp_team_leads(run->team);
    if (leads)
        choose_peers(profile);
    gp_survey_take(profile);
    if (!leads)
        return;
    gp_blame_find(profile);
    gp_replay_prepare(&profile->replay, profile);
}

static void warn_of_threads(const struct gp_profile *profile, gp_strings *warnings)
{
    gp_numbers ranks = {0};
    GP_EACH (peer, profile->peers) {
        const struct gp_worker *worker = *peer;
        double span_ns = (double)(worker->sweep.last_ns - worker->sweep.first_ns);
        if (!worker->source->imported && (double)worker->aside_ns > NOTABLE_SHARE * span_ns)
            GP_PUSH(ranks) = worker->source->rank;
    }
    if (ranks.count) {
        char *named = gp_text_ranks(&ranks);
        gp_strings_add(
            warnings,
            "Compute and overlap may be too low on %s, where several threads call MPI: "
            "while any is in a call, even one that only listens, none counts as computing",
            named);
        free(named);
    }
    free(ranks.items);
}

static void warn_of_short_spans(const struct gp_profile *profile, gp_strings *warnings)
{
    gp_numbers ranks = {0};
    int64_t longest_ns = 0;
    GP_EACH (peer, profile->peers)
        longest_ns = GP_MAX(longest_ns, gp_worker_breakdown(*peer).span_ns);
    GP_EACH (peer, profile->peers)
        if (!profile->run->live && !gp_source_is_complete((*peer)->source) &&
            (double)gp_worker_breakdown(*peer).span_ns < (1 - NOTABLE_SHARE) * (double)longest_ns)
            GP_PUSH(ranks) = (*peer)->source->rank;
    if (ranks.count) {
        char *named = gp_text_ranks(&ranks);
        gp_strings_add(warnings,
                       "Less time was recorded of %s than of the rest, so load balance, stakes and "
                       "other means over ranks are too low; --steps can choose steps that all have",
                       named);
        free(named);
    }
    free(ranks.items);
}

void gp_profile_warn(const struct gp_profile *profile, gp_strings *warnings)
{
    GP_EACH (warning, profile->run->warnings)
        gp_strings_add(warnings, "%s", *warning);
    gp_omissions_warn(&profile->omissions, profile->run->imported, warnings);
    gp_ledger_warn(&profile->ledger, warnings);
    warn_of_threads(profile, warnings);
    warn_of_short_spans(profile, warnings);
    if (profile->survey.invalid_readings)
        gp_strings_add(warnings, "Sensor readings that are impossible, and left out: %" PRIu64,
                       profile->survey.invalid_readings);
}

void gp_profile_free(struct gp_profile *profile)
{
    gp_replay_free(&profile->replay);
    GP_EACH (reducer, profile->reducers)
        gp_reducer_free(reducer);
    for (struct gp_durations *d = gp_map_first(&profile->durations); d; d = gp_map_next(d))
        gp_durations_free(d);
    gp_map_clear(&profile->durations);
    gp_blame_free(&profile->blame);
    gp_ledger_free(&profile->ledger);
    free(profile->reducers.items);
    free(profile->peers.items);
    free(profile->step_totals);
    free(profile->pattern.changes.items);
    gp_survey_free(&profile->survey);
    gp_attribution_free(&profile->attribution);
}
