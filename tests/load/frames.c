#include "tests/load/frames.h"

#include <inttypes.h>

#include "proto/batch.h"
#include "proto/define.h"
#include "proto/hash.h"
#include "proto/map.h"
#include "proto/stall.h"
#include "proto/wire.h"

#define TICK_NS (250 * GP_MS)
#define WALL_AHEAD_NS (1700000000 * GP_SECOND)
#define ENQUEUE_NS (20 * GP_US) /* before the kernel starts */

enum {
    TICKS_FOR_A_STATUS = 4,
    NCCL_KERNEL = 1 + PASSES * KERNELS_IN_A_LAYER, /* the id of its name and of its shape */
    TYPE,
    ALGORITHM,
    PROTOCOL,
};

struct line_key {
    uint32_t communicator, op, peer;
};

struct line {
    int64_t entered, bytes, since_ns;
    bool waiting;
};

struct maker {
    const struct job *job;
    struct recording made;
    GP_ARRAY(struct gp_work) work;
    GP_ARRAY(struct gp_call) calls;
    struct gp_map lines;
    int64_t now_ns, tick_ns, launches;
    uint64_t produced;
};

static struct gp_frame header(const struct recording *recording, const struct slot *slot,
                              enum gp_frame_kind kind)
{
    return (struct gp_frame){kind, .sequence = (uint64_t)(slot - recording->slots.items),
                             .sealed_ns = job_clock(recording->rank, slot->due_ns)};
}

static struct slot *add_slot(struct maker *maker, int64_t due_ns)
{
    struct slot *slot = &GP_PUSH(maker->made.slots);
    *slot = (struct slot){due_ns, .produced = maker->produced};
    return slot;
}

static void define_name(gp_bytes *packed, uint32_t id, const char *text)
{
    Gp__Name name = GP__NAME__INIT;
    name.id = id;
    name.text = gp_wire_text(text);
    GP_DEFINE(packed, names, &name);
}

static void define_kernel(gp_bytes *packed, uint32_t id, const char *text)
{
    define_name(packed, id, text);
    struct gp_shape shape = {GP_WORK_KERNEL, id, .stream = 7, .grid = {id, 1, 1},
                             .block = {256, 1, 1}};
    gp_define_shape(packed, id, &shape, 0);
}

static void define_kernels(gp_bytes *packed)
{
    static const char *const passes[] = {"7forward", "8backward", "4adam"};
    for (uint32_t id = 1; id < NCCL_KERNEL; id++) {
        char *text =
            gp_format("_ZN9simulated%sILi%uEEEvPKfPfi", passes[(id - 1) / KERNELS_IN_A_LAYER], id);
        define_kernel(packed, id, text);
        free(text);
    }
    define_kernel(packed, NCCL_KERNEL, "ncclDevKernel_Generic");
    define_name(packed, TYPE, "bfloat16");
    define_name(packed, ALGORITHM, "Ring");
    define_name(packed, PROTOCOL, "Simple");
}

static void define_groups(gp_bytes *packed, const struct job *job, int64_t rank)
{
    static const char *const names[] = {"tensor", "pipeline", "data"};
    for (enum group group = 0; group < GROUPS; group++) {
        Gp__Communicator c = GP__COMMUNICATOR__INIT;
        c.id = 1 + group;
        c.library = GP_LIBRARY_NCCL;
        c.size = (uint32_t)job_group_size(job, group);
        c.rank = (uint32_t)job_place(job, rank, group);
        c.hash = gp_hash_add(c.id, (uint64_t)(rank - c.rank * job_stride(job, group)));
        c.name = gp_wire_text(names[group]);
        GP_DEFINE(packed, communicators, &c);
    }
}

static void define(struct maker *maker)
{
    int64_t rank = maker->made.rank;
    char *host = gp_format("simulated-%" PRId64, rank / RANKS_ON_A_HOST);
    gp_bytes packed = {0};
    Gp__Identity identity = GP__IDENTITY__INIT;
    identity.simulated = true;
    identity.host = gp_wire_text(host);
    identity.pid = 1000 + rank;
    identity.rank = rank;
    identity.world_size = maker->job->ranks;
    identity.start_ns = job_clock(rank, 0);
    gp_define_identity(&packed, &identity);
    define_kernels(&packed);
    define_groups(&packed, maker->job, rank);
    for (int copy = 0; copy < 2; copy++) {
        struct slot *slot = add_slot(maker, 0);
        struct gp_frame frame = header(&maker->made, slot, GP_FRAME_DEFINITIONS);
        gp_frame_write(&slot->frame, &frame, &packed);
    }
    free(packed.items);
    free(host);
}

static void seal(struct maker *maker, enum gp_frame_kind kind, const void *records, size_t *count)
{
    if (!*count)
        return;
    struct slot *slot = add_slot(maker, maker->tick_ns);
    struct gp_frame frame = header(&maker->made, slot, kind);
    frame.records = (uint32_t)*count;
    gp_batch_write(&slot->frame, frame, records);
    maker->produced += *count;
    *count = 0;
}

static void seal_both(struct maker *maker)
{
    seal(maker, GP_FRAME_CALLS, maker->calls.items, &maker->calls.count);
    seal(maker, GP_FRAME_WORK, maker->work.items, &maker->work.count);
}

static void tick_until(struct maker *maker, int64_t at_ns)
{
    if (maker->work.count == GP_FRAME_MAX_RECORDS)
        seal_both(maker);
    for (; maker->tick_ns < at_ns; maker->tick_ns += TICK_NS) {
        seal_both(maker);
        if ((maker->tick_ns / TICK_NS + maker->made.rank) % TICKS_FOR_A_STATUS == 0)
            add_slot(maker, maker->tick_ns);
    }
}

/* It ends now. */
static void add_kernel(struct maker *maker, int64_t shape, int64_t start_ns)
{
    int64_t rank = maker->made.rank;
    tick_until(maker, maker->now_ns);
    GP_PUSH(maker->work) = (struct gp_work){WALL_AHEAD_NS + job_clock(rank, start_ns),
                                            WALL_AHEAD_NS + job_clock(rank, maker->now_ns), shape,
                                            .correlation = ++maker->launches};
}

static void add_operation(struct maker *maker, struct turn turn, bool receives)
{
    const struct block *block = turn.block;
    int64_t start_ns = job_arrival(maker->job, turn, maker->now_ns);
    maker->now_ns = *job_end(maker->job, turn);
    if (start_ns == NEVER)
        return;
    bool message = block->op == GP_OP_SEND;
    enum gp_op op = receives ? GP_OP_RECV : block->op;
    struct line_key key = {1 + block->group, message ? op : 0,
                           (uint32_t)(receives ? block->stage : block->to)};
    struct line *line = gp_map_get(&maker->lines, &key, sizeof key, sizeof *line);
    int64_t at_ns = job_clock(turn.rank, start_ns - ENQUEUE_NS);
    tick_until(maker, start_ns - ENQUEUE_NS);
    GP_PUSH(maker->calls) = (struct gp_call){at_ns,
                                             at_ns,
                                             GP_ROLE_ENQUEUE,
                                             op,
                                             key.communicator,
                                             message ? 0 : line->entered,
                                             line->entered,
                                             block->bytes,
                                             TYPE,
                                             message ? 0 : ALGORITHM,
                                             message ? 0 : PROTOCOL,
                                             key.peer,
                                             .correlation = maker->launches + 1};
    *line = (struct line){line->entered + 1, block->bytes, start_ns, maker->now_ns == NEVER};
    if (!line->waiting)
        add_kernel(maker, NCCL_KERNEL, start_ns);
}

static void take_turn(struct maker *maker, struct turn turn)
{
    const struct block *block = turn.block;
    int64_t stage = job_place(maker->job, turn.rank, PIPELINE);
    bool receives = block->op == GP_OP_SEND && block->to == stage;
    if (maker->now_ns == NEVER || (block->stage != stage && !receives))
        return;
    for (int kernel = 0; kernel < block->kernels; kernel++) {
        int64_t start_ns = job_run_kernel(maker->job, turn, kernel, &maker->now_ns);
        add_kernel(maker, 1 + block->pass * KERNELS_IN_A_LAYER + kernel, start_ns);
    }
    maker->made.stopped_ns = maker->now_ns;
    if (block->op)
        add_operation(maker, turn, receives);
}

static void pack_standings(struct maker *maker)
{
    for (struct line *line = gp_map_first(&maker->lines); line; line = gp_map_next(line)) {
        const struct line_key *key = gp_map_borrow_key(line);
        Gp__Entry entry = GP__ENTRY__INIT;
        entry.back = 1;
        entry.op = key->op ? key->op : GP_OP_ALLREDUCE;
        entry.sequence = (uint64_t)line->entered - 1;
        entry.bytes = line->bytes;
        entry.state = line->waiting ? GP__ENTRY__STATE__WAITING : GP__ENTRY__STATE__FINISHED;
        Gp__Standing standing = GP__STANDING__INIT;
        standing.communicator = key->communicator;
        standing.op = key->op;
        standing.peer = key->peer;
        standing.still_since_ns = job_clock(maker->made.rank, line->since_ns);
        standing.entered = (uint64_t)line->entered;
        standing.n_entries = 1;
        standing.entries = (Gp__Entry *[]){&entry};
        Gp__Status status = GP__STATUS__INIT;
        status.n_standings = 1;
        status.standings = (Gp__Standing *[]){&standing};
        gp_message_append(&maker->made.standings, &status.base);
    }
}

struct recording recording_make(const struct job *job, int64_t rank)
{
    struct maker maker = {job,
                          {rank, .stopped_ns = NEVER},
                          .now_ns = JOB_START_NS,
                          .tick_ns = 1 + TICK_NS * rank / job->ranks};
    define(&maker);
    for (int64_t step = 0; step < job_count_steps_begun(job); step++)
        GP_EACH (block, job->step)
            take_turn(&maker, (struct turn){rank, step, block});
    if (job->hung < 0)
        maker.made.stopped_ns = NEVER;
    else
        pack_standings(&maker);
    tick_until(&maker, job->end_ns);
    seal_both(&maker);
    add_slot(&maker, maker.tick_ns);
    free(maker.work.items);
    free(maker.calls.items);
    gp_map_clear(&maker.lines);
    return maker.made;
}

void recording_free(struct recording *recording)
{
    GP_EACH (slot, recording->slots)
        free(slot->frame.items);
    free(recording->slots.items);
    free(recording->standings.items);
}

bool recording_is_still(const struct recording *recording, int64_t at_ns)
{
    return at_ns - GP_STILL_NS > recording->stopped_ns;
}

/* Reading two clocks is good to some tens of nanoseconds. */
static void sample_wall(int64_t raw_ns, gp_bytes *samples)
{
    Gp__WallSample wall = GP__WALL_SAMPLE__INIT;
    wall.raw_ns = raw_ns;
    wall.ahead_ns = WALL_AHEAD_NS + (int64_t)(gp_hash_add(0, (uint64_t)raw_ns) % 32);
    Gp__Status status = GP__STATUS__INIT;
    status.n_wall = 1;
    status.wall = (Gp__WallSample *[]){&wall};
    gp_message_append(samples, &status.base);
}

void recording_seal_status(const struct recording *recording, struct slot *slot, gp_bytes *samples)
{
    struct gp_frame frame = header(recording, slot, GP_FRAME_STATUS);
    for (int64_t back = TICKS_FOR_A_STATUS - 1; back >= 0; back--)
        sample_wall(frame.sealed_ns - back * TICK_NS, samples);
    Gp__Status status = GP__STATUS__INIT;
    if (frame.sequence + 1 == recording->slots.count)
        status.state =
            recording->stopped_ns == NEVER ? GP__STATUS__STATE__EXITED : GP__STATUS__STATE__LOST;
    status.produced = slot->produced;
    /* Its lines that move are not given, so it says nothing of any until all are still. */
    status.follows_lines = recording_is_still(recording, slot->due_ns);
    if (status.follows_lines)
        gp_bytes_append(samples, recording->standings.items, recording->standings.count);
    gp_message_append(samples, &status.base);
    gp_frame_write(&slot->frame, &frame, samples);
    samples->count = 0;
}
