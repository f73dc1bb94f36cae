/* A source's events, boiled down to what tells one kind from another. Steps are found in these. */
#ifndef GP_STEPS_BEATS_H
#define GP_STEPS_BEATS_H

#include "aggregator/timeline/cursor.h"

enum gp_beat_class {
    GP_BEAT_TUNING, /* a kernel that checks or times a compiler's candidates */
    GP_BEAT_COPY,
    GP_BEAT_KERNEL,
    GP_BEAT_UPDATE,    /* an optimizer's kernel */
    GP_BEAT_BROADCAST, /* from here, communication */
    GP_BEAT_EXCHANGE,
    GP_BEAT_REDUCTION, /* what gradients go through */
};

enum gp_beat_sense {
    GP_BEAT_SIZED,
    GP_BEAT_UNSIZED, /* for collectives whose sizes never repeat */
    GP_BEAT_SENSES,
};

struct gp_beat {
    int64_t start_ns, end_ns;
    uint32_t kinds[GP_BEAT_SENSES];
    float weight;                  /* bytes of communication; else nanoseconds */
    uint8_t class;                 /* enum gp_beat_class */
    bool prompt : 1;               /* an MPI call with no compute before it */
    bool after_gap : 1;            /* the first in a stretch of traced time */
    bool ends_run[GP_BEAT_SENSES]; /* the last of several of its kind in a row, or in a volley */
};

/* Set the source and `traced`; zero the rest. */
struct gp_beats {
    const struct gp_source *source;
    const gp_intervals *traced;
    GP_ARRAY(struct gp_beat) all;

    struct gp_beat_shape {
        uint32_t kind;
        uint8_t class;
        bool known;
    } * shapes;                        /* by id */
    const struct gp_interval *stretch; /* of the latest beat */
    struct gp_beat_run {
        size_t last; /* 1 more than the index of the latest beat */
        bool repeats[GP_BEAT_SENSES];
    } runs[2];             /* of GPU work, and of communication */
    struct gp_beat posted; /* the sum of the requests that have not been waited for */
    int64_t in_mpi_until_ns, computed_ns;
};

/* Adds a beat if the event makes one. */
void gp_beats_add(struct gp_beats *beats, const struct gp_event *event);
/* Adds the streak that follows the event just added, up to so many beats in all. Returns its end,
 * or the event's. */
int64_t gp_beats_add_streak(struct gp_beats *beats, struct gp_cursor *cursor,
                            const struct gp_event *after, size_t most);
void gp_beats_drop_first(struct gp_beats *beats, size_t count);
void gp_beats_free(struct gp_beats *beats);

static inline bool gp_beat_communicates(const struct gp_beat *beat)
{
    return beat->class >= GP_BEAT_BROADCAST;
}

#endif
