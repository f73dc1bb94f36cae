/* A line on stderr that shows how far long work has come, if stderr is a terminal. */
#ifndef GP_PROTO_PROGRESS_H
#define GP_PROTO_PROGRESS_H

#include <stdint.h>

/* One piece of work at a time. With a total of 0 nothing is shown. */
void gp_progress_begin(const char *activity, int64_t total);

/* Any thread may call this. Outside a piece of work it does nothing. */
void gp_progress_add(int64_t amount);

/* Wipes the line. */
void gp_progress_end(void);

#endif
