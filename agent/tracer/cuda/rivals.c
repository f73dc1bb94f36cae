/* Other profilers in the job. CUPTI serves one client. One that asks for the subscription is
 * refused, and keeps away. One that does not ask simply takes the records, and CUPTI says nothing.
 */
#include <dlfcn.h>

#include "agent/tracer/cuda/cuda_tracer.h"
#include "proto/clock.h"

#define SUSPICIOUS_SILENCE_NS (500 * GP_MS)

/* More than fit in the buffers of a few threads, whose filling would have asked for another. */
enum {
    TOO_MANY_KERNELS = 50000
};

static int64_t began_ns;
static uint64_t kernels_before, kernels_unanswered, graphs_before;
static bool suspicious;

static int64_t last_good_ns(void)
{
    int64_t moved_ns = gp_buffers_last_moved();
    return moved_ns > began_ns ? moved_ns : began_ns;
}

static void concede(void)
{
    gp_tracer_mark_gpu(false, last_good_ns());
    gp_tracer_notice("another profiler in the job, such as torch.profiler, took CUPTI's records. "
                     "GPU work from then on is not traced, and the report stops there");
}

static void suspect(bool suspecting)
{
    suspicious = suspecting;
    kernels_before = gp_callbacks_count_kernels();
    graphs_before = gp_callbacks_count_graphs();
    kernels_unanswered = 0;
    gp_callbacks_need(GP_NEED_PROOF, suspecting);
}

void gp_rivals_reset(void)
{
    began_ns = gp_clock_now();
    suspect(false);
}

bool gp_rivals_took_records(void)
{
    bool silent = gp_clock_now() - last_good_ns() > SUSPICIOUS_SILENCE_NS;
    if (silent != suspicious)
        suspect(silent);
    /* These were launched before the latest flush. A buffer that is out may hold them. */
    bool taken = kernels_unanswered > (gp_buffers_count_lent() ? TOO_MANY_KERNELS : 0);
    kernels_unanswered = suspicious ? gp_callbacks_count_kernels() - kernels_before : 0;
    if (taken) {
        suspect(false);
        concede();
    }
    return taken;
}

void gp_rivals_check_at_exit(void)
{
    /* Another thread may still be launching, and have just taken a buffer. */
    bool silent = gp_clock_now() - last_good_ns() > SUSPICIOUS_SILENCE_NS;
    /* A graph may hold no GPU work, so it counts only here, where a mistake loses nothing. */
    bool launched = gp_callbacks_count_kernels() > kernels_before ||
                    gp_callbacks_count_graphs() > graphs_before;
    if (silent && (gp_buffers_count_lent() || (suspicious && launched)))
        concede();
}

/* The function that the caller would have reached, were the tracer not preloaded. */
static __typeof__(&cuptiSubscribe) displaced_function(const void *caller)
{
    Dl_info info;
    void *object = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = dlsym(RTLD_NEXT, "cuptiSubscribe");
    if (!function && object)
        function = dlsym(object, "cuptiSubscribe");
    if (object)
        dlclose(object);
    return function == (void *)cuptiSubscribe ? NULL : function;
}

/* Stands in front of CUPTI's own, only so that the report can name the conflict. */
GP_EXPORT CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber,
                                     CUpti_CallbackFunc callback, void *userdata)
{
    __typeof__(&cuptiSubscribe) subscribe = displaced_function(__builtin_return_address(0));
    CUptiResult result =
        subscribe ? subscribe(subscriber, callback, userdata) : CUPTI_ERROR_NOT_INITIALIZED;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && gp_callbacks_subscribed())
        GP_NOTICE_ONCE("the job started another profiler, such as torch.profiler. CUPTI serves "
                       "only one: this report is whole, and that profiler gets no GPU work");
    return result;
}
