/* A program's ranges and marks, as records. All of this is thread-safe. */
#ifndef GP_TRACER_NVTX_RANGES_H
#define GP_TRACER_NVTX_RANGES_H

#include "agent/tracer/tracer.h"

/* A registered text, or a domain. It lasts as long as the process. */
struct gp_nvtx_label {
    _Atomic uint32_t name; /* 0 until it has been defined */
    bool is_nccl;
    char text[];
};

/* Equal texts give the same label. NULL if there is no room. */
struct gp_nvtx_label *gp_ranges_register(const char *text);

/* `domain` is NULL for the default one. Pushing and popping return the range's depth, from 0, and
 * -1 if there was none to pop. */
int gp_ranges_push(struct gp_nvtx_label *domain, const char *text);
int gp_ranges_pop(struct gp_nvtx_label *domain);
uint64_t gp_ranges_start(struct gp_nvtx_label *domain, const char *text);
void gp_ranges_end(uint64_t id);
void gp_ranges_mark(struct gp_nvtx_label *domain, const char *text);

#endif
