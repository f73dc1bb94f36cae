/* Another profiler, linked to CUPTI as PyTorch is. */
#include <cupti.h>

static void CUPTIAPI ignore(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

CUptiResult seam_subscribe(void)
{
    CUpti_SubscriberHandle subscriber;
    return cuptiSubscribe(&subscriber, ignore, NULL);
}
