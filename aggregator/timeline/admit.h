/* Checks the records of a frame, and puts them on the run's clock. */
#ifndef GP_TIMELINE_ADMIT_H
#define GP_TIMELINE_ADMIT_H

#include "aggregator/timeline/source.h"

#define GP_LAUNCH_UNKNOWN INT64_MIN

static inline bool gp_frame_is_on_wall_clock(const struct gp_frame *frame)
{
    return frame->kind == GP_FRAME_WORK || frame->kind == GP_FRAME_MEMORY;
}

/* Moves the valid ones to the front, and returns how many they are. */
size_t gp_admit_records(const struct gp_source *source, const struct gp_frame *frame,
                        void *records);

#endif
