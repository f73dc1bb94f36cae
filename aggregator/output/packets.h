/* Writes tracks and slices in Perfetto's protobuf format, as they come. */
#ifndef GP_OUTPUT_PACKETS_H
#define GP_OUTPUT_PACKETS_H

#include <stdio.h>

#include "proto/map.h"

enum {
    GP_SLICE_MAX_ARGUMENTS = 16
};

struct gp_slice {
    uint64_t track, start_ns, end_ns; /* slices on one track must not cross */
    const char *category, *name;
    bool is_instant;
    struct gp_slice_argument {
        const char *name;
        const char *text; /* or, if this is NULL, */
        int64_t integer;
    } arguments[GP_SLICE_MAX_ARGUMENTS];
    size_t argument_count;
    uint64_t *flows; /* slices that share one of these are joined by arrows */
    size_t flow_count;
};

/* These add an argument. The second adds none for NULL. */
void gp_slice_add_integer(struct gp_slice *slice, const char *name, int64_t value);
void gp_slice_add_text(struct gp_slice *slice, const char *name, const char *text);

/* Set `out`; zero the rest. */
struct gp_packets {
    FILE *out;
    gp_bytes buffer;
    struct gp_map words[3];
    uint64_t tracks;
    bool begun;
};

/* These three return the new track. */
uint64_t gp_packets_process(struct gp_packets *packets, int32_t pid, const char *name);
uint64_t gp_packets_track(struct gp_packets *packets, uint64_t process, const char *name);
uint64_t gp_packets_counter(struct gp_packets *packets, uint64_t process, const char *name);

void gp_packets_value(struct gp_packets *packets, uint64_t counter, uint64_t at_ns, double value);
void gp_packets_slice(struct gp_packets *packets, const struct gp_slice *slice);
void gp_packets_free(struct gp_packets *packets);

#endif
