/* How long a stretch must be depends on the step, which cannot be told from a short one: the layers
 * of a slow step would pass for steps. So one source is surveyed further back, now and then. */
#include "aggregator/live/follower.h"

#include "aggregator/live/tail.h"
#include "proto/clock.h"
#include "proto/lobby.h"

/* While a view takes longer than this to work out, the stretch shrinks towards the least. */
#define VIEW_NS (250 * GP_MS)

enum {
    LEAST_DEPTH = 3,
    USUAL_STEPS = 10,
    LEAST_STEPS = 5,
    FIRST_BUDGET = 1000000,
    SURVEY_RECORDS = 1000000,
    SURVEY_REST = 20, /* times as long as the survey took */
};

struct gp_follower {
    const char *folder;
    const struct gp_run_options *options;
    struct gp_map tails; /* by id */
    bool live;
    uint64_t reference; /* the manifest's */
    size_t usual_depth, least_depth;
    size_t lag_depth; /* of records that wait for those of a rank that is behind */
    uint64_t budget;  /* the records that there is time for */
    int64_t survey_due_ns;
    struct gp_trend trend;
};

typedef GP_ARRAY(struct gp_tail *) tail_list;

struct gp_follower *gp_follower_new(const char *folder, const struct gp_run_options *options)
{
    struct gp_follower *follower = gp_alloc(1, sizeof *follower);
    *follower = (struct gp_follower){.folder = folder, .options = options, .budget = FIRST_BUDGET};
    return follower;
}

void gp_follower_free(struct gp_follower *follower)
{
    for (struct gp_tail *tail = gp_map_first(&follower->tails); tail; tail = gp_map_next(tail))
        gp_tail_free(tail);
    gp_map_clear(&follower->tails);
    free(follower->trend.steps.items);
    free(follower);
}

/* Reads what is new, and lists the sources that the folder has now. */
static bool advance(struct gp_follower *follower, tail_list *tails, struct gp_error *err)
{
    const char *folder = follower->folder;
    gp_numbers ids = {0};
    /* First, so that a run that is seen to be over has been read to its end. One whose aggregator
     * has died is not over: another may carry on. */
    bool live = follower->live = gp_folder_has(folder, GP_FOLDER_CONTACT);
    bool ok = gp_folder_open(folder, &follower->reference, err) &&
              gp_folder_list_sources(folder, &ids, err);
    tail_list all = {0};
    GP_EACH (id, ids) {
        struct gp_tail *tail = gp_map_get(&follower->tails, id, sizeof *id, sizeof *tail);
        tail->id = (uint64_t)*id;
        GP_PUSH(all) = tail;
    }
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < all.count; i++) {
        struct gp_error own;
        if (gp_tail_advance(all.items[i], folder, live, &own))
            continue;
#pragma omp critical
        {
            ok = false;
            *err = own;
        }
    }
    GP_EACH (tail, all)
        if ((*tail)->scan.offset || !live) /* else its first frame is being written */
            GP_PUSH(*tails) = *tail;
    free(all.items);
    free(ids.items);
    return ok;
}

/* The latest samples are against the aggregator of now, which need not be the first. */
static uint64_t choose_reference(const struct gp_follower *follower, const tail_list *tails)
{
    uint64_t reference = follower->reference;
    GP_EACH (tail, *tails)
        if ((*tail)->reference && (!(*tail)->ended || !reference))
            reference = (*tail)->reference;
    GP_EACH (tail, *tails) /* that may have been a further aggregator's */
        if (reference && (*tail)->relays == reference && (*tail)->reference)
            return (*tail)->reference;
    return reference;
}

static bool open_stretch(const struct gp_follower *follower, const tail_list *tails, size_t depth,
                         const struct gp_run_options *options, struct gp_run **run,
                         struct gp_error *err)
{
    gp_excerpts excerpts = {gp_alloc(tails->count, sizeof *excerpts.items), .count = tails->count};
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < tails->count; i++)
        excerpts.items[i] = gp_tail_excerpt(tails->items[i], depth);
    bool ok =
        gp_run_adopt_excerpts(follower->folder, follower->live, choose_reference(follower, tails),
                              &excerpts, options, run, err);
    GP_EACH (excerpt, excerpts)
        free(excerpt->image.frames.items);
    free(excerpts.items);
    return ok;
}

static uint64_t count_records(const tail_list *tails, size_t depth)
{
    uint64_t records = 0;
    GP_EACH (tail, *tails)
        records += gp_tail_count_records(*tail, depth);
    return records;
}

/* The greatest depth between the two at which the sources have no more than so many records. */
static size_t afford(const tail_list *tails, size_t least, size_t most, uint64_t budget)
{
    while (least < most) {
        size_t depth = (least + most + 1) / 2;
        if (count_records(tails, depth) <= budget)
            least = depth;
        else
            most = depth - 1;
    }
    return least;
}

/* The depth that holds so many steps after the first, with a part of one at each end. */
static size_t depth_for(const struct gp_steps *steps, size_t wanted)
{
    if (!steps->count)
        return 0;
    size_t count = GP_MIN(steps->count, wanted);
    double total_ns = 0;
    for (size_t i = steps->count - count; i < steps->count; i++)
        total_ns += (double)GP_MAX(steps->times_ns[i], steps->usual_ns);
    double back_ns = total_ns / (double)count * (double)(wanted + 3);
    return (size_t)GP_MIN(back_ns / (double)GP_TAIL_SLICE_NS + 1, GP_TAIL_MAX_DEPTH);
}

/* Of the sources shown, it takes the running one with the most records. */
static void survey(struct gp_follower *follower, const struct gp_run *shown)
{
    const struct gp_source *chosen = NULL;
    GP_EACH (source, shown->sources)
        if (!chosen ||
            (source->ended != chosen->ended ? chosen->ended : source->stored > chosen->stored))
            chosen = source;
    if (!chosen)
        return;
    int64_t began_ns = gp_clock_now();
    struct gp_tail *tail = gp_map_find(&follower->tails, &chosen->id, sizeof chosen->id);
    const tail_list one = {&tail, .count = 1};
    struct gp_run_options options = *follower->options;
    options.attempt = -1;
    struct gp_run *run;
    struct gp_error ignored; /* the next refresh will meet it too */
    size_t depth = afford(&one, GP_TAIL_USUAL_DEPTH, GP_TAIL_MAX_DEPTH, SURVEY_RECORDS);
    if (!open_stretch(follower, &one, depth, &options, &run, &ignored))
        return;
    struct gp_steps steps;
    gp_steps_find(&steps, run, &run->warnings);
    follower->usual_depth = depth_for(&steps, USUAL_STEPS);
    follower->least_depth = depth_for(&steps, LEAST_STEPS);
    gp_steps_free(&steps);
    gp_run_free(run);
    follower->survey_due_ns = began_ns + SURVEY_REST * (gp_clock_now() - began_ns);
}

static size_t choose_depth(const struct gp_follower *follower, const tail_list *tails)
{
    return follower->lag_depth + afford(tails, GP_MAX(follower->least_depth, LEAST_DEPTH),
                                        GP_MAX(follower->usual_depth, GP_TAIL_USUAL_DEPTH),
                                        follower->budget);
}

static bool open_latest(struct gp_follower *follower, const tail_list *tails, struct gp_run **run,
                        struct gp_error *err)
{
    size_t depth = choose_depth(follower, tails);
    if (!open_stretch(follower, tails, depth, follower->options, run, err))
        return false;
    if (gp_clock_now() >= follower->survey_due_ns)
        survey(follower, *run);
    follower->lag_depth = (size_t)((*run)->held_back_ns / GP_TAIL_SLICE_NS);
    size_t needed = choose_depth(follower, tails);
    if (needed <= depth)
        return true;
    gp_run_free(*run);
    *run = NULL;
    return open_stretch(follower, tails, needed, follower->options, run, err);
}

/* A view of few records says nothing of how many there is time for. */
static void adjust_budget(struct gp_follower *follower, const tail_list *tails, int64_t took_ns)
{
    double records = (double)count_records(tails, choose_depth(follower, tails));
    uint64_t in_time = (uint64_t)(records * (double)VIEW_NS / (double)GP_MAX(took_ns, GP_MS));
    follower->budget = took_ns > VIEW_NS ? in_time : GP_MAX(follower->budget, in_time);
}

bool gp_follower_glance(struct gp_follower *follower, struct gp_run **out, struct gp_error *err)
{
    tail_list tails = {0};
    bool ok = advance(follower, &tails, err) &&
              open_stretch(follower, &tails, LEAST_DEPTH, follower->options, out, err);
    free(tails.items);
    return ok;
}

bool gp_follower_refresh(struct gp_follower *follower, struct gp_view *view, struct gp_error *err)
{
    int64_t began_ns = gp_clock_now();
    tail_list tails = {0};
    struct gp_run *run = NULL;
    struct gp_view fresh;
    bool ok = advance(follower, &tails, err);
    int64_t read_ns = gp_clock_now();
    ok = ok && open_latest(follower, &tails, &run, err) &&
         gp_view_make(&fresh, run, gp_lobby_is_abandoned(follower->folder), &follower->trend,
                      began_ns, err);
    if (ok) {
        gp_view_free(view);
        *view = fresh;
        adjust_budget(follower, &tails, gp_clock_now() - read_ns);
    }
    gp_run_free(run);
    free(tails.items);
    return ok;
}
