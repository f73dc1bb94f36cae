#include "aggregator/timeline/health.h"

#include <inttypes.h>
#include <string.h>

#include "proto/text.h"

enum {
    MAX_DAMAGED_FILES_NAMED = 8,
    MAX_MISSING_RANKS_LISTED = 1 << 20,
};

/* The ranks that have one trouble, and how much of it in all. */
struct tally {
    gp_numbers ranks;
    uint64_t total;
};

static void count(struct tally *tally, const struct gp_source *source, uint64_t amount)
{
    if (amount)
        GP_PUSH(tally->ranks) = source->rank;
    tally->total += amount;
}

/* Warns "Ranks 1-3: TROUBLE", or "Ranks 1-3: 120 TROUBLE". Empties the tally. */
static void warn(struct gp_run *run, struct tally *tally, bool with_total, const char *trouble)
{
    if (tally->ranks.count) {
        char *ranks = gp_text_ranks(&tally->ranks);
        ranks[0] = 'R';
        if (with_total)
            gp_strings_add(&run->warnings, "%s: %" PRIu64 " %s", ranks, tally->total, trouble);
        else
            gp_strings_add(&run->warnings, "%s: %s", ranks, trouble);
        free(ranks);
    }
    free(tally->ranks.items);
    *tally = (struct tally){0};
}

/* Warns of the sources for which `amount`, an expression in `s`, is not 0. */
#define CHECK(amount, with_total, trouble)                                                         \
    do {                                                                                           \
        struct tally tally = {0};                                                                  \
        GP_EACH (s, run->sources)                                                                  \
            count(&tally, s, amount);                                                              \
        warn(run, &tally, with_total, trouble);                                                    \
    } while (0)

static void check_presence(struct gp_run *run)
{
    struct tally missing = {0}, doubled = {0};
    int64_t next = 0;
    for (size_t i = 0; i <= run->sources.count; i++) {
        int64_t rank = i < run->sources.count ? run->sources.items[i].rank : run->world_size;
        if (rank < next)
            GP_PUSH(doubled.ranks) = rank;
        for (; next < rank && missing.ranks.count < MAX_MISSING_RANKS_LISTED; next++)
            GP_PUSH(missing.ranks) = next;
        next = rank + 1;
    }
    warn(run, &missing, false,
         run->imported
             ? "no trace. Waits and bandwidths are known only in groups that have all their members"
             : "not in this run. If the hosts do not share the run's folder, start `gpuprof "
               "collect` and "
               "give the agents --aggregator; if an agent left a spool, `gpuprof import` it. The "
               "job's log names a process that could not be traced");
    warn(run, &doubled, false, "several processes have this rank, and each is shown on its own");
}

static void check_notices(struct gp_run *run)
{
    struct notice {
        const char *text;
        struct tally tally;
    };
    struct gp_map notices = {0};
    GP_EACH (source, run->sources)
        GP_EACH (text, source->remarks)
            gp_strings_add(&run->warnings, "%s", *text);
    GP_EACH (source, run->sources)
        GP_EACH (text, source->notices) {
            struct notice *notice = gp_map_get(&notices, *text, strlen(*text), sizeof *notice);
            notice->text = *text;
            count(&notice->tally, source, 1);
        }
    for (struct notice *notice = gp_map_first(&notices); notice; notice = gp_map_next(notice))
        warn(run, &notice->tally, false, notice->text);
    gp_map_clear(&notices);
}

static void check_files(struct gp_run *run)
{
    size_t named = 0;
    GP_EACH (s, run->sources) {
        size_t tail = run->live ? 0 : s->tail_bytes; /* else it is a frame being written */
        if (!(s->damaged_bytes || tail) || named++ >= MAX_DAMAGED_FILES_NAMED)
            continue;
        gp_strings_add(&run->warnings,
                       "Rank %" PRId64 ": %s is %s at byte %zu; the rest of it was read", s->rank,
                       s->stream.path, s->damaged_bytes ? "damaged" : "cut short or damaged",
                       s->damaged_bytes ? s->first_damage : s->size - tail);
    }
    if (named > MAX_DAMAGED_FILES_NAMED)
        gp_strings_add(&run->warnings, "%zu more files are damaged",
                       named - MAX_DAMAGED_FILES_NAMED);
}

/* Processes that take turns on one processor or GPU make each other late. */
static void check_sharing(struct gp_run *run)
{
    struct gp_map users = {0}; /* of a GPU, by its UUID; or of a host's processors, by its name */
    struct tally gpus = {0}, cpus = {0};
    for (int pass = 0; pass < 2; pass++) {
        GP_EACH (s, run->sources) {
            if (s > run->sources.items && s[-1].rank == s->rank)
                continue;
            GP_EACH (device, s->devices) {
                const char *id = device->uuid;
                int64_t *n = id ? gp_map_get(&users, id, strlen(id), sizeof *n) : &(int64_t){0};
                *n += pass == 0;
                if (pass == 1 && *n > 1)
                    s->gpu_sharers = GP_MAX(s->gpu_sharers, *n);
            }
            count(&gpus, s, s->gpu_sharers > 0);
            int64_t *n =
                s->host ? gp_map_get(&users, s->host, strlen(s->host), sizeof *n) : &(int64_t){0};
            *n += pass == 0;
            bool crowded = pass == 1 && s->host_cpus > 0 && *n > s->host_cpus;
            count(&cpus, s, crowded);
            s->is_sharing = crowded || s->gpu_sharers;
        }
    }
    gp_map_clear(&users);
    warn(run, &gpus, false,
         "sharing a GPU. They take turns on it, so their kernel times and waits include each "
         "other's work, and none is blamed for less than a round of turns");
    warn(run, &cpus, false,
         "more ranks than processors on a host. They take turns, so their times depend on each "
         "other's work");
}

static void check_communicators(struct gp_run *run)
{
    size_t ambiguous = 0;
    for (struct gp_communicator *c = gp_map_first(&run->communicators); c; c = gp_map_next(c))
        ambiguous += c->ambiguous && !c->unsized;
    if (ambiguous)
        gp_strings_add(&run->warnings,
                       "%zu communicators have two processes in one place, as when two jobs are in "
                       "one run; their collectives are not matched",
                       ambiguous);
}

void gp_health_check(struct gp_run *run)
{
    if (run->simulated)
        gp_strings_add(&run->warnings, "This run is simulated. Its figures are not measurements");
    check_notices(run);
    check_presence(run);
    check_files(run);
    CHECK(s->ended && !s->exited && !s->imported && !s->overwritten, false,
          "killed, or ended without running exit handlers; the last moments may be missing");
    CHECK(!s->ended, false,
          run->live
              ? "still running"
              : "the recording stops before the process's end; an agent may have left a spool");
    int64_t now_ns = gp_run_find_latest(run);
    CHECK(run->live && gp_source_is_silent(s, now_ns), false,
          "the agent has been silent for seconds, so the latest records are not here yet");
    CHECK(s->handovers && !s->orphaned, false,
          "the agent's drainer died, and another took over; no record was lost");
    CHECK(s->orphaned, true,
          "records were lost when the agent's drainer died, so counts are too low and gaps are not "
          "real. They count as dropped");
    CHECK(s->handovers && s->windowed, false,
          "the counts over the whole run lack the collectives that a drainer had not reported when "
          "it died, normally those of its last second");
    CHECK(s->dropped - s->orphaned, true,
          "records were dropped for want of room, so counts are too low and gaps are not real; "
          "raise --ring-mib, or --spool-mib if the aggregator was away");
    CHECK(
        s->produced - s->stored - s->dropped, true,
        "records were sent but are not in the folder, so counts are too low and gaps are not real");
    CHECK(!s->clock.measured && s->probes.count && run->sources.count > 1, false,
          "its aggregator's clock was never tied to the run's, so placed by the wall clock; waits "
          "are only as good as that clock");
    CHECK(
        !s->clock.measured && !s->probes.count && run->sources.count > 1, false,
        run->imported
            ? "in no matched allreduce, allgather or reducescatter, so the trace's clock is taken "
              "on trust; waits are only as good as that clock"
            : "no clock probes, so placed by the wall clock; waits are only as good as that clock");
    CHECK(s->has_gpu_work && s->wall.stretches.count > 1, false,
          "the wall clock was stepped during the run; GPU work around the step is left out");
    CHECK(!s->windowed && s->windows.count, false,
          "GPU tracing was interrupted. What any rank did while it was off is left out");
    CHECK(s->refused, false,
          "some names, ranks, communicators or clock samples are past the limits in "
          "docs/security.md, and are left out");
    check_sharing(run);
    check_communicators(run);
}
