/* What the agent of a simulated rank would send, made beforehand so that sending costs little. */
#ifndef GP_LOAD_FRAMES_H
#define GP_LOAD_FRAMES_H

#include "tests/load/job.h"

/* Its index is its sequence number. A status is made only when it is due, for its clock samples. */
struct slot {
    int64_t due_ns;
    gp_bytes frame; /* empty for a status */
    uint64_t produced;
};

struct recording {
    int64_t rank;
    GP_ARRAY(struct slot) slots;
    gp_bytes standings; /* a packed Status: where the rank waits, if the job hangs */
    int64_t stopped_ns; /* since when; or NEVER */
};

struct recording recording_make(const struct job *job, int64_t rank);
void recording_free(struct recording *recording);

/* Fills in the slot of a status, and empties `samples`, a packed Status, into it. */
void recording_seal_status(const struct recording *recording, struct slot *slot, gp_bytes *samples);

/* Whether the agent would by then suspect a stall. */
bool recording_is_still(const struct recording *recording, int64_t at_ns);

#endif
