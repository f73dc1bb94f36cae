#include "aggregator/analysis/profile.h"

#include <inttypes.h>

#include "aggregator/analysis/collectives.h"
#include "aggregator/analysis/exchanges.h"
#include "proto/clock.h"

/* A window's length follows the run's density, so that it holds about this many events. */
#define WINDOW_EVENTS 200000
#define SHORTEST_WINDOW_NS GP_MS
#define LONGEST_WINDOW_NS (500 * GP_MS)

/* More would make the report's memory grow with the run. */
#define MAX_STEPS_LISTED 10000

struct entry {
    int64_t start_ns;
    size_t place; /* settles ties */
    struct gp_arrival *arrival;
    const struct gp_call *operations;
};

struct pass {
    struct gp_profile *profile;
    struct gp_collectives collectives;
    struct gp_exchanges exchanges;
    GP_ARRAY(struct entry) entries;
};

static int64_t next_start(const struct gp_profile *profile)
{
    int64_t start_ns = INT64_MAX;
    GP_EACH (reducer, profile->reducers) {
        int64_t own_ns = gp_cursor_peek(reducer->cursor);
        start_ns = GP_MIN(start_ns, own_ns);
    }
    return start_ns;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->start_ns != b->start_ns ? GP_COMPARE(a->start_ns, b->start_ns)
                                      : GP_COMPARE(a->place, b->place);
}

/* Takes the window's arrivals, of all sources, in order of time. */
static void join(struct pass *pass)
{
    size_t place = 0;
    pass->entries.count = 0;
    GP_EACH (reducer, pass->profile->reducers)
        GP_EACH (arrival, reducer->arrivals)
            GP_PUSH(pass->entries) =
                (struct entry){arrival->start_ns, place++, arrival,
                               reducer->operations.items + arrival->first_operation};
    GP_SORT(pass->entries, compare_entries);
    GP_EACH (entry, pass->entries) {
        entry->arrival->computed_ns = gp_worker_reckon(entry->arrival->worker, entry->start_ns);
        if (!gp_collectives_add(&pass->collectives, entry->arrival, entry->operations))
            gp_exchanges_add(&pass->exchanges, entry->arrival, entry->operations);
    }
}

/* Returns how many events the window held. */
static size_t take_window(struct pass *pass, int64_t until_ns)
{
    struct gp_reducer *reducers = pass->profile->reducers.items;
    size_t count = pass->profile->reducers.count, events = 0;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++)
        gp_reducer_read(&reducers[i], until_ns);
    for (size_t i = 0; i < count; i++)
        events += reducers[i].events;
    join(pass);
#pragma omp parallel for schedule(dynamic) if (events > WINDOW_EVENTS / 100)
    for (size_t i = 0; i < count; i++)
        GP_EACH (worker, reducers[i].workers)
            gp_worker_advance(worker, until_ns);
    return events;
}

/* Ends the tracks, and says so, once they are large enough. */
static bool limit_tracks(struct gp_profile *profile, size_t most_nodes, int64_t now_ns)
{
    bool whole = profile->cover->whole;
    size_t nodes = 0;
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers) {
            if (!whole && !worker->track.spans_done && worker->sweep.used &&
                gp_cursor_peek(reducer->cursor) != INT64_MAX)
                return false;
            nodes += worker->track.nodes.count;
        }
    if (nodes <= most_nodes)
        return false;
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers)
            gp_track_end(&worker->track, now_ns, whole);
    return true;
}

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

    struct pass pass = {.profile = profile,
                        .collectives.ledger = &profile->ledger,
                        .exchanges.ledger = &profile->ledger};
    int64_t length_ns = SHORTEST_WINDOW_NS;
    bool limited = false;
    for (int64_t start_ns; (start_ns = next_start(profile)) != INT64_MAX;) {
        size_t events = take_window(&pass, start_ns + length_ns);
        limited = limited || limit_tracks(profile, replayed_nodes, start_ns + length_ns);
        length_ns = events > WINDOW_EVENTS ? GP_MAX(length_ns / 2, SHORTEST_WINDOW_NS)
                                           : GP_MIN(length_ns * 5 / 4, LONGEST_WINDOW_NS);
    }
    free(pass.entries.items);
    gp_collectives_finish(&pass.collectives);
    gp_exchanges_finish(&pass.exchanges);
    GP_EACH (reducer, profile->reducers)
        gp_reducer_finish(reducer, &profile->omissions);
    choose_peers(profile);
    gp_survey_take(profile);
    gp_blame_find(profile);
    gp_replay_prepare(&profile->replay, profile);
}

void gp_profile_warn(const struct gp_profile *profile, gp_strings *warnings)
{
    GP_EACH (warning, profile->run->warnings)
        gp_strings_add(warnings, "%s", *warning);
    gp_omissions_warn(&profile->omissions, profile->run->imported, warnings);
    gp_ledger_warn(&profile->ledger, warnings);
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
