/* NVIDIA's own NVTX, which is all in its headers, as functions that replay.py can call. */
#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain_named(const char *name)
{
    return name ? nvtxDomainCreateA(name) : NULL;
}

/* In a domain the text is registered, as libraries do it. */
void seam_push(const char *domain, const char *text)
{
    nvtxEventAttributes_t event = {
        .version = NVTX_VERSION, .size = sizeof event, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    if (!domain) {
        nvtxRangePushA(text);
        return;
    }
    event.message.registered = nvtxDomainRegisterStringA(domain_named(domain), text);
    nvtxDomainRangePushEx(domain_named(domain), &event);
}

void seam_pop(const char *domain)
{
    if (domain)
        nvtxDomainRangePop(domain_named(domain));
    else
        nvtxRangePop();
}

void seam_mark(const wchar_t *text)
{
    nvtxMarkW(text);
}

nvtxRangeId_t seam_start(const char *text)
{
    return nvtxRangeStartA(text);
}

void seam_end(nvtxRangeId_t id)
{
    nvtxRangeEnd(id);
}
