/* What a worker learns of a meeting that it was in. */
#ifndef GP_ANALYSIS_ATTENDANCE_H
#define GP_ANALYSIS_ATTENDANCE_H

#include "proto/array.h"

struct gp_attendance {
    int64_t start_ns, end_ns, all_here_ns;
    int64_t caused_ns;     /* the others' mean wait, if it came last */
    int64_t computed_ns;   /* by the worker before all were there; it fills this in */
    int32_t node, meeting; /* its node, if the meeting is replayed; else GP_NO_NODE */
    bool in_breakdown, counts, covered;
    bool kept_waiting; /* it came last, and some waited */
};

static inline int64_t gp_attendance_waited_until(const struct gp_attendance *attendance)
{
    return GP_MIN(attendance->end_ns, attendance->all_here_ns);
}

#endif
