#include "aggregator/import/traces.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "aggregator/import/alignment.h"
#include "aggregator/import/lineup.h"
#include "aggregator/import/reader.h"
#include "aggregator/import/writer.h"
#include "proto/progress.h"

enum {
    MAX_FOLDER_DEPTH = 3,
    MAX_FILES_NAMED = 8,
};

struct search {
    struct gp_trace_job job;
    gp_strings paths; /* of the job's files */
};

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool may_be_trace(const char *path)
{
    struct stat info;
    return (fnmatch("*.json", path, FNM_CASEFOLD) == 0 ||
            fnmatch("*.gz", path, FNM_CASEFOLD) == 0) &&
           (stat(path, &info) != 0 || S_ISREG(info.st_mode));
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool list_folder(const char *folder, gp_strings *files, gp_strings *folders,
                        struct gp_error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return gp_fail(err, "cannot open %s: %s", folder, strerror(errno));
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *path = gp_format("%s%s%s", folder, slash, entries[i]->d_name);
        if (is_folder(path))
            GP_PUSH(*folders) = path;
        else if (may_be_trace(path))
            GP_PUSH(*files) = path;
        else
            free(path);
        free(entries[i]);
    }
    free(entries);
    return true;
}

/* Reads the paths that have no file yet, and returns how many hold traces. */
static size_t read_files(struct search *search)
{
    struct gp_trace_job *job = &search->job;
    size_t first = job->files.count, traces = 0;
    int64_t total_bytes = 0;
    for (size_t i = first; i < search->paths.count; i++) {
        struct stat info;
        total_bytes += stat(search->paths.items[i], &info) == 0 ? info.st_size : 0;
        GP_PUSH(job->files) = (struct gp_trace_file){.path = search->paths.items[i]};
    }
    gp_progress_begin("reading traces", total_bytes);
#pragma omp parallel for schedule(dynamic) reduction(+ : traces)
    for (size_t i = first; i < job->files.count; i++) {
        struct gp_trace_file *file = &job->files.items[i];
        gp_trace_file_read(file);
        traces += file->ending != GP_SCAN_FOREIGN && file->ending != GP_SCAN_UNREADABLE;
    }
    gp_progress_end();
    return traces;
}

static bool explain_none(const struct search *search, const char *folder, size_t first,
                         struct gp_error *err)
{
    const struct gp_trace_file *telling = NULL;
    for (size_t i = first; i < search->job.files.count; i++)
        if (!telling || search->job.files.items[i].ending > telling->ending)
            telling = &search->job.files.items[i];
    return gp_fail(
        err, "%s is not a run folder, and holds no PyTorch Profiler trace (*.json or *.gz)%s%s",
        folder, telling ? ". " : "", telling ? telling->trouble : "");
}

/* The traces of the highest level that has any. Some trainers give each cycle a folder. */
static bool read_folder(struct search *search, const char *folder, struct gp_error *err)
{
    size_t first = search->job.files.count, traces = 0;
    gp_strings level = {0};
    bool ok = true;
    gp_strings_add(&level, "%s", folder);
    for (int depth = 0; ok && !traces && depth < MAX_FOLDER_DEPTH; depth++) {
        gp_strings below = {0};
        GP_EACH (one, level)
            ok = ok && list_folder(*one, &search->paths, &below, err);
        traces = read_files(search);
        gp_strings_free(&level);
        level = below;
    }
    gp_strings_free(&level);
    return ok && (traces || explain_none(search, folder, first, err));
}

/* A file that the user named must be a trace. */
static bool read_named(struct search *search, const char *const *paths, size_t count,
                       struct gp_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!is_folder(paths[i]))
            gp_strings_add(&search->paths, "%s", paths[i]);
    size_t traces = read_files(search);
    GP_EACH (file, search->job.files) {
        if (file->ending == GP_SCAN_FOREIGN && traces) /* as `*.json` gives */
            file->ending = GP_SCAN_UNREADABLE;
        else if (file->ending > GP_SCAN_CUT_OFF)
            return gp_fail(err, "%s", file->trouble);
    }
    return true;
}

static bool review(struct gp_trace_job *job, struct gp_error *err)
{
    size_t troubled = 0, warned = 0;
    GP_EACH (file, job->files) {
        if (file->warnings && !warned++) /* each file of a folder has the same */
            gp_strings_add(&job->remarks, "%s was exported with these warnings: %s", file->path,
                           file->warnings);
        if (file->ending == GP_SCAN_FAILED)
            return gp_fail(err, "%s", file->trouble);
        bool cut_off = file->ending == GP_SCAN_CUT_OFF;
        if ((cut_off || file->ending == GP_SCAN_UNREADABLE) && troubled++ < MAX_FILES_NAMED)
            gp_strings_add(&job->remarks, "%s. %s", file->trouble,
                           cut_off ? "What came before is used, so counts may be too low and gaps "
                                     "not real"
                                   : "The file is left out");
    }
    if (troubled > MAX_FILES_NAMED)
        gp_strings_add(&job->remarks, "%zu more files are cut off or left out",
                       troubled - MAX_FILES_NAMED);
    return true;
}

static gp_source_images convert(struct gp_trace_job *job)
{
    gp_trace_meetings meetings = gp_groups_match(job);
    gp_alignment_find(job, &meetings);
    GP_EACH (meeting, meetings)
        free(meeting->items);
    free(meetings.items);
    return gp_writer_write(job);
}

bool gp_traces_import(const char *const *paths, size_t count, gp_source_images *out,
                      struct gp_error *err)
{
    struct search search = {0};
    struct gp_trace_job *job = &search.job;
    bool ok = read_named(&search, paths, count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = !is_folder(paths[i]) || read_folder(&search, paths[i], err);
    ok = ok && review(job, err) && gp_lineup_settle(job, err);
    *out = ok ? convert(job) : (gp_source_images){0};
    GP_EACH (file, job->files)
        gp_trace_file_free(file);
    free(job->files.items);
    free(job->parts.items);
    gp_strings_free(&job->remarks);
    gp_strings_free(&search.paths);
    return ok;
}
