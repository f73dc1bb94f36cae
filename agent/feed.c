#include "agent/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/definitions.h"
#include "agent/standings.h"
#include "agent/tallies.h"
#include "proto/batch.h"
#include "proto/clock.h"
#include "proto/wire.h"

#define BATCH_PERIOD_NS (230 * GP_MS) /* with the drainer's tick, at most 250 ms */
#define STATUS_PERIOD_NS GP_SECOND

enum {
    MAX_UNSENT_SAMPLE_BYTES = 256 << 10
};

struct gp_feed {
    struct gp_intake intake;
    size_t ring_bytes;
    int64_t shift_ns; /* its raw clock minus ours, if it has a time namespace of its own */

    struct gp_outbox *outbox;
    struct gp_definitions definitions;
    GP_ARRAY(struct gp_ring_work) work;
    GP_ARRAY(struct gp_call) calls;
    GP_ARRAY(struct gp_range) ranges;
    GP_ARRAY(struct gp_memory) memory;
    gp_bytes readings; /* a Readings message */
    bool windowed;
    struct gp_ledger *ledger, own_ledger;
    struct gp_tallies tallies;
    struct gp_standings standings;
    gp_bytes samples;         /* a Status message */
    uint64_t framed, refused; /* records: all that left the ring, and those the outbox refused */
    bool told_overwritten, told_untallied;
    int64_t batch_due_ns, status_due_ns;
};

static void identify(struct gp_feed *feed, pid_t pid, const struct gp_job *job)
{
    char host[HOST_NAME_MAX + 1] = "";
    cpu_set_t cpus;
    gethostname(host, sizeof host - 1);
    Gp__Identity identity = GP__IDENTITY__INIT;
    identity.host = gp_wire_text(host);
    identity.pid = pid;
    identity.rank = feed->intake.ring->rank.rank;
    identity.world_size = feed->intake.ring->rank.world_size;
    identity.attempt = feed->intake.ring->rank.attempt;
    identity.start_ns = feed->intake.ring->start_ns;
    identity.command = gp_wire_text(job->command);
    identity.label = gp_wire_text(job->label);
    identity.host_cpus = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
    identity.work_per_step = job->work_per_step;
    identity.job = job->id;
    identity.windowed = feed->windowed;
    gp_definitions_identify(&feed->definitions, &identity, &job->notices);
}

bool gp_feed_open(int ring_fd, pid_t pid, const struct gp_job *job, struct gp_outbox *outbox,
                  struct gp_feed **out, struct gp_error *err)
{
    struct stat info;
    fcntl(ring_fd, F_ADD_SEALS, F_SEAL_SHRINK); /* reading past a new end would raise SIGBUS */
    size_t size = fstat(ring_fd, &info) == 0 ? (size_t)info.st_size : 0;
    struct gp_ring *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);
    if (ring == MAP_FAILED)
        return gp_fail(err, "cannot map its ring: %s", strerror(errno));
    struct gp_feed *feed = gp_alloc(1, sizeof *feed);
    if (!gp_intake_open(&feed->intake, ring, size, &feed->own_ledger.bookmark, err)) {
        munmap(ring, size);
        free(feed);
        return false;
    }
    feed->ring_bytes = size;
    feed->outbox = outbox;
    feed->ledger = &feed->own_ledger;
    feed->shift_ns = feed->intake.namespace_offset_ns - gp_clock_namespace_offset();
    GP_RESERVE(feed->work, GP_FRAME_MAX_RECORDS);
    GP_RESERVE(feed->calls, GP_FRAME_MAX_RECORDS);
    GP_RESERVE(feed->ranges, GP_FRAME_MAX_RECORDS);
    feed->windowed = gp_schedule_has_windows(&job->schedule);
    identify(feed, pid, job);
    *out = feed;
    return true;
}

void gp_feed_keep_ledger(struct gp_feed *feed, struct gp_ledger *ledger)
{
    feed->ledger = ledger;
    feed->intake.bookmark = &ledger->bookmark;
    if (!ledger->handovers)
        return;
    gp_outbox_start_at(feed->outbox, (uint64_t)ledger->handovers << 32);
    feed->definitions.last_shape = ledger->last_shape;
    gp_intake_resume(&feed->intake);
    feed->framed = gp_intake_count_taken(&feed->intake) - ledger->unwanted;
    /* Word of a window's start, or of its end, may have died with the drainer. */
    gp_windows_define(&ledger->windows, feed->windowed, &feed->definitions.packed);
}

void gp_feed_free(struct gp_feed *feed)
{
    if (!feed)
        return;
    munmap(feed->intake.ring, feed->ring_bytes);
    gp_definitions_free(&feed->definitions);
    free(feed->work.items);
    free(feed->calls.items);
    free(feed->ranges.items);
    free(feed->memory.items);
    free(feed->readings.items);
    gp_tallies_free(&feed->tallies);
    gp_standings_free(&feed->standings);
    free(feed->samples.items);
    free(feed);
}

static struct gp_frame next_frame(const struct gp_feed *feed, enum gp_frame_kind kind)
{
    return (struct gp_frame){.kind = kind,
                             .sequence = gp_outbox_next_sequence(feed->outbox),
                             .sealed_ns = gp_clock_now() + feed->shift_ns};
}

static bool seal_message(struct gp_feed *feed, enum gp_frame_kind kind, const gp_bytes *packed)
{
    struct gp_frame frame = next_frame(feed, kind);
    gp_bytes bytes = {0};
    gp_frame_write(&bytes, &frame, packed);
    bool added = gp_outbox_add(feed->outbox, &bytes, kind != GP_FRAME_READINGS);
    free(bytes.items);
    return added;
}

/* Whatever the outbox refuses is kept for the next time. */
static bool seal_definitions(struct gp_feed *feed)
{
    gp_bytes *packed = &feed->definitions.packed;
    for (;; packed->count = 0) {
        gp_definitions_read(&feed->definitions, &feed->intake);
        if (!packed->count)
            return true;
        for (int copy = 0; copy < 2; copy++) /* one damaged frame must not orphan a whole run */
            if (!seal_message(feed, GP_FRAME_DEFINITIONS, packed))
                return false;
    }
}

/* The tracer defines a name before it uses it, so the definitions that these records need are in
 * the ring by now. NULL records are counted as dropped. Sets *count to 0. */
static void seal_batch(struct gp_feed *feed, enum gp_frame_kind kind, const void *records,
                       size_t *count)
{
    if (!*count)
        return;
    bool added = false;
    if (records && seal_definitions(feed)) {
        struct gp_frame frame = next_frame(feed, kind);
        gp_bytes bytes = {0};
        frame.records = (uint32_t)*count;
        gp_batch_write(&bytes, frame, records);
        added = gp_outbox_add(feed->outbox, &bytes, false);
        free(bytes.items);
    }
    feed->framed += *count;
    feed->refused += added ? 0 : *count;
    *count = 0;
}

static void seal_work(struct gp_feed *feed)
{
    if (!feed->work.count)
        return;
    /* No new shapes while the old ones are stuck. */
    struct gp_work *records =
        seal_definitions(feed) ? gp_alloc(feed->work.count, sizeof *records) : NULL;
    for (size_t i = 0; records && i < feed->work.count; i++) {
        const struct gp_ring_work *work = &feed->work.items[i];
        records[i] = (struct gp_work){
            .start_ns = work->start_ns,
            .end_ns = work->end_ns,
            .shape = gp_definitions_shape(&feed->definitions, &work->shape),
            .bytes = work->bytes,
            .correlation = work->correlation,
            .launch_ns = work->launch_ns,
            .thread = work->thread,
        };
    }
    feed->ledger->last_shape = feed->definitions.last_shape;
    seal_batch(feed, GP_FRAME_WORK, records, &feed->work.count);
    free(records);
}

static void seal_totals(struct gp_feed *feed, Gp__Status__State state)
{
    uint64_t overflowed = gp_intake_count_dropped(&feed->intake);
    gp_standings_pack(&feed->standings, feed->intake.ring, state != GP__STATUS__STATE__RUNNING,
                      &feed->samples);
    Gp__Status status = GP__STATUS__INIT;
    status.state = state;
    status.handovers = feed->ledger->handovers;
    status.produced = feed->framed + overflowed;
    status.dropped = feed->refused + overflowed;
    gp_message_append(&feed->samples, &status.base);
    if (seal_message(feed, GP_FRAME_STATUS, &feed->samples) ||
        feed->samples.count > MAX_UNSENT_SAMPLE_BYTES)
        feed->samples.count = 0;
}

static void seal_status(struct gp_feed *feed, Gp__Status__State state)
{
    if (feed->readings.count)
        seal_message(feed, GP_FRAME_READINGS, &feed->readings);
    feed->readings.count = 0;
    while (gp_tallies_pack(&feed->tallies, &feed->samples))
        seal_totals(feed, GP__STATUS__STATE__RUNNING);
    seal_totals(feed, state);
}

/* Takes records for at most one lap of the lane, so that a job that fills it as fast as we empty it
 * cannot keep us from sending. */
#define EACH_POPPED(record, intake, id)                                                            \
    for (size_t left = (intake)->lanes[id].size / sizeof(record);                                  \
         left && gp_intake_take(intake, id, &(record)); left--)

static void inspect(struct gp_feed *feed)
{
    gp_intake_inspect(&feed->intake);
    if (feed->told_overwritten || !feed->ledger->bookmark.overwritten)
        return;
    feed->told_overwritten = true;
    gp_definitions_notice(&feed->definitions,
                          "the job wrote over the tracer's shared memory, so its records may be "
                          "missing or wrong. Look for a stray pointer");
}

static void tally(struct gp_feed *feed, const struct gp_call *call)
{
    if (gp_tallies_add(&feed->tallies, call) || feed->told_untallied)
        return;
    feed->told_untallied = true;
    gp_definitions_notice(&feed->definitions, "the job has too many communicators; totals for the "
                                              "whole run leave out the later ones");
}

/* It lies just past the end of feed->work. */
static void take_work(struct gp_feed *feed, const struct gp_ring_work *work)
{
    if (work->shape.kind == GP_RING_MEMORY) {
        GP_PUSH(feed->memory) = (struct gp_memory){work->start_ns, work->end_ns, work->correlation,
                                                   work->shape.device, .bytes = work->bytes};
        if (feed->memory.count == GP_FRAME_MAX_RECORDS)
            seal_batch(feed, GP_FRAME_MEMORY, feed->memory.items, &feed->memory.count);
        return;
    }
    gp_standings_add_work(&feed->standings, work);
    if (++feed->work.count == GP_FRAME_MAX_RECORDS)
        seal_work(feed);
}

static void empty_lanes(struct gp_feed *feed)
{
    inspect(feed);
    struct gp_call call;
    feed->standings.now_ns = gp_clock_now() + feed->shift_ns;
    EACH_POPPED (call, &feed->intake, GP_LANE_CALLS) {
        gp_standings_add_call(&feed->standings, &call);
        if (feed->windowed && call.op)
            tally(feed, &call);
        if (call.flags & GP_RING_CALL_UNWANTED)
            feed->ledger->unwanted++;
        else
            feed->calls.items[feed->calls.count++] = call;
        if (feed->calls.count == GP_FRAME_MAX_RECORDS)
            seal_batch(feed, GP_FRAME_CALLS, feed->calls.items, &feed->calls.count);
    }
    EACH_POPPED (feed->ranges.items[feed->ranges.count], &feed->intake, GP_LANE_RANGES)
        if (++feed->ranges.count == GP_FRAME_MAX_RECORDS)
            seal_batch(feed, GP_FRAME_RANGES, feed->ranges.items, &feed->ranges.count);
    EACH_POPPED (feed->work.items[feed->work.count], &feed->intake, GP_LANE_WORK)
        take_work(feed, &feed->work.items[feed->work.count]);
}

static void seal_all(struct gp_feed *feed)
{
    seal_batch(feed, GP_FRAME_CALLS, feed->calls.items, &feed->calls.count);
    seal_batch(feed, GP_FRAME_RANGES, feed->ranges.items, &feed->ranges.count);
    seal_batch(feed, GP_FRAME_MEMORY, feed->memory.items, &feed->memory.count);
    seal_work(feed);
    seal_definitions(feed);
}

void gp_feed_follow(struct gp_feed *feed, const struct gp_schedule *schedule, int64_t now_ns)
{
    struct gp_schedule own = *schedule;
    own.origin_ns += feed->shift_ns;
    gp_windows_follow(&feed->ledger->windows, &own, now_ns + feed->shift_ns, feed->intake.ring,
                      &feed->definitions.packed);
}

void gp_feed_drain(struct gp_feed *feed)
{
    int64_t now = gp_clock_now();
    empty_lanes(feed);
    if (now < feed->batch_due_ns)
        return;
    feed->batch_due_ns = now + BATCH_PERIOD_NS;
    seal_all(feed);
    if (now >= feed->status_due_ns) {
        feed->status_due_ns = now + STATUS_PERIOD_NS;
        seal_status(feed, GP__STATUS__STATE__RUNNING);
    }
}

void gp_feed_finish(struct gp_feed *feed)
{
    empty_lanes(feed);
    seal_all(feed);
    inspect(feed); /* the last definitions have only now been read */
    seal_definitions(feed);
    seal_status(feed, feed->told_overwritten    ? GP__STATUS__STATE__OVERWRITTEN
                      : gp_feed_is_closed(feed) ? GP__STATUS__STATE__EXITED
                                                : GP__STATUS__STATE__LOST);
}

bool gp_feed_is_closed(const struct gp_feed *feed)
{
    return feed->intake.ring->closed;
}

void gp_feed_add_wall_sample(struct gp_feed *feed, const struct gp_wall_sample *given)
{
    Gp__WallSample sample = GP__WALL_SAMPLE__INIT;
    sample.raw_ns = given->raw_ns + feed->shift_ns;
    sample.ahead_ns = given->ahead_ns - feed->shift_ns;
    Gp__Status status = GP__STATUS__INIT;
    status.n_wall = 1;
    status.wall = (Gp__WallSample *[]){&sample};
    gp_message_append(&feed->samples, &status.base);
}

void gp_feed_add_clock_sample(struct gp_feed *feed, const struct gp_clock_sample *given)
{
    gp_clock_sample_pack(given, feed->shift_ns, &feed->samples);
}

void gp_feed_add_sample(struct gp_feed *feed, const struct gp_sample *sample)
{
    struct gp_reading reading = sample->reading;
    reading.start_ns += feed->shift_ns;
    reading.end_ns += feed->shift_ns;
    if (sample->setting)
        gp_settings_add(&feed->definitions.settings, &feed->definitions.packed, sample->setting,
                        sample->value);
    else
        gp_reading_pack(&reading, &feed->readings);
}

void gp_feed_pass_on_gpus(struct gp_feed *feed, struct gp_sampler *sampler, pid_t pid)
{
    GP_EACH (gpu, feed->definitions.gpus)
        gp_sampler_watch_gpu(sampler, pid, gpu->index, &gpu->device);
    feed->definitions.gpus.count = 0;
}

bool gp_feed_take_suspicion(struct gp_feed *feed)
{
    bool suspect = feed->standings.suspect;
    feed->standings.suspect = false;
    return suspect;
}

gp_strings gp_feed_take_notices(struct gp_feed *feed)
{
    gp_strings notices = feed->definitions.notices;
    feed->definitions.notices = (gp_strings){0};
    return notices;
}
