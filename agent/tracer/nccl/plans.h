/* Ties NCCL's operations to the kernels that run them. NCCL calls a kernel's contents a plan.
 * All of this is thread-safe. */
#ifndef GP_TRACER_NCCL_PLANS_H
#define GP_TRACER_NCCL_PLANS_H

#include "agent/tracer/nccl/operations.h"

/* From the CUDA tracer. `inside` is the address of the size of the kernel's arguments, or NULL. */

bool gp_plans_is_kernel(const char *name); /* accepts NULL */

/* A kernel of NCCL's has run. Says why it has no operations, if NCCL has not loaded the plugin. */
void gp_plans_check_plugin(void);

/* This thread is queueing a host function with that argument. */
void gp_plans_announce(const void *argument);

void gp_plans_launch(const void *inside, int64_t id);

/* This thread's launch was captured into a graph. The caller owns a reference. NULL if there is no
 * memory. */
struct gp_plan *gp_plans_capture(const void *inside, const char *kernel);
struct gp_plan *gp_plan_retain(struct gp_plan *plan);
void gp_plan_release(struct gp_plan *plan); /* accepts NULL */
bool gp_plan_precedes(const struct gp_plan *a, const struct gp_plan *b);
void gp_plans_replay(struct gp_plan *plan, int64_t id);

/* Replays will go uncounted. */
void gp_plans_lose_track(const char *cause);

/* From the plugin. */

void gp_plans_start(void);

/* NCCL will report no Group for this thread's next launch. It runs just this operation, or, if that
 * has no communicator, nothing that can be known. NULL takes that back. */
void gp_plans_expect(const struct gp_operation *operation);

/* False while an earlier launch has still to take its place among the operations. */
bool gp_plans_are_recorded(void);

/* A Group, whose handle NCCL keeps at that address, and its operations. They come on one thread.
 * Ending does nothing if no Group is open. */
void gp_plans_begin_group(const void *handle_address);
void gp_plans_add(const struct gp_operation *operation);
void gp_plans_end_group(void);

#endif
