#include "proto/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/file.h"

#define SOURCE_SUFFIX ".gps"
#define FORMAT_FIELD "gpuprof-format="
#define REFERENCE_FIELD "reference="

enum {
    HOLD_TRIES = 100
};

bool gp_folder_create(const char *folder, uint64_t reference, struct gp_error *err)
{
    char *sources = gp_format("%s/" GP_FOLDER_SOURCES, folder);
    char *manifest = gp_format("%s/" GP_FOLDER_MANIFEST, folder);
    char *text = gp_format(FORMAT_FIELD "%d\n" REFERENCE_FIELD "%016" PRIx64 "\n",
                           GP_FORMAT_VERSION, reference);
    bool ok = gp_file_make_folder(sources, err) && gp_file_publish(manifest, text, 0666, err);
    free(text);
    free(manifest);
    free(sources);
    return ok;
}

static bool write_source(const char *folder, const struct gp_source_image *source,
                         struct gp_error *err)
{
    char *path = gp_folder_source_path(folder, source->id);
    bool ok = gp_file_append(path, source->frames.items, source->frames.count, err);
    free(path);
    return ok;
}

/* The manifest comes last, so that a folder that lacks a source is never taken for a run. */
bool gp_folder_write(const char *folder, const gp_source_images *sources, struct gp_error *err)
{
    bool existed = access(folder, F_OK) == 0;
    char *inner = gp_format("%s/" GP_FOLDER_SOURCES, folder);
    bool ok = gp_file_make_folder(folder, err) &&
              (mkdir(inner, 0777) == 0 ||
               gp_fail(err, "cannot make the folder %s: %s", inner, strerror(errno)));
    free(inner);
    if (!ok)
        return false;
    GP_EACH (source, *sources)
        ok = ok && write_source(folder, source, err);
    if (ok && gp_folder_create(folder, 0, err))
        return true;
    GP_EACH (source, *sources) {
        char *path = gp_folder_source_path(folder, source->id);
        remove(path);
        free(path);
    }
    gp_folder_remove(folder, GP_FOLDER_SOURCES);
    if (!existed)
        rmdir(folder);
    return false;
}

void gp_source_images_free(gp_source_images *sources)
{
    GP_EACH (source, *sources)
        free(source->frames.items);
    free(sources->items);
}

static uint64_t field_of(const char *text, const char *field, int base)
{
    const char *found = strstr(text, field);
    return found ? strtoull(found + strlen(field), NULL, base) : 0;
}

bool gp_folder_open(const char *folder, uint64_t *reference, struct gp_error *err)
{
    if (access(folder, F_OK) != 0)
        return gp_fail(err, "cannot open %s: %s", folder, strerror(errno));
    char *path = gp_format("%s/" GP_FOLDER_MANIFEST, folder), *text = NULL;
    bool ok = gp_file_read(path, &text, err) || gp_wrap(err, "%s is not a run folder", folder);
    if (ok) {
        uint64_t version = field_of(text, FORMAT_FIELD, 10);
        *reference = field_of(text, REFERENCE_FIELD, 16);
        if (version == 0)
            ok = gp_fail(err, "%s does not give a gpuprof format version", path);
        else if (version > GP_FORMAT_VERSION)
            ok = gp_fail(err,
                         "%s has format %" PRIu64 ", and this gpuprof reads up to %d; "
                         "use a newer one",
                         folder, version, GP_FORMAT_VERSION);
    }
    free(text);
    free(path);
    return ok;
}

bool gp_folder_list_sources(const char *folder, gp_numbers *ids, struct gp_error *err)
{
    char *path = gp_format("%s/" GP_FOLDER_SOURCES, folder);
    DIR *dir = opendir(path);
    /* Some ways of copying leave out an empty folder. */
    bool ok = dir || errno == ENOENT || gp_fail(err, "cannot open %s: %s", path, strerror(errno));
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        char *end;
        uint64_t id = strtoull(entry->d_name, &end, 16);
        if (end - entry->d_name == 16 && strcmp(end, SOURCE_SUFFIX) == 0)
            GP_PUSH(*ids) = (int64_t)id;
    }
    if (dir)
        closedir(dir);
    gp_numbers_sort(ids);
    free(path);
    return ok;
}

char *gp_folder_source_path(const char *folder, uint64_t id)
{
    return gp_format("%s/" GP_FOLDER_SOURCES "/%016" PRIx64 SOURCE_SUFFIX, folder, id);
}

bool gp_folder_has(const char *folder, const char *name)
{
    char *path = gp_format("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

bool gp_folder_is_run(const char *folder)
{
    return gp_folder_has(folder, GP_FOLDER_CLAIM) || gp_folder_has(folder, GP_FOLDER_MANIFEST);
}

bool gp_folder_is_empty(const char *folder)
{
    gp_strings names = gp_file_list(folder);
    bool empty = !names.count;
    gp_strings_free(&names);
    return empty;
}

void gp_folder_remove(const char *folder, const char *name)
{
    char *path = gp_format("%s/%s", folder, name);
    remove(path);
    free(path);
}

bool gp_folder_claim(const char *folder, const char *job, bool *won, struct gp_error *err)
{
    char *path = gp_format("%s/" GP_FOLDER_CLAIM, folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    *won = fd >= 0;
    bool ok = *won ? write(fd, job, strlen(job)) == (ssize_t)strlen(job) : errno == EEXIST;
    if (!ok)
        gp_fail(err, "cannot write %s: %s", path, strerror(errno));
    if (*won)
        close(fd);
    if (*won && !ok)
        unlink(path);
    free(path);
    return ok;
}

char *gp_folder_read(const char *folder, const char *name)
{
    struct gp_error ignored;
    char *path = gp_format("%s/%s", folder, name), *text;
    if (!gp_file_read(path, &text, &ignored))
        text = NULL;
    free(path);
    return text;
}

static int lock_claim(const char *folder, int access, int lock)
{
    char *path = gp_format("%s/" GP_FOLDER_CLAIM, folder);
    int fd = open(path, access | O_CLOEXEC);
    free(path);
    if (fd < 0 || flock(fd, lock | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -1;
}

int gp_folder_hold(const char *folder)
{
    /* A reader has the lock for a moment, each time that it asks whether the run is live. */
    int fd = -1;
    for (int tries = HOLD_TRIES; tries > 0 && (fd = lock_claim(folder, O_RDWR, LOCK_EX)) < 0;
         tries--)
        gp_clock_sleep(GP_MS);
    return fd;
}

bool gp_folder_is_live(const char *folder)
{
    if (!gp_folder_has(folder, GP_FOLDER_CONTACT))
        return false;
    int fd = lock_claim(folder, O_RDONLY, LOCK_SH);
    if (fd >= 0)
        close(fd);
    return fd < 0;
}
