#include "proto/clock_sample.h"

#include "proto/frame.h"
#include "proto/gpuprof.pb-c.h"

void gp_clock_sample_pack(const struct gp_clock_sample *sample, int64_t ahead_ns, gp_bytes *status)
{
    Gp__ClockSample packed = GP__CLOCK_SAMPLE__INIT;
    packed.low_at_ns = sample->low_at_ns + ahead_ns;
    packed.low_ns = sample->low_ns + ahead_ns;
    packed.high_at_ns = sample->high_at_ns + ahead_ns;
    packed.high_ns = sample->high_ns + ahead_ns;
    packed.reference = sample->reference;
    Gp__Status message = GP__STATUS__INIT;
    message.n_clock = 1;
    message.clock = (Gp__ClockSample *[]){&packed};
    gp_message_append(status, &message.base);
}

void gp_origin_follow(struct gp_origin *origin, int64_t told_ns,
                      const struct gp_clock_sample *sample)
{
    if (!told_ns)
        return;
    told_ns += sample->low_ns + (sample->high_ns - sample->low_ns) / 2;
    if (origin->held)
        origin->shift_ns = origin->at_ns - told_ns;
    origin->held = false;
    origin->known = true;
    origin->at_ns = told_ns + origin->shift_ns;
}

void gp_origin_hold(struct gp_origin *origin)
{
    origin->held = origin->known;
}
