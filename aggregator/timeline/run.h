/* A run, opened for reading: its sources, placed on one clock and given their ranks. It is a
 * snapshot, and may be read from several threads. */
#ifndef GP_TIMELINE_RUN_H
#define GP_TIMELINE_RUN_H

#include "aggregator/team/team.h"
#include "aggregator/timeline/source.h"
#include "proto/map.h"

struct gp_communicator {
    char label[32]; /* "nccl-1f2e3d4c", "mpi-world" */
    uint64_t hash;
    uint32_t library, size, nodes;
    const char *name;                 /* the program's own, or NULL */
    const struct gp_source **members; /* by rank in it; NULL for one that the run lacks */
    uint32_t present;
    size_t index;   /* among the run's */
    bool ambiguous; /* its members contradict each other, so nothing in it can be matched */
    bool unsized;   /* `size` is only the least that it can be; it is then ambiguous too */
};

struct gp_run_options {
    int64_t attempt;         /* -1 for the latest */
    const char *comm_kernel; /* an extended regular expression, or NULL */
    bool at_once;            /* do not wait for a run that may be closing, and show no progress */
    const struct gp_team *team; /* all of which open the folder; NULL for this process alone */
};

struct gp_run {
    char *path;
    const struct gp_team *team;
    bool shows_progress;
    GP_ARRAY(struct gp_source) sources; /* in order of rank */
    struct gp_map communicators;
    struct gp_map names; /* its keys are the sources' names, which are mostly the same */
    int64_t world_size, attempt;
    size_t hosts;
    bool live, simulated, imported;
    bool excerpt; /* its beginning was not read, and does not count as traced */

    gp_intervals traced;  /* on every source. Records outside it are strays */
    int64_t held_back_ns; /* if it is live: how far its newest work lies past that */
    gp_intervals windows;
    bool windowed;
    bool interrupted; /* a source that was to be traced throughout was not */

    int64_t start_ns; /* of its first source, on the run's clock */
    gp_strings warnings;
};

GP_NODISCARD bool gp_run_open(const char *folder, const struct gp_run_options *options,
                              struct gp_run **out, struct gp_error *err);

/* Opens a run that is in no folder, and takes over its sources' frames. */
GP_NODISCARD bool gp_run_adopt(const char *path, gp_source_images *sources,
                               const struct gp_run_options *options, struct gp_run **out,
                               struct gp_error *err);

/* Opens the latest stretch of a run on the reference's clock, and takes over the excerpts' frames.
 */
GP_NODISCARD bool gp_run_adopt_excerpts(const char *folder, bool live, uint64_t reference,
                                        gp_excerpts *excerpts, const struct gp_run_options *options,
                                        struct gp_run **out, struct gp_error *err);
void gp_run_free(struct gp_run *run); /* accepts NULL */

/* Has each source's owner work on it, and the leader or all take the results in order. */
typedef void gp_run_worker(void *context, const struct gp_source *source, struct gp_parcel *result);
void gp_run_share_out(const struct gp_run *run, gp_run_worker *work, gp_run_worker *take,
                      void *context, bool for_all);

static inline bool gp_run_owns(const struct gp_run *run, const struct gp_source *source)
{
    return source->owner == run->team->own;
}

/* Shows how far a pass over this process's records has come, until gp_progress_end(). */
void gp_run_begin_progress(const struct gp_run *run, const char *activity);

/* The latest that any source was heard, on the run's clock; INT64_MIN if it has none. */
int64_t gp_run_find_latest(const struct gp_run *run);

int64_t gp_run_find_work_per_step(const struct gp_run *run); /* 0 if no source gives it */
bool gp_run_has_every_rank(const struct gp_run *run);

/* How many different hosts these sources are on. NULL entries are passed over. */
size_t gp_run_count_hosts(const struct gp_source *const *sources, size_t count);

#endif
