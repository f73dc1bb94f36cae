/* gpuprof watch RUN: prints a line when a stall begins and one when it clears, and ends when there
 * has been none for a while. The aggregator starts it. */
#include <poll.h>
#include <unistd.h>

#include "aggregator/analysis/findings/findings.h"
#include "aggregator/analysis/stalls.h"
#include "aggregator/cli/commands.h"
#include "aggregator/live/follower.h"
#include "proto/clock.h"
#include "proto/terms.h"

enum {
    CALM_ROUNDS = 4,
    REST_FACTOR = 10, /* once all is said, reading takes at most this small a part of the time */
    MAX_TOLD = 3,     /* at once */
};

struct key {
    uint64_t communicator;
    int64_t op, sequence;
};

struct told {
    char name[96];
    bool seen;        /* in the latest round */
    uint64_t waiter;  /* a source that waits in it, */
    int64_t since_ns; /* and since when its line has been still */
};

static void note_waiter(struct told *told, const struct gp_stall *stall)
{
    told->seen = true;
    GP_EACH (party, stall->parties)
        if (party->part == GP_PART_WAITING) {
            told->waiter = party->source->id;
            told->since_ns = party->still_since_ns;
        }
}

/* A stall is not found for a moment after one more member has come to it. */
static bool still_waits(const struct gp_run *run, const struct told *told)
{
    GP_EACH (source, run->sources)
        for (const struct gp_standing *standing =
                 source->id == told->waiter ? gp_map_first(&source->whereabouts.standings) : NULL;
             standing; standing = gp_map_next(standing))
            GP_EACH (entry, standing->entries)
                if (standing->still_since_ns == told->since_ns && gp_line_entry_is_open(entry))
                    return true;
    return false;
}

static void announce(const struct gp_stalls *stalls, struct gp_map *all)
{
    struct gp_table table = gp_stalls_tabulate(stalls);
    for (size_t row = 0; row < table.row_count; row++) {
        const struct gp_stall *stall = &stalls->all.items[row];
        struct key key = {stall->communicator->hash, stall->entry->op, stall->entry->sequence};
        struct told *told = gp_map_find(all, &key, sizeof key);
        if (!told && gp_map_count(all) < MAX_TOLD) {
            told = gp_map_get(all, &key, sizeof key, sizeof *told);
            snprintf(told->name, sizeof told->name, "%s %lld on %s", gp_ops[key.op].name,
                     (long long)key.sequence, stall->communicator->label);
            printf("%s\n", gp_table_borrow_cell(&table, row, "text")->text);
            fflush(stdout);
        }
        if (told)
            note_waiter(told, stall);
    }
    gp_table_free(&table);
}

/* A stall that ends with the job, or with one of its ranks, has not cleared. */
static void absolve(const struct gp_run *run, struct gp_map *all)
{
    bool thriving = true;
    GP_EACH (source, run->sources)
        thriving &= !source->ended || source->exited;
    for (struct told *told = gp_map_first(all), *next; told; told = next) {
        next = gp_map_next(told);
        told->seen = told->seen || still_waits(run, told);
        if (!told->seen && thriving) {
            printf("The stall in %s has cleared.\n", told->name);
            fflush(stdout);
        }
        if (told->seen)
            told->seen = false;
        else
            gp_map_remove(all, told);
    }
}

static bool look(struct gp_follower *follower, struct gp_map *told, bool *live,
                 struct gp_error *err)
{
    struct gp_run *run;
    struct gp_stalls stalls;
    if (!gp_follower_glance(follower, &run, err))
        return false;
    *live = run->live;
    gp_stalls_find(&stalls, run);
    if (run->live) {
        announce(&stalls, told);
        absolve(run, told);
    }
    gp_stalls_free(&stalls);
    gp_run_free(run);
    return true;
}

bool gp_command_watch(int argc, char **argv, struct gp_error *err)
{
    const struct gp_command_line line = {.name = "gpuprof watch",
                                         .usage = "RUN",
                                         .about = "Tells an aggregator of stalls.",
                                         .options = (const struct gp_option[]){{0}}};
    const char *folder = NULL;
    struct gp_map told = {0};
    bool ok = gp_command_parse_run(&line, argc, argv, &folder, err), live = true;
    const struct gp_run_options options = {.attempt = -1};
    struct gp_follower *follower = gp_follower_new(folder, &options);
    for (int calm = 0; ok && live && calm < CALM_ROUNDS;) {
        int64_t began_ns = gp_clock_now();
        ok = look(follower, &told, &live, err);
        calm = gp_map_count(&told) ? 0 : calm + 1;
        int64_t rest_ns =
            GP_MAX(GP_SECOND / 2, calm ? 0 : REST_FACTOR * (gp_clock_now() - began_ns));
        live &= poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, (int)(rest_ns / GP_MS)) == 0;
    }
    gp_map_clear(&told);
    gp_follower_free(follower);
    return ok;
}
