/* The agent's end of a ring. A broken job can write anywhere in it, so what says where to read is
 * kept outside it, and the rest is checked against that. One thread owns an intake. */
#ifndef GP_AGENT_INTAKE_H
#define GP_AGENT_INTAKE_H

#include "agent/ring.h"
#include "proto/error.h"

/* How far the reading has got. All zeroes to begin with. */
struct gp_bookmark {
    uint64_t read[GP_LANE_COUNT];    /* bytes; the lane's own count is a copy for the tracer */
    uint64_t skipped[GP_LANE_COUNT]; /* those of them that made no sense */
    uint64_t dropped[GP_LANE_COUNT]; /* the tracer's last credible count */
    bool overwritten;                /* the ring has held what no tracer writes */
};

struct gp_intake {
    struct gp_ring *ring;
    struct gp_lane_view lanes[GP_LANE_COUNT];
    int64_t namespace_offset_ns;
    struct gp_bookmark *bookmark; /* borrowed */
};

/* Borrows a mapping of this size, which is at least a page. */
GP_NODISCARD bool gp_intake_open(struct gp_intake *intake, struct gp_ring *ring, size_t size,
                                 struct gp_bookmark *bookmark, struct gp_error *err);

/* Carries on where a dead drainer stopped. */
void gp_intake_resume(struct gp_intake *intake);

/* Checks the ring's counts. A lane whose counts are impossible starts afresh, at its next record.
 */
void gp_intake_inspect(struct gp_intake *intake);

/* Takes one record from a lane of records. False if there is none. */
bool gp_intake_take(struct gp_intake *intake, enum gp_lane_id id, void *record);

union gp_intake_payload {
    char text[GP_RING_MAX_TEXT_BYTES];
    struct gp_ring_device device;
    struct gp_ring_communicator communicator;
    struct gp_ring_version version;
};

/* Takes a definition of a known kind, whose payload has a size that suits it. False if there is
 * none. */
bool gp_intake_take_definition(struct gp_intake *intake, struct gp_ring_definition *head,
                               union gp_intake_payload *payload);

/* Records, ever: those that were taken, and those that the tracer had no room for. */
uint64_t gp_intake_count_taken(const struct gp_intake *intake);
uint64_t gp_intake_count_dropped(const struct gp_intake *intake);

/* False if the note holds nothing, or changed meanwhile. */
bool gp_intake_read_note(struct gp_note *note, struct gp_call *call);

#endif
