/* Names the GPUs on which work has been seen. None of these driver calls makes a context. */
#include "agent/tracer/cuda/cuda_tracer.h"

enum {
    MAX_DEVICES = 64
};

static _Atomic uint64_t seen;

void gp_devices_note(uint32_t device)
{
    if (device < MAX_DEVICES && !(seen >> device & 1))
        seen |= UINT64_C(1) << device;
}

/* As nvidia-smi prints it. */
static void format_uuid(char *out, const CUuuid *uuid)
{
    out = stpcpy(out, "GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        out += sprintf(out, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x",
                       (unsigned char)uuid->bytes[i]);
}

static bool describe(uint32_t index)
{
    __typeof__(&cuDeviceGet) get = GP_DRIVER(cuDeviceGet);
    __typeof__(&cuDeviceGetName) get_name = GP_DRIVER(cuDeviceGetName);
    __typeof__(&cuDeviceGetUuid_v2) get_uuid = GP_DRIVER(cuDeviceGetUuid_v2);
    __typeof__(&cuDeviceGetPCIBusId) get_address = GP_DRIVER(cuDeviceGetPCIBusId);
    struct gp_ring_device out = {0};
    CUdevice device;
    CUuuid uuid;
    if (!get || !get_name || !get_uuid || !get_address || get(&device, (int)index) != CUDA_SUCCESS)
        return false;
    get_name(out.name, sizeof out.name - 1, device);
    get_address(out.pci_address, sizeof out.pci_address - 1, device);
    if (get_uuid(&uuid, device) == CUDA_SUCCESS)
        format_uuid(out.uuid, &uuid);
    return gp_tracer_define(GP_DEFINE_DEVICE, index, &out, sizeof out);
}

void gp_devices_describe(void)
{
    static uint64_t described;
    uint64_t waiting = seen & ~described;
    for (uint32_t index = 0; index < MAX_DEVICES; index++)
        if (waiting >> index & 1 && describe(index))
            described |= UINT64_C(1) << index;
}
