/* The tracer's way out: everything that it learns goes through here into the ring.
 *
 * The tracer is a guest in the user's process. It never exits, prints or waits for the agent, and
 * a record costs neither an allocation nor a system call. All of this is thread-safe. */
#ifndef GP_TRACER_TRACER_H
#define GP_TRACER_TRACER_H

#include "agent/ring.h"

#define GP_EXPORT __attribute__((visibility("default")))

/* Joins the agent, the first time. False if there is none, or in a forked child. Nothing below
 * does anything until this has succeeded. */
bool gp_tracer_attach(void);
bool gp_tracer_active(void);

/* These count a record that does not fit as dropped. */
void gp_tracer_work(const struct gp_ring_work *work);
void gp_tracer_call(const struct gp_call *call);
void gp_tracer_drop(enum gp_lane_id lane, uint64_t records);

/* False if it does not fit now; the caller tries again when it next needs it. */
bool gp_tracer_define(enum gp_definition_kind kind, uint32_t id, const void *payload, size_t size);

/* Tells the user, at once and in the report, of something that is not being traced. */
__attribute__((format(printf, 1, 2))) void gp_tracer_notice(const char *format, ...);

/* The id of a name; 0 for NULL, or if the name cannot be defined now. */
uint32_t gp_tracer_name(const char *text);

uint32_t gp_tracer_thread(void);

/* A communicator of either library, with the counters that order its collectives. The libraries
 * themselves forbid two threads to start collectives on one communicator at once. */
struct gp_tracer_communicator {
    struct gp_ring_communicator definition;
    uint32_t id;
    atomic_bool defined;
    int64_t position;
};

/* Gives it an id, once its definition is filled in. */
void gp_tracer_open(struct gp_tracer_communicator *communicator);

/* Its id for a record, or 0 if it cannot be defined now. */
uint32_t gp_tracer_communicator_id(struct gp_tracer_communicator *communicator);

/* Numbers a send or receive among those with its communicator, direction, peer and tag. */
void gp_tracer_order(struct gp_call *message);

/* From now on this communicator's messages cannot be numbered. */
void gp_tracer_lose_order(int64_t communicator);

#endif
