/* The functions that NVTX calls. Each library in the job has an NVTX of its own, which asks for
 * them at its first use. Ranges need no CUDA, so the few types in use are declared here. */
#include <iconv.h>
#include <wchar.h>

#include "agent/tracer/gpu.h"
#include "agent/tracer/nvtx/ranges.h"
#include "agent/tracer/setup.h"

enum {
    TABLE_OF_CALLBACKS = 1,
    MODULE_CORE = 1,
    MODULE_DOMAINS = 5,
    MESSAGE_NARROW = 1,
    MESSAGE_WIDE = 2,
    MESSAGE_REGISTERED = 3,
};

typedef void (*any_function)(void);

struct callbacks {
    size_t size;
    int (*get_slots)(int module, any_function ***slots, unsigned *count);
};

struct attributes {
    uint16_t version, size;
    uint32_t category, color_type, color, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

/* Room for a text in UTF-8, until the end of the caller's block. */
#define SCRATCH ((struct scratch[1]){0})
struct scratch {
    char text[256];
};

static const char *narrow(const char *text)
{
    return text ? text : "";
}

static const char *wide(const wchar_t *text, struct scratch *scratch)
{
    char *in = (char *)text, *out = scratch->text;
    size_t in_bytes = text ? wcslen(text) * sizeof *text : 0, room = sizeof scratch->text - 1;
    iconv_t converter = iconv_open("UTF-8", "WCHAR_T");
    if ((intptr_t)converter != -1) {
        iconv(converter, &in, &in_bytes, &out, &room);
        iconv_close(converter);
    }
    return scratch->text;
}

static const char *message(const struct attributes *event, struct scratch *scratch)
{
    if (!event || event->size < sizeof *event || !event->message)
        return "";
    switch (event->message_type) {
    case MESSAGE_NARROW:
        return event->message;
    case MESSAGE_WIDE:
        return wide(event->message, scratch);
    case MESSAGE_REGISTERED:
        return ((const struct gp_nvtx_label *)event->message)->text;
    default:
        return "";
    }
}

/* The plugin tells more of NCCL's calls than its ranges do, so they are not stored. */
static bool is_nccl(const struct gp_nvtx_label *domain)
{
    return domain && domain->is_nccl;
}

static void domain_mark(struct gp_nvtx_label *domain, const struct attributes *event)
{
    if (!is_nccl(domain))
        gp_ranges_mark(domain, message(event, SCRATCH));
}

static uint64_t domain_start(struct gp_nvtx_label *domain, const struct attributes *event)
{
    return is_nccl(domain) ? 0 : gp_ranges_start(domain, message(event, SCRATCH));
}

static void domain_end(struct gp_nvtx_label *domain, uint64_t id)
{
    if (!is_nccl(domain))
        gp_ranges_end(id);
}

/* An NCCL that is too old for the plugin shows itself only here. */
static void meet_nccl(const void *caller)
{
    static atomic_bool met;
    if (!met && gp_tracer_active() && !atomic_exchange(&met, true))
        gp_setup_send_nccl(caller);
}

static int domain_push(struct gp_nvtx_label *domain, const struct attributes *event)
{
    if (!is_nccl(domain))
        return gp_ranges_push(domain, message(event, SCRATCH));
    meet_nccl(__builtin_return_address(0));
    gp_gpu_follow_nccl();
    gp_gpu_enter_nccl();
    return 0;
}

static int domain_pop(struct gp_nvtx_label *domain)
{
    if (!is_nccl(domain))
        return gp_ranges_pop(domain);
    gp_gpu_leave_nccl();
    return 0;
}

static struct gp_nvtx_label *create_narrow(const char *text)
{
    return gp_ranges_register(narrow(text));
}

static struct gp_nvtx_label *create_wide(const wchar_t *text)
{
    return gp_ranges_register(wide(text, SCRATCH));
}

static struct gp_nvtx_label *register_narrow(struct gp_nvtx_label *domain, const char *text)
{
    (void)domain;
    return create_narrow(text);
}

static struct gp_nvtx_label *register_wide(struct gp_nvtx_label *domain, const wchar_t *text)
{
    (void)domain;
    return create_wide(text);
}

/* Each of these takes its text in three ways. */
#define THREE_FORMS(type, verb, give)                                                              \
    static type verb##_event(const struct attributes *event)                                       \
    {                                                                                              \
        give gp_ranges_##verb(NULL, message(event, SCRATCH));                                      \
    }                                                                                              \
    static type verb##_narrow(const char *text)                                                    \
    {                                                                                              \
        give gp_ranges_##verb(NULL, narrow(text));                                                 \
    }                                                                                              \
    static type verb##_wide(const wchar_t *text)                                                   \
    {                                                                                              \
        give gp_ranges_##verb(NULL, wide(text, SCRATCH));                                          \
    }

THREE_FORMS(void, mark, )
THREE_FORMS(uint64_t, start, return )
THREE_FORMS(int, push, return )

static int pop(void)
{
    return gp_ranges_pop(NULL);
}

static const struct {
    int module;
    unsigned slot;
    any_function function;
} functions[] = {
    {MODULE_CORE, 1, (any_function)mark_event},
    {MODULE_CORE, 2, (any_function)mark_narrow},
    {MODULE_CORE, 3, (any_function)mark_wide},
    {MODULE_CORE, 4, (any_function)start_event},
    {MODULE_CORE, 5, (any_function)start_narrow},
    {MODULE_CORE, 6, (any_function)start_wide},
    {MODULE_CORE, 7, (any_function)gp_ranges_end},
    {MODULE_CORE, 8, (any_function)push_event},
    {MODULE_CORE, 9, (any_function)push_narrow},
    {MODULE_CORE, 10, (any_function)push_wide},
    {MODULE_CORE, 11, (any_function)pop},
    {MODULE_DOMAINS, 1, (any_function)domain_mark},
    {MODULE_DOMAINS, 2, (any_function)domain_start},
    {MODULE_DOMAINS, 3, (any_function)domain_end},
    {MODULE_DOMAINS, 4, (any_function)domain_push},
    {MODULE_DOMAINS, 5, (any_function)domain_pop},
    {MODULE_DOMAINS, 10, (any_function)register_narrow},
    {MODULE_DOMAINS, 11, (any_function)register_wide},
    {MODULE_DOMAINS, 12, (any_function)create_narrow},
    {MODULE_DOMAINS, 13, (any_function)create_wide},
};

GP_EXPORT int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
    const struct callbacks *callbacks = get_table(TABLE_OF_CALLBACKS);
    for (size_t i = 0; callbacks && i < sizeof functions / sizeof *functions; i++) {
        any_function **slots = NULL;
        unsigned count = 0;
        if (callbacks->get_slots(functions[i].module, &slots, &count) &&
            functions[i].slot < count && slots[functions[i].slot])
            *slots[functions[i].slot] = functions[i].function;
    }
    return callbacks != NULL;
}
