/* A line on stderr that shows how far long work has come, if stderr is a terminal. */
#ifndef GP_PROTO_PROGRESS_H
#define GP_PROTO_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct gp_progress {
    const char *activity;
    int64_t total;
    _Atomic int64_t done, due_ns;
    _Atomic bool shown;
};

void gp_progress_begin(struct gp_progress *progress, const char *activity, int64_t total);

/* Any thread may call this. */
void gp_progress_add(struct gp_progress *progress, int64_t amount);

/* Wipes the line. */
void gp_progress_end(struct gp_progress *progress);

#endif
