/* What the parts of the CUDA tracer share. All of it is thread-safe unless it says otherwise. */
#ifndef GP_TRACER_CUDA_TRACER_H
#define GP_TRACER_CUDA_TRACER_H

#include <cupti.h>

#include "agent/tracer/cuda/pace.h"
#include "agent/tracer/tracer.h"

/* library.c */

#define GP_CUPTI_FUNCTIONS(X)                                                                      \
    X(cuptiSubscribe)                                                                              \
    X(cuptiFinalize)                                                                               \
    X(cuptiGetVersion)                                                                             \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiGetCallbackName)                                                                        \
    X(cuptiGetGraphNodeId)                                                                         \
    X(cuptiGetResultString)                                                                        \
    X(cuptiActivitySetAttribute)                                                                   \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)                                                           \
    X(cuptiActivityFlushAll)

#define GP_DECLARE(name) __typeof__(name) *name;

extern struct gp_cupti {
    GP_CUPTI_FUNCTIONS(GP_DECLARE)
} gp_cupti;

/* Fills in gp_cupti, preferring the copy that the job has loaded. Gives a notice if it fails. */
bool gp_cupti_load(void);

/* True for success. Anything else becomes a notice that begins with the consequence. */
bool gp_cupti_check(CUptiResult result, const char *consequence);

/* A function of the CUDA driver, or NULL. */
#define GP_DRIVER(name) ((__typeof__(&(name)))gp_driver_find(#name))
void *gp_driver_find(const char *name);

/* buffers.c: zeroed buffers for CUPTI to fill. */

uint8_t *gp_buffers_take(size_t *size); /* NULL only if memory has run out */
void gp_buffers_return(uint8_t *buffer, size_t filled_bytes, const struct gp_pace_span *span);
size_t gp_buffers_count_lent(void);
void gp_buffers_reclaim(void);       /* once CUPTI is finalized, which returns none */
int64_t gp_buffers_last_moved(void); /* when one was last taken or returned */

/* devices.c: noting is safe inside CUPTI's callbacks. Describing calls the driver, and is not. */

void gp_devices_note(uint32_t device);
void gp_devices_describe(void);

/* activity.c: records of GPU work. Neither of these waits for the GPU. */

bool gp_activity_start(void);
bool gp_activity_stop(void); /* false if this CUPTI cannot stop safely, and so goes on */

/* memory.c: allocations and frees. Later versions of the record begin as this one does. */

enum gp_memory_call {
    GP_MEMORY_CREATE, /* these three once they have succeeded */
    GP_MEMORY_MAP,
    GP_MEMORY_RETAIN,
    GP_MEMORY_UNMAP, /* these two on entry, before another thread can be given the same numbers */
    GP_MEMORY_RELEASE,
};

/* False if it is of a kind of memory that is not followed. */
bool gp_memory_take_record(const CUpti_ActivityMemory3 *record, int64_t wanted_until_ns);
void gp_memory_note_call(enum gp_memory_call which, const void *parameters);

/* launches.c: ids for launches, and who made them when. */

/* CUPTI numbers calls afresh each time it is attached, and all of a graph's kernels share one
 * number. `node` is 0 except for an NCCL kernel in a graph. */
int64_t gp_launch_id(uint32_t correlation, uint64_t node);

/* For each watched call as it begins. False, with a notice, for a launch that has the number of
 * this thread's call before. */
bool gp_launches_check(uint32_t correlation, bool launches);

void gp_launches_restart(void);
void gp_launches_note(uint32_t correlation);
void gp_launches_attribute(uint32_t correlation, struct gp_ring_work *work);

/* callbacks.c: CUPTI reports a driver call only while one of these needs it. */

enum gp_need {
    GP_NEED_NCCL = 1,
    GP_NEED_RANGES = 2,
    GP_NEED_PROOF = 4, /* that kernels are launched, when no records come */
    GP_NEED_MEMORY = 8,
};

/* Call the first before there is a context. The second finalizes CUPTI first, and needs quiet; it
 * does nothing, and returns false, if an obstacle turns up. */
bool gp_callbacks_subscribe(void);
bool gp_callbacks_resubscribe(void);
bool gp_callbacks_subscribed(void);

void gp_callbacks_need(enum gp_need need, bool needed);

/* Those launched while proof was needed. */
uint64_t gp_callbacks_count_kernels(void);
uint64_t gp_callbacks_count_graphs(void);

/* graphs.c: follows NCCL's kernels from their capture to each replay. */

struct gp_plan;
void gp_graphs_capture(uint64_t node, struct gp_plan *capture); /* takes over the reference */
void gp_graphs_clone_node(uint64_t original, uint64_t clone);
void gp_graphs_destroy_node(uint64_t node);
void gp_graphs_begin_instance(void);
void gp_graphs_end_instance(CUgraphExec instance);    /* NULL if instantiating failed */
bool gp_graphs_forget_instance(CUgraphExec instance); /* true if it held NCCL kernels */
void gp_graphs_launch(CUgraphExec instance, uint32_t correlation);

/* quiet.c: makes a moment at which stopping all launches until the GPU is idle can harm nothing. */

void gp_quiet_note_nccl_launch(void);

/* Why there will never be such a moment, or NULL. Ask before waiting for one. */
void gp_quiet_forbid(const char *cause);
const char *gp_quiet_borrow_obstacle(void);

/* True once no thread is in NCCL and all earlier GPU work has ended. Threads are then kept out of
 * NCCL until gp_quiet_release(). These two are for the tracer's own thread. */
bool gp_quiet_await(int64_t patience_ns);
void gp_quiet_release(void);
void gp_quiet_cancel(void); /* the process is exiting */

/* rivals.c: notices that another profiler has taken the records. For one thread at a time. */

void gp_rivals_reset(void);         /* as tracing starts */
bool gp_rivals_took_records(void);  /* after each regular flush */
void gp_rivals_check_at_exit(void); /* after the last */

#endif
