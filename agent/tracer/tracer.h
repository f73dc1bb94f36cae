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
int64_t gp_tracer_start(void); /* when it joined */

/* These count a record that does not fit as dropped. */
void gp_tracer_work(const struct gp_ring_work *work);
void gp_tracer_call(const struct gp_call *call);
void gp_tracer_range(const struct gp_range *range);
void gp_tracer_drop(enum gp_lane_id lane, uint64_t records);

/* Shows the agent an open call until it is unpinned, which must follow even if this gave NULL. */
struct gp_note *gp_tracer_pin(const struct gp_call *call, enum gp_role role);
void gp_tracer_unpin(struct gp_note *note);
struct gp_ring *gp_tracer_borrow_ring(void); /* NULL unless active */

/* The two fields of the ring that windows are made of. */
int64_t gp_tracer_wanted_until(void);
void gp_tracer_mark_gpu(bool traced, int64_t since_ns);

/* False if it does not fit now; the caller tries again when it next needs it. */
bool gp_tracer_define(enum gp_definition_kind kind, uint32_t id, const void *payload, size_t size);

/* Tells the user, at once and in the report, of something that is not being traced. */
__attribute__((format(printf, 1, 2))) void gp_tracer_notice(const char *format, ...);

#define GP_NOTICE_ONCE(...)                                                                        \
    do {                                                                                           \
        static atomic_flag told = ATOMIC_FLAG_INIT;                                                \
        if (!atomic_flag_test_and_set(&told))                                                      \
            gp_tracer_notice(__VA_ARGS__);                                                         \
    } while (0)

/* The id of a name; 0 for NULL, or if the name cannot be defined now. */
uint32_t gp_tracer_name(const char *text);

/* The same, for names that a program may make without end: these share a bounded allowance. */
uint32_t gp_tracer_label(const char *text, size_t length);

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
