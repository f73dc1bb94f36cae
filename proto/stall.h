/* What agents and readers must agree on, to tell a stall. */
#ifndef GP_PROTO_STALL_H
#define GP_PROTO_STALL_H

#include "proto/clock.h"

#define GP_STILL_NS (2 * GP_SECOND) /* then an agent says where a process stands */
#define GP_STUCK_NS (5 * GP_SECOND) /* then a wait is a stall */

#define GP_MAX_PLACE (UINT64_C(1) << 48)
#define GP_MAX_LINES (1 << 16) /* of one process */

#endif
