/* What the parts of the GPU tracer share. No vendor header is needed to use it. */
#ifndef GP_TRACER_GPU_H
#define GP_TRACER_GPU_H

#include <stddef.h>
#include <stdint.h>

/* cupti_library.c: a handle on CUPTI, preferring the copy that the job has loaded. NULL if none. */
void *gp_cupti_open(void);

/* cupti.c: CUPTI's id of this thread's latest cuLaunchKernelEx, once; then 0. */
uint32_t gp_cupti_claim_launch(void);

/* buffers.c: zeroed buffers for CUPTI to fill. Taking gives NULL only if memory has run out. */
enum {
    GP_BUFFER_BYTES = 1 << 20
};
void gp_buffers_prepare(void);
uint8_t *gp_buffers_take(void);
void gp_buffers_return(uint8_t *buffer);

/* devices.c: noting is safe inside CUPTI's callbacks. Describing calls the driver, and is not. */
void gp_devices_note(uint32_t device);
void gp_devices_describe(void);

#endif
