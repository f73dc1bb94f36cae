/* The input is a script for a job: it pushes records and definitions, pins notes, and scribbles on
 * its ring, while time passes and drainers come and go. Every frame that they make must be sound.
 * If the job has not scribbled, its records must also add up, and nobody may say that it has. */
#include "proto/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/draw.h"
#include "tests/unit/guest.h"

enum {
    LANE_BYTES = 4096, /* so that lanes fill, and wrap */
    SMALL = 224,       /* a byte below this stands for a number from 0 to 7 */
};

struct script {
    const uint8_t *next, *end;
    struct guest guest;
    uint64_t produced;
    bool scribbled;
};

static int64_t now_ns;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC_RAW)
        return __real_clock_gettime(clock, time);
    *time = (struct timespec){now_ns / GP_SECOND, now_ns % GP_SECOND};
    return 0;
}

static unsigned byte(struct script *script)
{
    return script->next < script->end ? *script->next++ : 0;
}

static unsigned word(struct script *script)
{
    unsigned high = byte(script);
    return high << 8 | byte(script);
}

static int64_t number(struct script *script)
{
    unsigned first = byte(script);
    if (first < SMALL)
        return first % 8;
    return first % 2 ? edge(word(script)) : now_ns - byte(script) * 100 * GP_MS;
}

static void fill(struct script *script, void *record, size_t size)
{
    for (size_t at = 0; at + sizeof(int64_t) <= size; at += sizeof(int64_t))
        memcpy((char *)record + at, &(int64_t){number(script)}, sizeof(int64_t));
}

static void push_calls(struct script *script)
{
    struct gp_call call;
    fill(script, &call, sizeof call);
    call.flags |= byte(script) < SMALL ? 0 : GP_RING_CALL_UNWANTED;
    for (unsigned left = 1 + byte(script) % 16; left; left--) {
        uint64_t dropped = script->guest.ring->lanes[GP_LANE_CALLS].dropped;
        guest_push(&script->guest, GP_LANE_CALLS, &call, sizeof call);
        script->produced += !(call.flags & GP_RING_CALL_UNWANTED) ||
                            script->guest.ring->lanes[GP_LANE_CALLS].dropped != dropped;
        call.position = (int64_t)((uint64_t)call.position + 1);
        call.sequence = (int64_t)((uint64_t)call.sequence + 1);
    }
}

static void push_work(struct script *script)
{
    struct gp_ring_work work = {0};
    fill(script, &work, offsetof(struct gp_ring_work, thread));
    fill(script, &work.shape, sizeof work.shape);
    guest_push(&script->guest, GP_LANE_WORK, &work, sizeof work);
    script->produced++;
}

static void push_range(struct script *script)
{
    struct gp_range range;
    fill(script, &range, sizeof range);
    guest_push(&script->guest, GP_LANE_RANGES, &range, sizeof range);
    script->produced++;
}

static void define(struct script *script)
{
    static const uint32_t sizes[] = {
        [GP_DEFINE_DEVICE] = sizeof(struct gp_ring_device),
        [GP_DEFINE_COMMUNICATOR] = sizeof(struct gp_ring_communicator),
        [GP_DEFINE_VERSION] = sizeof(struct gp_ring_version),
    };
    uint8_t payload[256];
    uint32_t kind = byte(script) % GP_COUNT(sizes), id = (uint32_t)number(script);
    uint32_t given = byte(script), size = sizes[kind] ? sizes[kind] : given;
    for (size_t i = 0; i < size; i++)
        payload[i] = (uint8_t)(i < given ? byte(script) : 'x');
    if (kind == GP_DEFINE_VARIABLES && size > 8 && id % 2)
        memcpy(payload, (const char[]){'N', 'C', 'C', 'L', '_', 'A', '='}, 7);
    guest_define(&script->guest, (struct gp_ring_definition){kind, id, size}, payload);
}

static void pin(struct script *script)
{
    struct gp_note *note = &script->guest.ring->board[byte(script) % 8];
    bool pinned = note->turn % GP_NOTE_PHASES == GP_NOTE_WRITTEN;
    if (!pinned)
        fill(script, &note->call, sizeof note->call);
    note->turn += pinned ? 1 : 2;
}

static void mark_gpu(struct script *script)
{
    script->guest.ring->gpu_since_ns = number(script);
}

static void scribble(struct script *script)
{
    struct gp_ring *ring = script->guest.ring;
    const struct {
        void *start;
        size_t size;
    } parts[] = {
        {ring, offsetof(struct gp_ring, board)},
        {ring->board, 8 * sizeof *ring->board},
        {&ring->lanes[byte(script) % GP_LANE_COUNT], 2 * sizeof(uint64_t)},
        {&ring->unpinned, (size_t)(ring->data - (unsigned char *)&ring->unpinned)},
        {ring->data, GP_LANE_DEFINITIONS * LANE_BYTES},
        {ring->data + GP_LANE_DEFINITIONS * LANE_BYTES, 256},
    };
    size_t part = byte(script) % GP_COUNT(parts);
    char *at = (char *)parts[part].start + word(script) % (parts[part].size / 8) * 8;
    uint64_t value = 0;
    if (byte(script) % 2)
        memcpy(&value, at, sizeof value);
    value += (uint64_t)number(script) * (byte(script) % 2 ? 1 : sizeof(struct gp_call));
    memcpy(at, &value, sizeof value);
    script->scribbled = true;
}

static void drain(struct script *script)
{
    struct guest *guest = &script->guest;
    now_ns += byte(script) * 20 * GP_MS;
    gp_feed_follow(guest->feed, &guest->job.schedule, now_ns);
    gp_feed_drain(guest->feed);
    gp_feed_add_wall_sample(guest->feed, &(struct gp_wall_sample){now_ns, GP_SECOND});
    gp_strings notices = gp_feed_take_notices(guest->feed);
    gp_strings_free(&notices);
}

static void hand_over(struct script *script)
{
    if (byte(script) >= SMALL)
        guest_hand_over(&script->guest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const steps[])(struct script *) = {push_calls, push_calls, push_work, push_range,
                                                     define,     pin,        mark_gpu,  drain,
                                                     drain,      hand_over,  scribble};
    struct script script = {.next = data, .end = data + size};
    unsigned manner = byte(&script);
    now_ns = 1000 * GP_SECOND;
    if (manner & 1)
        script.guest.job.schedule =
            (struct gp_schedule){now_ns, GP_SECOND, GP_SECOND, 8 * GP_SECOND};
    guest_open(&script.guest, LANE_BYTES);
    REQUIRE(script.guest.feed);
    while (script.next < script.end && script.guest.feed)
        steps[byte(&script) % (GP_COUNT(steps) - (manner & 2 ? 0 : 1))](&script);

    struct gp_source source = guest_close(&script.guest);
    REQUIRE(!source.damaged_bytes && !source.tail_bytes);
    REQUIRE(script.scribbled || (source.exited && source.produced == script.produced));
    REQUIRE(!source.exited || source.produced == source.stored + source.dropped);
    gp_source_free(&source);
    return 0;
}
