#include "agent/intake.h"

/* What a ring can truthfully say. */
#define MAX_LANE_BYTES (UINT64_C(1) << 30)
#define MAX_OFFSET_NS (INT64_C(1) << 61)
#define MAX_DROPPED (UINT64_C(1) << 48)

static const size_t record_bytes[GP_LANE_COUNT] = {
    [GP_LANE_WORK] = sizeof(struct gp_ring_work),
    [GP_LANE_CALLS] = sizeof(struct gp_call),
    [GP_LANE_RANGES] = sizeof(struct gp_range),
    [GP_LANE_DEFINITIONS] = 1,
};

bool gp_intake_open(struct gp_intake *intake, struct gp_ring *ring, size_t size,
                    struct gp_bookmark *bookmark, struct gp_error *err)
{
    /* Each is read once, since the job may change it after the check. */
    size_t lane_bytes = *(volatile uint64_t *)&ring->lane_bytes;
    int64_t offset_ns = *(volatile int64_t *)&ring->namespace_offset_ns;
    if (ring->magic != GP_RING_MAGIC || !lane_bytes || lane_bytes > MAX_LANE_BYTES ||
        gp_ring_bytes(lane_bytes) != size || offset_ns < -MAX_OFFSET_NS ||
        offset_ns > MAX_OFFSET_NS)
        return gp_fail(err, "its tracer is from another build of gpuprof, or the job wrote over "
                            "the tracer's shared memory");
    *intake =
        (struct gp_intake){.ring = ring, .namespace_offset_ns = offset_ns, .bookmark = bookmark};
    for (enum gp_lane_id id = 0; id < GP_LANE_COUNT; id++)
        intake->lanes[id] = gp_ring_view(ring, lane_bytes, id);
    return true;
}

static void move_to(struct gp_intake *intake, enum gp_lane_id id, uint64_t read)
{
    intake->bookmark->read[id] = read;
    atomic_store_explicit(&intake->lanes[id].lane->read, read, memory_order_release);
}

static uint64_t waiting_bytes(const struct gp_intake *intake, enum gp_lane_id id)
{
    return atomic_load_explicit(&intake->lanes[id].lane->written, memory_order_acquire) -
           intake->bookmark->read[id];
}

/* The tracer goes on from the lane's count, whatever that is, so a record will begin there. */
static void skip(struct gp_intake *intake, enum gp_lane_id id, uint64_t bytes)
{
    intake->bookmark->overwritten = true;
    intake->bookmark->skipped[id] += bytes;
    move_to(intake, id, intake->bookmark->read[id] + bytes);
}

void gp_intake_resume(struct gp_intake *intake)
{
    for (enum gp_lane_id id = 0; id < GP_LANE_COUNT; id++) /* it may have died inside move_to() */
        move_to(intake, id, intake->bookmark->read[id]);
    /* Definitions may have died with it. They are read again if all are still there. */
    const struct gp_lane_view *definitions = &intake->lanes[GP_LANE_DEFINITIONS];
    if (!intake->bookmark->skipped[GP_LANE_DEFINITIONS] &&
        definitions->lane->written < definitions->size / 2)
        move_to(intake, GP_LANE_DEFINITIONS, 0);
}

void gp_intake_inspect(struct gp_intake *intake)
{
    struct gp_bookmark *bookmark = intake->bookmark;
    bookmark->overwritten |= intake->ring->magic != GP_RING_MAGIC;
    for (enum gp_lane_id id = 0; id < GP_LANE_COUNT; id++) {
        const struct gp_lane_view *view = &intake->lanes[id];
        uint64_t waiting = waiting_bytes(intake, id), dropped = view->lane->dropped;
        if (view->lane->read != bookmark->read[id] || waiting > view->size ||
            waiting % record_bytes[id])
            skip(intake, id, waiting);
        if (dropped >= bookmark->dropped[id] && dropped < MAX_DROPPED)
            bookmark->dropped[id] = dropped;
        else
            bookmark->overwritten = true;
    }
}

/* Copies what begins so far into the bytes that wait. False if they end before it does. */
static bool peek(const struct gp_intake *intake, enum gp_lane_id id, size_t from, void *out,
                 size_t size)
{
    const struct gp_lane_view *view = &intake->lanes[id];
    uint64_t waiting = waiting_bytes(intake, id);
    if (waiting < from + size || waiting > view->size)
        return false;
    size_t at = (intake->bookmark->read[id] + from) % view->size;
    size_t first = size < view->size - at ? size : view->size - at;
    memcpy(out, view->data + at, first);
    memcpy((char *)out + first, view->data, size - first);
    return true;
}

bool gp_intake_take(struct gp_intake *intake, enum gp_lane_id id, void *record)
{
    if (!peek(intake, id, 0, record, record_bytes[id]))
        return false;
    move_to(intake, id, intake->bookmark->read[id] + record_bytes[id]);
    return true;
}

/* A payload that is too short would be filled up from the agent's own memory. */
static bool is_well_formed(const struct gp_ring_definition *head)
{
    switch (head->kind) {
    case GP_DEFINE_NAME:
    case GP_DEFINE_NOTICE:
    case GP_DEFINE_VARIABLES:
        return head->payload_bytes <= GP_RING_MAX_TEXT_BYTES;
    case GP_DEFINE_DEVICE:
        return head->payload_bytes == sizeof(struct gp_ring_device);
    case GP_DEFINE_COMMUNICATOR:
        return head->payload_bytes == sizeof(struct gp_ring_communicator);
    case GP_DEFINE_VERSION:
        return head->payload_bytes == sizeof(struct gp_ring_version);
    default:
        return false;
    }
}

bool gp_intake_take_definition(struct gp_intake *intake, struct gp_ring_definition *head,
                               union gp_intake_payload *payload)
{
    const enum gp_lane_id id = GP_LANE_DEFINITIONS;
    if (!waiting_bytes(intake, id))
        return false;
    /* The tracer pushes a head and its payload at once. */
    if (!peek(intake, id, 0, head, sizeof *head) || !is_well_formed(head) ||
        !peek(intake, id, sizeof *head, payload, head->payload_bytes)) {
        skip(intake, id, waiting_bytes(intake, id));
        return false;
    }
    move_to(intake, id, intake->bookmark->read[id] + sizeof *head + head->payload_bytes);
    return true;
}

uint64_t gp_intake_count_taken(const struct gp_intake *intake)
{
    uint64_t count = 0;
    for (enum gp_lane_id id = 0; id < GP_LANE_DEFINITIONS; id++)
        count += (intake->bookmark->read[id] - intake->bookmark->skipped[id]) / record_bytes[id];
    return count;
}

uint64_t gp_intake_count_dropped(const struct gp_intake *intake)
{
    uint64_t count = 0;
    for (enum gp_lane_id id = 0; id < GP_LANE_DEFINITIONS; id++)
        count += intake->bookmark->dropped[id];
    return count;
}

/* The tracer never waits for us, so this may race with it. The caller then discards the copy. */
__attribute__((no_sanitize("thread"), noinline)) static void copy_unguarded(struct gp_call *to,
                                                                            struct gp_note *note)
{
    const volatile int64_t *fields = (const volatile int64_t *)&note->call;
    for (size_t i = 0; i < sizeof *to / sizeof *fields; i++)
        ((int64_t *)to)[i] = fields[i];
}

bool gp_intake_read_note(struct gp_note *note, struct gp_call *call)
{
    uint64_t turn = atomic_load_explicit(&note->turn, memory_order_acquire);
    if (turn % GP_NOTE_PHASES != GP_NOTE_WRITTEN)
        return false;
    copy_unguarded(call, note);
    return atomic_fetch_add_explicit(&note->turn, 0, memory_order_acq_rel) == turn;
}
