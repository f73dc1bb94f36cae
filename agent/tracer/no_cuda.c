/* Takes the GPU tracer's place in a build without the CUDA toolkit, so that a GPU job's report
 * says why it has no kernels. */
#include "agent/tracer/tracer.h"

GP_EXPORT int InitializeInjection(void)
{
    if (gp_tracer_attach())
        gp_tracer_notice("GPU work is not traced: this gpuprof was built without the CUDA toolkit");
    return 1;
}
