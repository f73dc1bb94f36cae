/* What the NCCL and NVTX adapters ask of the CUDA tracer. No vendor header is needed to use it. */
#ifndef GP_TRACER_GPU_H
#define GP_TRACER_GPU_H

/* The program uses NCCL, so its launches must be followed. */
void gp_gpu_follow_nccl(void);

/* The program makes ranges, so GPU work needs the time and thread of its launch. */
void gp_gpu_follow_ranges(void);

/* Around anything in NCCL that may launch; they nest. Entering waits while CUPTI is being detached.
 */
void gp_gpu_enter_nccl(void);
void gp_gpu_leave_nccl(void);

#endif
