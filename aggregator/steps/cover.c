#include "aggregator/steps/cover.h"

#include <inttypes.h>

static bool choose_steps(struct gp_cover *cover, struct gp_cover_request request,
                         struct gp_error *err)
{
    size_t count = cover->steps.count;
    if (!count)
        return gp_misuse(err, "--steps: no steps were found in %s", cover->run->path);
    if ((size_t)request.first_step > count)
        return gp_misuse(err, "--steps: %s has no step %" PRId64 "; its steps are 1-%zu",
                         cover->run->path, request.first_step, count);
    cover->first_step = (size_t)request.first_step - 1;
    cover->step_count = GP_MIN((size_t)request.last_step, count) - cover->first_step;
    return true;
}

bool gp_cover_choose(struct gp_cover *cover, struct gp_run *run, struct gp_cover_request request,
                     struct gp_error *err)
{
    *cover = (struct gp_cover){.run = run, .chosen = request.first_step > 0};
    gp_steps_find(&cover->steps, run, &run->warnings);
    cover->whole = request.all || !cover->steps.count;
    cover->first_step = cover->whole ? 0 : cover->steps.warm_up;
    cover->step_count = cover->steps.count - cover->first_step;
    cover->by_source = gp_alloc(run->sources.count, sizeof *cover->by_source);
    if (cover->chosen && !choose_steps(cover, request, err))
        return false;
    for (size_t i = 0; !cover->whole && i < run->sources.count; i++)
        for (size_t step = 0; step < cover->step_count; step++)
            gp_intervals_append(&cover->by_source[i],
                                cover->steps.by_source[i].steps.items[cover->first_step + step]);
    return true;
}

bool gp_cover_require_steps(const struct gp_cover *cover, struct gp_error *err)
{
    return cover->step_count ||
           gp_fail(err,
                   "no steps were found in %s, so it has no step time. Put an NVTX range "
                   "named \"step\" around each, or call the profiler's step()",
                   cover->run->path);
}

void gp_cover_free(struct gp_cover *cover)
{
    for (size_t i = 0; i < cover->steps.source_count; i++)
        free(cover->by_source[i].items);
    free(cover->by_source);
    gp_steps_free(&cover->steps);
}
