/* The input is the files of a run, end to end: each frame numbered 0 begins another. It is read
 * from a real folder, through to the report and the predictions. */
#include <string.h>
#include <unistd.h>

#include "aggregator/output/counters.h"
#include "aggregator/output/formats.h"
#include "proto/file.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_SOURCES = 8
};

static size_t write_sources(const char *folder, const uint8_t *data, size_t size)
{
    size_t starts[MAX_SOURCES + 1] = {0}, count = 1;
    struct gp_frame_scan scan = {.data = data, .size = size};
    for (struct gp_frame frame; count < MAX_SOURCES && gp_frame_next(&scan, &frame);)
        if (!frame.sequence && frame.data > data)
            starts[count++] = (size_t)(frame.data - data);
    starts[count] = size;
    for (size_t i = 0; i < count; i++) {
        struct gp_error err;
        char *path = gp_folder_source_path(folder, i + 1);
        REQUIRE(gp_file_append(path, data + starts[i], starts[i + 1] - starts[i], &err));
        free(path);
    }
    return count;
}

static void remove_run(const char *folder, size_t sources)
{
    for (size_t i = 0; i < sources; i++) {
        char *path = gp_folder_source_path(folder, i + 1);
        unlink(path);
        free(path);
    }
    gp_folder_remove(folder, GP_FOLDER_SOURCES);
    gp_folder_remove(folder, GP_FOLDER_MANIFEST);
    REQUIRE(rmdir(folder) == 0);
}

static void analyse(const struct gp_cover *cover, FILE *out)
{
    struct gp_scene scene = {0};
    struct gp_report report;
    gp_report_make(&report, cover, &scene);
    gp_output_text(out, &report);
    gp_output_json(out, &report);
    gp_output_csv(out, &report, GP_TABLE_KERNELS);
    gp_report_free(&report);
    gp_scene_free(&scene);

    struct gp_whatif whatif;
    struct gp_error err;
    if (!cover->whole) {
        if (gp_whatif_make(&whatif, cover, (struct gp_change){true, 2}, &err))
            gp_output_whatif_text(out, &whatif);
        gp_whatif_free(&whatif);
    }
}

static void name_point(void *context, const struct gp_point *point)
{
    (void)context;
    free(gp_point_name(point));
}

/* Whatever the run holds, nothing that is printed may steer a terminal. */
static void report(struct gp_run *run, bool all)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct gp_cover cover = {0};
    struct gp_error err;
    if (gp_cover_choose(&cover, run, (struct gp_cover_request){.all = all}, &err))
        analyse(&cover, out);
    gp_cover_free(&cover);
    fclose(out);
    REQUIRE(strlen(text) == size && !strchr(text, '\033'));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gp_error err;
    struct gp_run *run = NULL;
    char *folder = gp_format("%s/gpuprof-fuzz-XXXXXX", gp_file_borrow_temporary_folder());
    REQUIRE(mkdtemp(folder) && gp_folder_create(folder, 0, &err));
    size_t sources = write_sources(folder, data, size);
    REQUIRE(gp_run_open(folder, &(struct gp_run_options){-1, .at_once = true}, &run, &err));
    report(run, true);
    report(run, false);
    GP_EACH (source, run->sources)
        gp_counters_visit(source, name_point, NULL);
    gp_run_free(run);
    remove_run(folder, sources);
    free(folder);
    return 0;
}
