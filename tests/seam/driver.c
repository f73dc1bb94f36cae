/* A stand-in for the CUDA driver, which gives each process GPUs of its own, unless
 * $SEAM_ONE_GPU is set. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = 13000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "simulated GPU %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    const int parts[] = {getenv("SEAM_ONE_GPU") ? 1 : getpid(), dev, 0, -1};
    memcpy(uuid->bytes, parts, sizeof parts);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    snprintf(pciBusId, (size_t)len, "0000:%02x:00.0", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    *flags = 0;
    *active = dev == 0;
    return CUDA_SUCCESS;
}

/* A tape may keep the GPU busy. */
_Atomic int seam_busy;

CUresult cuEventQuery(CUevent hEvent)
{
    (void)hEvent;
    return seam_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult succeed(void)
{
    return CUDA_SUCCESS;
}

#define SUCCEEDS(name) CUresult seam_##name(void) __asm__(#name) __attribute__((alias("succeed")))

SUCCEEDS(cuThreadExchangeStreamCaptureMode);
SUCCEEDS(cuDevicePrimaryCtxRetain);
SUCCEEDS(cuDevicePrimaryCtxRelease_v2);
SUCCEEDS(cuCtxSetCurrent);
SUCCEEDS(cuCtxRecordEvent);
SUCCEEDS(cuEventCreate);
SUCCEEDS(cuEventDestroy_v2);
