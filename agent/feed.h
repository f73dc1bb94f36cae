/* One traced process, as its agent sees it: turns what is in its ring into numbered frames. */
#ifndef GP_AGENT_FEED_H
#define GP_AGENT_FEED_H

#include <sys/types.h>

#include "agent/intake.h"
#include "agent/outbox.h"
#include "agent/samples.h"
#include "agent/sensors/sampler.h"
#include "agent/windows.h"
#include "proto/prober.h"

/* What all of an agent's sources say about themselves. */
struct gp_job {
    uint64_t id;
    const char *command, *label; /* may be NULL */
    gp_strings notices;          /* for the report to pass on */
    int64_t work_per_step;
    struct gp_schedule schedule;
};

/* What a drainer must know to carry on with a source whose last drainer has died. */
struct gp_ledger {
    uint64_t source;
    pid_t pid;
    uint32_t handovers, last_shape;
    uint64_t unwanted; /* calls that left the ring only to be tallied */
    struct gp_windows windows;
    struct gp_bookmark bookmark;
};

struct gp_feed;

/* Maps the ring, whose descriptor stays the caller's, and so does the outbox. */
GP_NODISCARD bool gp_feed_open(int ring, pid_t pid, const struct gp_job *job,
                               struct gp_outbox *outbox, struct gp_feed **out,
                               struct gp_error *err);
void gp_feed_free(struct gp_feed *feed); /* accepts NULL */

/* Keeps this ledger, which must outlive the feed, up to date. If it has been handed over, carries
 * on from it. Call this before any of the rest. */
void gp_feed_keep_ledger(struct gp_feed *feed, struct gp_ledger *ledger);

/* Tells the tracer whether it is wanted, and notes the windows that have opened or closed. */
void gp_feed_follow(struct gp_feed *feed, const struct gp_schedule *schedule, int64_t now_ns);

/* Empties the ring, and makes the frames that are full or due. */
void gp_feed_drain(struct gp_feed *feed);

/* Drains for the last time, and writes the final status. */
void gp_feed_finish(struct gp_feed *feed);

/* Whether the process has run its exit handlers. */
bool gp_feed_is_closed(const struct gp_feed *feed);

void gp_feed_add_wall_sample(struct gp_feed *feed, const struct gp_wall_sample *sample);
void gp_feed_add_clock_sample(struct gp_feed *feed, const struct gp_clock_sample *sample);
void gp_feed_add_sample(struct gp_feed *feed, const struct gp_sample *sample);

/* Tells the sampler of the GPUs that the process has begun to use. */
void gp_feed_pass_on_gpus(struct gp_feed *feed, struct gp_sampler *sampler, pid_t pid);

/* Whether the process has seemed stalled since the last call. */
bool gp_feed_take_suspicion(struct gp_feed *feed);

/* The tracer's notices since the last call. The caller frees them. */
gp_strings gp_feed_take_notices(struct gp_feed *feed);

#endif
