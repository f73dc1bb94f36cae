/* NCCL loads one profiler plugin. The one that it would have loaded without gpuprof is driven from
 * here, and sees only the events that it asked for. */
#ifndef GP_TRACER_NCCL_CHAIN_H
#define GP_TRACER_NCCL_CHAIN_H

#include <stdbool.h>

#include "agent/tracer/nccl/abi.h"

/* That plugin's side of one communicator. */
struct gp_chain {
    bool open;
    void *context;
};

/* `version` is the one that NCCL speaks. Gives a notice if the user's plugin cannot be used. */
struct gp_chain gp_chain_open(int version, const struct nccl_opening *opening);
void gp_chain_close(struct gp_chain *chain);

/* The events that it wants now. */
int gp_chain_mask(void);

/* Sets *handle. A Group always gets one, or NCCL would not say where the Group ends. */
void gp_chain_start(const struct gp_chain *chain, void **handle, uint64_t type,
                    const struct nccl_event *event);
void gp_chain_stop(void *handle);
void gp_chain_state(void *handle, int state, void *arguments);

#endif
