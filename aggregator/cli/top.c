#include <errno.h>
#include <sys/stat.h>

#include "aggregator/cli/commands.h"
#include "aggregator/cli/terminal.h"
#include "aggregator/live/follower.h"
#include "aggregator/output/formats.h"
#include "aggregator/output/live/screen.h"
#include "proto/clock.h"

#define PERIOD_NS (400 * GP_MS)
#define LEAST_REST_NS (50 * GP_MS)
#define OPENING_WAIT_NS (2 * GP_SECOND)

struct top {
    const char *folder;
    struct gp_follower *follower;
    struct gp_view view;
    struct gp_bars_choice choice;
    bool quit;
};

static bool has_begun(const char *folder)
{
    return gp_folder_has(folder, GP_FOLDER_MANIFEST);
}

static void print(const struct gp_view *view, bool json)
{
    if (json) {
        gp_output_view_json(stdout, view);
        return;
    }
    struct gp_canvas canvas = gp_terminal_make_canvas();
    gp_screen_draw(&canvas, view, &(struct gp_bars_choice){0});
    gp_terminal_print(&canvas);
    gp_canvas_free(&canvas);
}

static void draw(struct top *top)
{
    struct gp_canvas canvas = gp_terminal_make_canvas();
    if (top->view.now.row_count)
        gp_screen_draw(&canvas, &top->view, &top->choice);
    else
        gp_screen_draw_waiting(&canvas, top->folder, has_begun(top->folder));
    gp_terminal_show(&canvas);
    gp_canvas_free(&canvas);
}

static void obey(struct top *top, enum gp_key_press press)
{
    struct gp_bars_choice *choice = &top->choice;
    size_t by = press == GP_PRESS_UP || press == GP_PRESS_DOWN ? 1 : choice->shown;
    top->quit = press == GP_PRESS_QUIT;
    if (press == GP_PRESS_SORT)
        choice->other_order = !choice->other_order;
    if (press == GP_PRESS_SORT || press == GP_PRESS_HOME)
        choice->first = 0;
    else if (press == GP_PRESS_END)
        choice->first = SIZE_MAX;
    else if (press == GP_PRESS_UP || press == GP_PRESS_PAGE_UP)
        choice->first -= GP_MIN(choice->first, by);
    else if (press == GP_PRESS_DOWN || press == GP_PRESS_PAGE_DOWN)
        choice->first += by;
}

static bool is_over(const struct top *top)
{
    return top->view.now.row_count && !top->view.live;
}

/* Returns when the user quits, or the job has ended. */
static bool watch(struct top *top, struct gp_error *err)
{
    for (int64_t due_ns = gp_clock_now(); !top->quit && !is_over(top);) {
        draw(top);
        obey(top, gp_terminal_wait(due_ns - gp_clock_now()));
        int64_t began_ns = gp_clock_now();
        if (began_ns < due_ns || top->quit)
            continue;
        if ((top->view.live || has_begun(top->folder)) &&
            !gp_follower_refresh(top->follower, &top->view, err))
            return false;
        due_ns = GP_MAX(began_ns + PERIOD_NS, gp_clock_now() + LEAST_REST_NS);
    }
    return true;
}

static bool look_once(struct top *top, struct gp_error *err)
{
    int64_t deadline_ns = gp_clock_now() + OPENING_WAIT_NS;
    while (gp_folder_is_run(top->folder) && !has_begun(top->folder) && gp_clock_now() < deadline_ns)
        gp_clock_sleep(10 * GP_MS);
    return gp_follower_refresh(top->follower, &top->view, err);
}

static bool show_run(const char *folder, const struct gp_run_options *options, bool once, bool json,
                     struct gp_error *err)
{
    struct top top = {.folder = folder, .follower = gp_follower_new(folder, options)};
    bool ok;
    if (once || (has_begun(folder) && !gp_folder_has(folder, GP_FOLDER_CONTACT))) {
        ok = look_once(&top, err);
    } else {
        ok = gp_terminal_take(err) && watch(&top, err);
        gp_terminal_give_back();
    }
    if (ok && !top.quit)
        print(&top.view, json);
    gp_view_free(&top.view);
    gp_follower_free(top.follower);
    return ok;
}

static bool show_traces(const char *path, const struct gp_run_options *options, bool json,
                        struct gp_error *err)
{
    struct gp_run *run = NULL;
    struct gp_trend trend = {0};
    struct gp_view view = {0};
    int64_t began_ns = gp_clock_now();
    bool ok = gp_command_open_run(path, options, &run, err) &&
              gp_view_make(&view, run, false, &trend, began_ns, err);
    if (ok)
        print(&view, json);
    gp_view_free(&view);
    free(trend.steps.items);
    gp_run_free(run);
    return ok;
}

/* OpenMP's threads spin as they wait, which takes processors from a job on this host and from each
 * other. Only a variable stops that, and it is read as the program loads. */
static void restart_without_spinning(int argc, char **argv)
{
    static const char policy[] = "OMP_WAIT_POLICY";
    struct gp_error ignored;
    if (!getenv(policy) && setenv(policy, "passive", true) == 0)
        gp_command_become("gpuprof", argc, argv, &ignored);
}

bool gp_command_top(int argc, char **argv, struct gp_error *err)
{
    restart_without_spinning(argc, argv);
    struct gp_run_options options = {.attempt = -1};
    bool once = false, json = false;
    const struct gp_option table[] = {
        {"once", 0, NULL, "print one snapshot, as when stdout is no terminal", .flag = &once},
        {"json", 0, NULL, "print one snapshot as JSON, with every rank", .flag = &json},
        GP_RUN_OPTIONS(options),
        {0},
    };
    const struct gp_command_line line = {
        .name = "gpuprof top",
        .usage = "RUN [OPTION...]",
        .about = "Shows the last few seconds of a running job, until it ends or you press q.",
        .options = table,
    };
    const char *path = NULL;
    if (!gp_command_parse_run(&line, argc, argv, &path, err))
        return false;
    struct stat info;
    bool may_become_run = stat(path, &info) != 0
                              ? errno == ENOENT
                              : S_ISDIR(info.st_mode) && gp_folder_is_empty(path);
    if (!may_become_run && !gp_folder_is_run(path))
        return show_traces(path, &options, json, err);
    return show_run(path, &options, once || json || !gp_terminal_is_screen(), json, err);
}
