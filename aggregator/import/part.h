/* What is kept of a trace file once it has been read. A part is one rank's share of one file, so
 * it is usually one cycle of the profiler. */
#ifndef GP_IMPORT_PART_H
#define GP_IMPORT_PART_H

#include "aggregator/import/scanner.h"
#include "proto/intervals.h"
#include "proto/map.h"
#include "proto/record.h"

/* The start of a record whose times are impossible. Any other time in a trace may be 0 or less. */
#define GP_TRACE_NO_TIME INT64_MIN

/* It has no padding. */
struct gp_trace_shape {
    struct gp_shape shape;
    uint32_t unknowns; /* enum gp_shape_unknown */
};

struct gp_trace_name {
    const char *text;
    size_t size;
};

struct gp_trace_device {
    uint32_t index, name;
};

/* Names and shapes have ids that count from 1, in the order of their maps. */
struct gp_trace_file {
    const char *path;
    enum gp_scan_ending ending;
    char *trouble;          /* unless it is whole */
    bool simulated;         /* these three are of gpuprof's own exports */
    char *warnings;         /* NULL if it has none */
    gp_intervals gaps;      /* time that was not traced */
    int64_t smallest_group; /* of those of several ranks that it lists; 0 if it lists none */
    struct gp_map name_ids, shape_ids;
    GP_ARRAY(struct gp_trace_name) names;
    GP_ARRAY(struct gp_trace_shape) shapes;
    GP_ARRAY(struct gp_trace_device) devices;
    GP_ARRAY(struct gp_part) parts;
};

uint32_t gp_trace_file_name(struct gp_trace_file *file, const char *text, size_t size);
uint32_t gp_trace_file_shape(struct gp_trace_file *file, const struct gp_trace_shape *shape);
void gp_trace_file_free(struct gp_trace_file *file);

/* A collective or message, with the kernel that ran it. */
struct gp_trace_operation {
    struct gp_call call; /* its peer is a world rank until it is matched, or -1 */
    int64_t start_ns, end_ns;
    int64_t step;          /* the number of its ProfilerStep, as in gp_range */
    uint64_t key;          /* which its partners share; 0 unless gpuprof exported it */
    enum gp_op kernel_op;  /* as the kernel's name has it, which is the last resort */
    uint64_t group;        /* a hash; 0 if the trace does not say */
    int64_t group_size;    /* likewise */
    uint32_t group_name;   /* a name id */
    struct gp_part *part;  /* these three are set by matching */
    uint64_t communicator; /* 0 if it has none */
    int64_t group_rank;
};

struct gp_part {
    const struct gp_trace_file *file;
    int64_t rank, world_size; /* -1 if unknown */
    int64_t pid;
    char *host;
    int64_t base_ns; /* what its times count from; -1 if it does not say */

    /* With `shift_ns`, which is set once the bases are settled, its times are its rank's clock. */
    int64_t shift_ns;
    int64_t first_ns, last_ns, first_work_ns, last_work_ns;
    gp_bytes frames; /* its work, ranges and memory events, compressed */
    int64_t work_count;
    uint64_t fingerprint;                           /* of its work */
    GP_ARRAY(struct gp_trace_operation) operations; /* in order of their launch */

    bool has_clock;
    int64_t offset_ns, error_ns;
};

typedef GP_ARRAY(struct gp_part *) gp_parts;

/* All the traces of one job. */
struct gp_trace_job {
    GP_ARRAY(struct gp_trace_file) files;
    gp_parts parts; /* by rank, and then by time */
    int64_t world_size;
    gp_strings remarks;
};

#endif
