/* Takes the CUDA tracer's place in a build without the toolkit, so that a GPU job's report says
 * why it has no kernels. */
#include "agent/tracer/gpu.h"
#include "agent/tracer/setup.h"
#include "agent/tracer/tracer.h"

GP_EXPORT int InitializeInjection(void)
{
    if (gp_tracer_attach())
        gp_tracer_notice("GPU work is not traced: this gpuprof was built without the CUDA toolkit");
    gp_setup_send_variables();
    return 1;
}

void gp_gpu_follow_nccl(void)
{
}

void gp_gpu_follow_ranges(void)
{
}

void gp_gpu_enter_nccl(void)
{
}

void gp_gpu_leave_nccl(void)
{
}
