/* Puts a process in the state in which gpuprof leaves it between windows, and takes it out again:
 * CUPTI is finalized, and then subscribed to for calls that a training step never makes. */
#include <cupti.h>

static void CUPTIAPI on_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

/* The GPU must be idle. Returns whether CUPTI refused. */
int rest(int subscribed)
{
    CUpti_SubscriberHandle handle;
    if (!subscribed)
        return cuptiFinalize() != CUPTI_SUCCESS;
    return cuptiSubscribe(&handle, on_callback, NULL) ||
           cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API,
                               CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2) ||
           cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_RESOURCE,
                               CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
}
