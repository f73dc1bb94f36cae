#include "aggregator/analysis/pattern.h"

#include "proto/hash.h"

enum {
    REPEATS_TO_SETTLE = 3
};

static void close_step(struct gp_pattern *pattern)
{
    struct gp_step_contents now = pattern->current;
    pattern->repeats = now.signature == pattern->latest.signature ? pattern->repeats + 1 : 1;
    pattern->latest = now;
    pattern->current = (struct gp_step_contents){0};
    pattern->step++;
    if (pattern->repeats != REPEATS_TO_SETTLE)
        return;
    if (pattern->has_settled && now.signature != pattern->settled.signature)
        GP_PUSH(pattern->changes) =
            (struct gp_pattern_change){pattern->step - REPEATS_TO_SETTLE, pattern->settled, now};
    pattern->settled = now;
    pattern->has_settled = true;
}

void gp_pattern_add(struct gp_pattern *pattern, const struct gp_event *event)
{
    const struct gp_interval *step = gp_intervals_find(pattern->steps, event->start_ns);
    while (step && pattern->steps->items + pattern->step < step)
        close_step(pattern);
    for (size_t i = 0; step && i < event->operation_count; i++) {
        const struct gp_call *one = &event->operations[i];
        const int64_t what[] = {one->communicator, one->op, one->bytes};
        pattern->current.signature += gp_hash_bytes(0, what, sizeof what);
        pattern->current.collectives++;
        pattern->current.bytes = GP_MIN(GP_SANE_LIMIT, pattern->current.bytes + one->bytes);
    }
}

void gp_pattern_finish(struct gp_pattern *pattern)
{
    while (pattern->step < pattern->steps->count)
        close_step(pattern);
}
