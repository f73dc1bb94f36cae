#include "aggregator/import/lineup.h"

#include <inttypes.h>
#include <string.h>

#include "proto/clock.h"
#include "proto/text.h"

/* A time beyond three years counts from 1970, and needs no base. */
#define EPOCHAL_NS INT64_C(100000000000000000)

/* Files that give no rank are of one job only if they were recorded within this of each other. */
#define TOGETHER_NS (10 * GP_SECOND)

#define ONE_JOB "Give one job's files to `gpuprof import`, or put them in a folder of their own"

static void shift(struct gp_part *part, int64_t by_ns)
{
    part->shift_ns += by_ns;
    part->first_ns += by_ns;
    part->last_ns += by_ns;
    part->first_work_ns += by_ns;
    part->last_work_ns += by_ns;
    GP_EACH (operation, part->operations) {
        operation->start_ns += by_ns;
        operation->end_ns += by_ns;
    }
}

/* The base may follow the events, and be lost when a file is cut off. It changes only every three
 * months, so another file's serves. A run's times must be positive. */
static void settle_times(gp_parts *parts)
{
    int64_t usual_ns = 0, first_ns = GP_SECOND;
    GP_EACH (part, *parts)
        usual_ns = GP_MAX(usual_ns, (*part)->base_ns);
    GP_EACH (part, *parts) {
        if ((*part)->last_ns < EPOCHAL_NS)
            shift(*part, (*part)->base_ns < 0 ? usual_ns : (*part)->base_ns);
        first_ns = GP_MIN(first_ns, (*part)->first_ns);
    }
    GP_EACH (part, *parts)
        shift(*part, GP_SECOND - first_ns);
}

static bool overlap(const struct gp_part *a, const struct gp_part *b, int64_t slack_ns)
{
    return a->first_work_ns < b->last_work_ns + slack_ns &&
           b->first_work_ns < a->last_work_ns + slack_ns;
}

static bool share_process(const struct gp_part *a, const struct gp_part *b)
{
    return a->pid == b->pid && (!a->host || !b->host || strcmp(a->host, b->host) == 0);
}

/* As when a file lies beside its gzipped copy. Two ranks never have the very same times, unless
 * they are simulated, and then they have ranks. */
static void drop_copies(struct gp_trace_job *job)
{
    struct gp_map seen = {0};
    size_t kept = 0, copies = 0;
    GP_EACH (each, job->parts) {
        struct gp_part *part = *each;
        const uint64_t key[] = {part->fingerprint, (uint64_t)part->rank,
                                part->rank < 0 ? (uint64_t)part->pid : 0};
        const struct gp_part **first = gp_map_get(&seen, key, sizeof key, sizeof *first);
        if (!*first)
            *first = job->parts.items[kept++] = part;
        else if (!copies++)
            gp_strings_add(&job->remarks, "%s repeats %s, which counts once", part->file->path,
                           (*first)->file->path);
    }
    if (copies > 1)
        gp_strings_add(&job->remarks, "%zu more traces are repeats likewise", copies - 1);
    job->parts.count = kept;
    gp_map_clear(&seen);
}

/* The rank of which it can be another cycle, or -1. */
static int64_t find_sibling(const gp_parts *parts, const struct gp_part *part)
{
    GP_EACH (one, *parts) {
        bool fits = (*one)->rank >= 0 && share_process(*one, part);
        GP_EACH (other, *parts) {
            if (!fits)
                break;
            fits = (*other)->rank != (*one)->rank || !overlap(*other, part, 0);
        }
        if (fits)
            return (*one)->rank;
    }
    return -1;
}

static int64_t first_free_rank(const gp_parts *parts)
{
    bool *taken = gp_alloc(parts->count + 1, sizeof *taken);
    GP_EACH (part, *parts)
        if ((size_t)(*part)->rank < parts->count)
            taken[(*part)->rank] = true;
    int64_t rank = 0;
    while (taken[rank])
        rank++;
    free(taken);
    return rank;
}

static bool check_company(const gp_parts *parts, const struct gp_part *part, struct gp_error *err)
{
    const struct gp_part *other = NULL;
    GP_EACH (one, *parts) {
        if (*one == part || (*one)->rank < 0)
            continue;
        if (overlap(*one, part, TOGETHER_NS))
            return true;
        other = *one;
    }
    return !other || gp_fail(err,
                             "%s gives no rank, and was not recorded at the same time as %s, so "
                             "it seems to be another job's. " ONE_JOB,
                             part->file->path, other->file->path);
}

/* PyTorch writes no rank if the profiler starts before the process group does. */
static bool rank_the_rest(struct gp_trace_job *job, struct gp_error *err)
{
    gp_numbers guessed = {0};
    bool ok = true;
    GP_EACH (part, job->parts)
        if ((*part)->rank < 0)
            (*part)->rank = gp_fields_find_rank(basename((*part)->file->path));
    GP_EACH (part, job->parts) {
        if (!ok || (*part)->rank >= 0 || ((*part)->rank = find_sibling(&job->parts, *part)) >= 0)
            continue;
        ok = check_company(&job->parts, *part, err);
        int64_t rank = first_free_rank(&job->parts);
        GP_PUSH(guessed) = (*part)->rank = rank;
    }
    bool several = false;
    GP_EACH (part, job->parts)
        several |= (*part)->rank > 0;
    if (guessed.count && several) {
        char *ranks = gp_text_ranks(&guessed);
        gp_strings_add(&job->remarks,
                       "Some traces give no rank, and are taken in the order of their names as %s",
                       ranks);
        free(ranks);
    }
    free(guessed.items);
    return ok;
}

static int compare_parts(const void *left, const void *right)
{
    const struct gp_part *a = *(void *const *)left, *b = *(void *const *)right;
    return a->rank != b->rank ? GP_COMPARE(a->rank, b->rank) : GP_COMPARE(a->first_ns, b->first_ns);
}

static bool check_cycles(const struct gp_part *a, const struct gp_part *b, struct gp_error *err)
{
    if (a->rank != b->rank || (share_process(a, b) && !overlap(a, b, 0)))
        return true;
    return gp_fail(err, "%s and %s are both rank %" PRId64 ", but %s. " ONE_JOB, a->file->path,
                   b->file->path, a->rank,
                   share_process(a, b) ? "overlap in time" : "of different processes");
}

static bool settle_world(struct gp_trace_job *job, struct gp_error *err)
{
    const struct gp_part *witness = NULL;
    GP_EACH (each, job->parts) {
        const struct gp_part *part = *each;
        if (each > job->parts.items && !check_cycles(each[-1], part, err))
            return false;
        if (witness && part->world_size > 0 && part->world_size != witness->world_size)
            return gp_fail(
                err,
                "%s is from a job of %" PRId64 " ranks, and %s from one of %" PRId64 ". " ONE_JOB,
                witness->file->path, witness->world_size, part->file->path, part->world_size);
        witness = part->world_size > 0 ? part : witness;
        job->world_size = GP_MAX(job->world_size, GP_MAX(part->world_size, part->rank + 1));
        GP_EACH (operation, part->operations)
            job->world_size = GP_MAX(job->world_size, operation->group_size);
    }
    return true;
}

static void remark_on_cycles(struct gp_trace_job *job)
{
    gp_numbers ranks = {0}, counts = {0};
    int64_t most = 0;
    GP_EACH (part, job->parts) {
        if (!ranks.count || ranks.items[ranks.count - 1] != (*part)->rank) {
            GP_PUSH(ranks) = (*part)->rank;
            GP_PUSH(counts) = 0;
        }
        counts.items[counts.count - 1]++;
        most = GP_MAX(most, counts.items[counts.count - 1]);
    }
    ranks.count = 0;
    for (size_t i = 0; i < counts.count; i++)
        if (counts.items[i] < most)
            ranks.items[ranks.count++] = ranks.items[i];
    char *list = gp_text_ranks(&ranks);
    if (ranks.count)
        gp_strings_add(&job->remarks,
                       "Some of the %" PRId64 " cycles lack a trace of %s, so the ranks' totals, "
                       "and their load balance, are over different times",
                       most, list);
    free(list);
    free(ranks.items);
    free(counts.items);
}

bool gp_lineup_settle(struct gp_trace_job *job, struct gp_error *err)
{
    GP_EACH (file, job->files)
        GP_EACH (part, file->parts) {
            part->file = file;
            GP_PUSH(job->parts) = part;
        }
    settle_times(&job->parts);
    drop_copies(job);
    if (!rank_the_rest(job, err))
        return false;
    GP_SORT(job->parts, compare_parts);
    remark_on_cycles(job);
    return settle_world(job, err);
}
