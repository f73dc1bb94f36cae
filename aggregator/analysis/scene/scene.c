#include "aggregator/analysis/scene/scene.h"

#include "aggregator/analysis/profile.h"

/* These bound the memory, and the page: docs/html.md adds up its parts. */
enum {
    MAX_LANES = 12288,
    MAX_CELLS = 48000,
    MAX_COLUMNS = 500,
    MAX_BINS = 650000,
};

typedef GP_ARRAY(struct gp_worker *) workers;

static size_t divide_up(size_t a, size_t b)
{
    return GP_MAX((a + b - 1) / b, 1);
}

/* As in the report, processors are shown only if there is no GPU. */
static workers choose_workers(struct gp_scene *scene, struct gp_profile *profile)
{
    workers chosen = {0};
    bool gpus = false;
    GP_EACH (source, profile->run->sources)
        gpus |= source->has_gpu_work;
    GP_EACH (reducer, profile->reducers)
        GP_EACH (worker, reducer->workers) {
            worker->sweep.lane = &scene->nowhere;
            if (worker->is_gpu == gpus &&
                (!scene->pooled || scene->pooled[reducer->source - profile->run->sources.items]))
                GP_PUSH(chosen) = worker;
        }
    return chosen;
}

static void lay_out_cells(struct gp_scene *scene, const struct gp_cover *cover, size_t rows)
{
    scene->first_step = scene->pooled && !cover->chosen ? 0 : cover->first_step;
    scene->step_count = cover->first_step + cover->step_count - scene->first_step;
    scene->steps_per_cell =
        scene->pooled ? 1 : divide_up(scene->step_count, GP_MIN(MAX_CELLS / rows, MAX_COLUMNS));
    scene->columns = scene->step_count ? divide_up(scene->step_count, scene->steps_per_cell) : 0;
    scene->cells = gp_alloc(rows * scene->columns + 1, sizeof *scene->cells);
}

static size_t bins_of_a_lane(const struct gp_scene *scene)
{
    size_t count = 0;
    GP_EACH (strip, scene->strips)
        count += strip->bin_count;
    return count;
}

static void add_lane(struct gp_scene *scene, const struct gp_cover *cover, struct gp_worker *worker)
{
    size_t row = scene->pooled ? 0 : scene->lanes.count;
    struct gp_lane *lane = &GP_PUSH(scene->lanes);
    *lane = (struct gp_lane){.source = worker->source,
                             .is_gpu = worker->is_gpu,
                             .device = worker->device,
                             .steps_per_cell = scene->steps_per_cell,
                             .cells = scene->cells + row * scene->columns,
                             .strips = scene->strips,
                             .bins = scene->bins + row * bins_of_a_lane(scene)};
    if (scene->step_count) {
        lane->steps.items = gp_cover_borrow_steps(cover, worker->source)->items + scene->first_step;
        lane->steps.count = scene->step_count;
    }
    worker->sweep.lane = lane;
}

void gp_scene_attend(struct gp_scene *scene, struct gp_profile *profile)
{
    workers chosen = choose_workers(scene, profile);
    scene->stride = scene->pooled ? 1 : divide_up(chosen.count, MAX_LANES);
    size_t count = divide_up(chosen.count, scene->stride);
    lay_out_cells(scene, profile->cover, scene->pooled ? 1 : count);
    if (!scene->pooled && chosen.count)
        scene->strips = gp_strips_plan(profile->cover, MAX_BINS / count);
    scene->bins = gp_alloc(count * bins_of_a_lane(scene) + 1, sizeof *scene->bins);
    GP_RESERVE(scene->lanes, count); /* so that they do not move */
    for (size_t i = 0; i < chosen.count; i += scene->stride)
        add_lane(scene, profile->cover, chosen.items[i]);
    free(chosen.items);
}

void gp_scene_free(struct gp_scene *scene)
{
    GP_EACH (lane, scene->lanes)
        gp_lane_free(lane);
    free(scene->lanes.items);
    free(scene->cells);
    free(scene->strips.items);
    free(scene->bins);
}
