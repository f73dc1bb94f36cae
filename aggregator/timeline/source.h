/* One traced process, read from its file: who it was, what it defined, and where its records are.
 * All text here is clean (see proto/text.h). */
#ifndef GP_TIMELINE_SOURCE_H
#define GP_TIMELINE_SOURCE_H

#include "aggregator/timeline/standing.h"
#include "aggregator/timeline/stream.h"
#include "aggregator/timeline/wall_map.h"
#include "proto/folder.h"
#include "proto/frame.h"
#include "proto/map.h"
#include "proto/record.h"

static inline int64_t gp_sane(int64_t value)
{
    return GP_MAX(-GP_SANE_LIMIT, GP_MIN(value, GP_SANE_LIMIT));
}

enum {
    GP_SOURCE_LAST_FRAMES = 4 /* hold its last record */
};

enum gp_activity {
    GP_COMPUTE,
    GP_COMMUNICATION,
    GP_MEMORY,
};

struct gp_known_shape {
    struct gp_shape shape; /* kind 0 where the id was never defined */
    const char *name;      /* demangled, or a word for a copy or memset */
    enum gp_activity activity;
    uint32_t unknowns; /* enum gp_shape_unknown */
};

struct gp_device {
    uint32_t index;
    char *name, *uuid, *pci_address;
};

struct gp_membership {
    uint64_t hash;
    bool defined;
    uint32_t library, rank, nodes;
    uint32_t size; /* 0 if neither its library nor, once the run is open, its members tell */
    char *name;
    struct gp_communicator *communicator; /* set by the run */
};

/* Its operations of one kind over the whole run, if it is windowed. */
struct gp_tally {
    int64_t communicator, op, count, bytes;
    bool shares;                          /* as GP_CALL_SHARE */
    int64_t earlier_count, earlier_bytes; /* the part that drainers counted before they died */
};

struct gp_setting {
    char *name, *value;
};

/* Clock samples in a row against one aggregator's clock; at least one. */
struct gp_probes {
    uint64_t reference;
    gp_offsets lows, highs;
};

/* What only the whole of a source's file tells. */
struct gp_digest {
    uint64_t stored;
    uint64_t unreported; /* the part of `stored` that came after the last status */
    size_t damaged_bytes, first_damage;
    struct gp_whereabouts whereabouts;
};

/* Some of the frames of a source's file. */
struct gp_excerpt {
    struct gp_source_image image;
    int64_t whole_from_ns; /* it has every record that ended after this raw time; 0 for all */
    const struct gp_digest *digest; /* must outlive the source, unchanged */
};
typedef GP_ARRAY(struct gp_excerpt) gp_excerpts;

struct gp_source {
    uint64_t id;
    struct gp_stream stream;
    size_t size;           /* of the stream, when it was indexed */
    size_t owner;          /* in the team that reads the run */
    int64_t whole_from_ns; /* these two are an excerpt's */
    const struct gp_digest *digest;

    bool identified, simulated, windowed, imported;
    char *host, *command, *label;
    int64_t pid, attempt, host_cpus, work_per_step;
    int64_t rank;              /* the launcher's, or -1, until the run settles it */
    int64_t world_size;        /* the launcher's, or -1 */
    int64_t start_ns, last_ns; /* raw clock */

    /* These four are indexed by id. */
    gp_intervals windows; /* raw clock; one that is open ends at INT64_MAX, an undefined one at 0 */
    gp_strings names;     /* the run's, if it has shared them out */
    GP_ARRAY(struct gp_known_shape) shapes;
    GP_ARRAY(struct gp_membership) memberships;
    GP_ARRAY(struct gp_device) devices;
    gp_strings notices, remarks;

    gp_frames batches, range_batches; /* the first are of work and calls */
    gp_frames memory_batches, readings;
    struct gp_map settings; /* from names to gp_setting */
    struct gp_map tallies;
    struct gp_whereabouts whereabouts;
    bool has_gpu_work, borrows_names;

    /* Set by the run. */
    bool is_sharing;     /* it takes turns on a GPU or on processors */
    int64_t gpu_sharers; /* the ranks on its most crowded GPU; 0 if it has each to itself */

    /* Against the limits of docs/security.md. */
    size_t table_bytes;
    uint64_t refused; /* definitions, clock samples, or frames of them */

    bool ended, exited, overwritten;
    uint64_t produced, stored, dropped;
    uint32_t handovers; /* how many of its drainers died */
    uint64_t orphaned;  /* the part of `dropped` that died with them */
    size_t damaged_bytes, first_damage, tail_bytes;

    uint64_t relayed_clock; /* if it is a further aggregator: see relays.h */
    struct gp_wall_map wall;
    struct gp_clock_fit clock;
    GP_ARRAY(struct gp_probes) probes; /* kept only if some are not against the run's reference */
};

/* Reads the notes of a source that has only its id and stream, and may be an excerpt's. Clock
 * samples count only if they are against *reference; if that is 0, the first sample sets it. */
void gp_source_read(struct gp_source *source, const struct gp_index *index, uint64_t *reference);

/* Makes a source of the image's frames, and takes them over. */
void gp_source_adopt(struct gp_source *source, struct gp_source_image *image, const char *path);
void gp_source_adopt_excerpt(struct gp_source *source, struct gp_excerpt *excerpt,
                             const char *folder, uint64_t reference);

/* Forgets all but the last GP_SOURCE_LAST_FRAMES frames of each kind: another process owns it.
 * Counters are its readings and memory, which a page draws for every source. */
void gp_source_shed(struct gp_source *source, bool keeps_counters);
void gp_source_free(struct gp_source *source);

/* Each of these gives NULL for an id that is not defined. */
static inline const char *gp_source_borrow_name(const struct gp_source *source, int64_t id)
{
    return (uint64_t)id < source->names.count ? source->names.items[id] : NULL;
}

static inline const struct gp_known_shape *gp_source_borrow_shape(const struct gp_source *source,
                                                                  int64_t id)
{
    bool known = (uint64_t)id < source->shapes.count && source->shapes.items[id].shape.kind;
    return known ? &source->shapes.items[id] : NULL;
}

static inline const struct gp_membership *
gp_source_borrow_membership(const struct gp_source *source, int64_t id)
{
    bool known = (uint64_t)id < source->memberships.count && source->memberships.items[id].defined;
    return known ? &source->memberships.items[id] : NULL;
}

const struct gp_device *gp_source_borrow_device(const struct gp_source *source, uint32_t index);
const char *gp_source_borrow_setting(const struct gp_source *source, const char *name);

/* Replaces its clock. The error bound holds for the time in which it has records. */
void gp_source_fit_clock(struct gp_source *source, const gp_offsets *lows, const gp_offsets *highs);

/* How much memory one use may take for this source. Real data comes nowhere near the ratio, but a
 * frame that is made to can decompress to 25,000 times its size. */
static inline size_t gp_source_allowance(const struct gp_source *source, size_t least_mib)
{
    return (least_mib << 20) + 256 * source->size;
}

/* From its raw clock to the run's. */
static inline int64_t gp_source_correct(const struct gp_source *source, int64_t raw_ns)
{
    return raw_ns - gp_clock_fit_offset(&source->clock, raw_ns);
}

/* It has not ended, and by this time on the run's clock its agent should have been heard again. */
bool gp_source_is_silent(const struct gp_source *source, int64_t now_ns);

/* It exited, and all that it sent is here. */
bool gp_source_is_complete(const struct gp_source *source);

#endif
